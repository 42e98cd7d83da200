"""What `train` and `audit` learn from: checked examples, word vectors and an encoder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from textnn.api.inputs import as_files, labelled_batches, pair
from textnn.averages.word_vectors import VectorAverage
from textnn.data.checks import checked_for_training
from textnn.data.corpus import Corpus
from textnn.data.corrections import corrected, note_disagreements
from textnn.data.examples import Examples
from textnn.data.from_python import Labels
from textnn.data.gathering import gather
from textnn.data.renaming import absent
from textnn.data.weak import WeakRows
from textnn.devices.nvidia import may_have_card, wake_card
from textnn.encoder.cache import EncodingCache
from textnn.encoder.encoder import Encoder
from textnn.encoder.language import checked_language
from textnn.files.reading import Batch, ColumnOptions, LabelOptions, Reader, ReadOptions
from textnn.files.reading.frames import as_records
from textnn.files.reading.input_columns import InputColumns
from textnn.files.reading.options import Leeway
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import FoundFile, TrainOptions
from textnn.support.progress import Progress, some
from textnn.tasks import MultiLabel
from textnn.text.texts import Texts, joined
from textnn.training.encoder_stage.distillation import distilled_vectors
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.word_vectors import MIN_COVERAGE, Standing, Vectors, for_texts


def parsed(texts: Any, labels: Any, task: str | None) -> Labels | None:
    """Parse the labels passed from Python, or return None if a file or table holds its own."""
    has_own = labels is None and (as_files(texts) is not None or as_records(texts))
    return None if has_own else Labels.of(labels, task)


def training_reader(
    options: TrainOptions, reading: ReadOptions, columns: ColumnOptions, progress: Progress
) -> Reader:
    """Return the reader, and start any GPU while it reads."""
    if options.device != "cpu":
        wake_card()
    inputs = InputColumns(columns.category_column, columns.number_column)
    segments = options.fine_tune and len(reading.text_column) > 1
    reader = Reader(reading, progress.say, False, inputs if inputs.names else None, segments, ())
    reader.markup.is_open = True  # until all the training rows are in
    return reader


def training_examples(
    texts: Any,
    labels: Labels | None,
    options: TrainOptions,
    reader: Reader,
    labelling: LabelOptions,
    progress: Progress,
    keep_cells: bool = False,
    corrections: Any = None,
    **by_row: Any,
) -> Examples:
    task = options.task or (MultiLabel.name if labels and labels.are_lists else None)
    batches = labelled_batches(texts, labels, reader, labelling, progress, task=task, **by_row)
    if corrections is not None:
        batches = _with_corrections(batches, corrections, reader, labelling, progress, task)
    try:
        found = gather(batches, task, reader, labelling, progress, keep_cells=keep_cells)
        found = corrected(found, progress)
        if unused := absent(found.labels, labelling):
            progress.say(f"No row has {some(unused)}, which {Option('rename_label')} names")
        found = checked_for_training(found, task, labelling, progress, bool(options.encoder))
        note_disagreements(found, progress)
        return found
    except TextnnError as error:
        if labels is None:
            raise
        message = error.message
        for role in "text", "label", "weight":  # texts in Python have no columns
            message = message.replace(f"check {Option(f'{role}_column')}", f"check the {role}s")
        raise type(error)(message) from None


def _with_corrections(
    batches: Iterable[Batch],
    corrections: Any,
    reader: Reader,
    labelling: LabelOptions,
    progress: Progress,
    task: str | None,
) -> Iterator[Batch]:
    """Follow the training rows by their corrections, so that the labels of both are read alike."""
    texts, labels = pair(corrections, "corrections")
    trained: tuple[tuple[str, ...], tuple[str, ...]] = (), ()
    for batch in batches:
        trained = trained[0] or batch.text_columns, trained[1] or batch.label_columns
        yield batch
    leeway = Leeway(tuple(option for option, _ in labelling.named()), corrects=True)
    more = labelled_batches(texts, labels, reader, labelling, progress, trained, task, leeway)
    yield from (replace(batch, corrects=True) for batch in more)


def check_fine_tuning(options: TrainOptions, has_valid: bool) -> None:
    flag = Option("fine_tune", True)
    if options.encoder is None:
        raise TextnnError(f"{flag} needs an encoder, such as {Option('encoder', 'english')}")
    if options.use_encoder == "never":
        raise TextnnError(
            f"{flag} trains the encoder, which {Option('use_encoder', 'never')} drops: give one"
        )
    if options.holdout == 0 and not has_valid:
        raise TextnnError(
            f"{flag} is tested and calibrated on held-out rows: leave out {Option('holdout', 0)}, "
            f"or give {Option('valid')}"
        )


def encodes_on_gpu(options: TrainOptions) -> bool:
    """Whether the encoder will run on a GPU. Without a card, this avoids importing Keras."""
    if not (options.encoder and options.device != "cpu" and may_have_card()):
        return False
    from textnn.devices.backend import GpuFailed, start_gpu

    with suppress(GpuFailed):  # training will hit the same failure, and report it
        return start_gpu(required=False)
    return False


def named_encoder(
    options: TrainOptions, vectors: Any, segments: bool, progress: Progress
) -> Encoder | None:
    if options.encoder is None:
        if options.use_encoder == "always":
            raise TextnnError(
                f"{Option('use_encoder', 'always')} needs an encoder, such as "
                f"{Option('encoder', 'english')}"
            )
        return None
    if options.use_encoder == "never" and not isinstance(vectors, FoundFile | None):
        raise TextnnError(
            f"with {Option('use_encoder', 'never')} the encoder gives the word vectors: leave out "
            f"{Option('vectors')}"
        )
    from textnn.encoder.sources import fetch

    return fetch(options.encoder, progress, options.fine_tune, segments)


@contextmanager
def pretrained(
    vectors: Any,
    encoder: Encoder | None,
    examples: Examples,
    options: TrainOptions,
    progress: Progress,
    corpus: Corpus | None = None,
    weak: WeakRows | None = None,
    cache: EncodingCache | None = None,
) -> Iterator[tuple[Vectors | None, Encodings | None]]:
    """Yield the word vectors, and the encodings, which are computed in the background."""
    corpus_texts, weak_texts = corpus.texts if corpus else None, weak.texts if weak else None
    unlabelled = list(filter(None, (corpus_texts, weak_texts)))
    distilled, is_known = None, not encoder or checked_language(encoder, examples.texts, progress)
    if encoder and options.use_encoder == "never":
        texts = joined(examples.texts, *unlabelled) if unlabelled else examples.texts
        distilled = distilled_vectors(encoder, texts, is_known, progress)
    with ExitStack() as stack:
        encodings = None
        if encoder and (unlabelled or not distilled):
            cache = cache or EncodingCache(encoder)
            encodings = stack.enter_context(
                Encodings(cache, examples, options.seed, corpus_texts, weak_texts)
            )
        yield distilled or word_vectors(vectors, progress, examples.texts, *unlabelled), encodings


def word_vectors(given: Any, progress: Progress, *texts: Texts) -> Vectors | None:
    """Take a file's path, or gensim's KeyedVectors."""
    if given is None:
        return None
    if isinstance(given, VectorAverage):
        return Vectors("the model's own", given, {})
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if path is None and not hasattr(given, "index_to_key"):
        raise TextnnError("vectors must be a path or gensim's KeyedVectors, such as a model's .wv")
    name, on_trial = path or "the KeyedVectors", isinstance(given, FoundFile)
    vectors, covered = for_texts(path or given, *texts)
    if covered < MIN_COVERAGE:
        misfit = f"shares almost no words with the texts ({covered:.1%} of them)"
        if not on_trial:
            remedy = f"Embed a corpus like these texts, or train with {Option('vectors', None)}"
            raise TextnnError(f"{name} {misfit}. {remedy}")
        progress.say(f"Left out {name}, which {misfit}")
        return None
    progress.say(
        f"Word vectors: {name}, {len(vectors.words):,} words, covering {covered:.0%} of the text"
    )
    facts = vectors.made | {"coverage": covered, "path": path and str(path)}
    return Vectors(name, vectors, facts, Standing.DOUBTED if on_trial else Standing.NAMED)
