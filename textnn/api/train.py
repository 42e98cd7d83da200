from collections.abc import Iterator, Mapping
from dataclasses import replace
from time import monotonic
from typing import Any

from textnn.api.inputs import as_files, labelled_batches, pair, text_batches
from textnn.api.learning import (
    check_fine_tuning,
    encodes_on_gpu,
    named_encoder,
    parsed,
    pretrained,
    training_examples,
    training_reader,
)
from textnn.api.weak import read_weak
from textnn.data.checks import checked_for_scoring
from textnn.data.corpus import GPU_LIMITS, LEAST_TEXTS, LIMITS, Corpus, misfit
from textnn.data.examples import Examples
from textnn.data.gathering import gather
from textnn.data.weak import WeakRows
from textnn.encoder.cache import EncodingCache
from textnn.evaluation.gates import Gates
from textnn.evaluation.record import encoder_summary, per_label
from textnn.files.reading import ColumnOptions, LabelOptions, Reader, ReadOptions
from textnn.files.reading.names import is_about_label
from textnn.files.reading.options import Leeway
from textnn.model.model import Model
from textnn.support.declare import as_flags, sorted_out
from textnn.support.errors import NoRows, TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.options import TrainOptions
from textnn.support.progress import FEWEST_TO_JUDGE, Progress, counted, some
from textnn.tasks import MultiTarget
from textnn.training import pipeline
from textnn.training.columns import ColumnUse, column_use
from textnn.training.folds import Split
from textnn.training.job import TrainingJob
from textnn.training.sizes import has_few_rows
from textnn.training.valid_rows import valid_split
from textnn.training.weak_stage import too_few_trusted


@for_python
def train(
    texts: Any,
    labels: Any = None,
    *,
    vectors: Any = None,
    corpus: Any = None,
    valid: Any = None,
    weak: Any = None,
    corrections: Any = None,
    refit: bool = False,
    groups: Any = None,
    weights: Any = None,
    least_sure: Any = None,
    tune: float | None = None,
    fail_under: Mapping[str, float] | None = None,
    fail_over: Mapping[str, float] | None = None,
    verbose: bool = False,
    _cache: EncodingCache | None = None,  # for `label`, which trains on one corpus many times
    **options: Any,
) -> Model:
    """Train a model on texts and their labels, or on a Path to a labelled file.

    `texts` may be a data frame or a list of dicts, whose columns are chosen as a file's are.

    `vectors` is a path or gensim's KeyedVectors, `corpus` unlabelled texts or a Path, and `valid`
    a pair (texts, labels), a triple that ends with groups, or a Path. `weak` and
    `corrections` are each a pair too, or a Path.
    `groups`, `weights` and `least_sure` (the marks of `textnn.least_sure`'s records) have an item
    for each text. The options are the flags of `textnn train`, with underscores.
    """
    deadline, progress = monotonic() + (tune or 0), Progress(quiet=not verbose)
    settings, reading, columns, labelling = sorted_out(
        options, TrainOptions, ReadOptions, ColumnOptions, LabelOptions
    )
    if tune is not None and not tune > 0:
        raise TextnnError(f"{Option('tune')} takes seconds, above 0, not {tune!r}")
    for name, guessed in {"corpus": corpus, "weak": weak}.items():
        if tune and guessed is not None:
            raise TextnnError(
                f"{Option('tune')} cannot search for a model that learns from {Option(name)}: "
                "give one"
            )
    if refit and valid is None:
        raise TextnnError(f"{Option('refit')} learns from the rows of {Option('valid')}: give some")
    if settings.fine_tune:
        check_fine_tuning(settings, valid is not None)
    by_row = {"weights": weights, "groups": groups, "least_sure": least_sure}
    labels, given = parsed(texts, labels, settings.task), None
    with training_reader(settings, reading, columns, progress) as reader:
        try:
            examples = training_examples(
                texts,
                labels,
                settings,
                reader,
                labelling,
                progress,
                corrections=corrections,
                **by_row,
            )
        except NoRows as error:
            raise error if weak is None else too_few_trusted(error.message) from None
        html, mail = bool(reader.markup.html), reader.markup.mail or ()
        labelling = replace(labelling, decimal_mark=examples.decimal_mark or labelling.decimal_mark)
        use = column_use(examples, settings.seed)
        for remark in _remarks(examples, use):
            progress.say(remark)
        if weak is not None:
            weak, examples = read_weak(weak, examples, reader, labelling, progress)
        if valid is not None:
            given = _valid_rows(valid, refit, examples, reader, labelling, progress)
        if corpus is None and weak is None and not settings.encoder:
            _suggest_more(examples, progress)
        if corpus is not None:
            corpus = _corpus(corpus, examples, given, weak, settings, reader, progress)
    gates = Gates(fail_under or {}, fail_over or {})
    gates.check_names(examples.task, examples.labels)
    encoder = (
        _cache.encoder if _cache else named_encoder(settings, vectors, reader.segments, progress)
    )
    with pretrained(vectors, encoder, examples, settings, progress, corpus, weak, _cache) as (
        vectors,
        encodings,
    ):
        job = TrainingJob(
            examples=examples,
            options=settings,
            columns=use,
            valid=given,
            corpus=corpus,
            weak=weak,
            vectors=vectors,
            encoder=encoder,
            encodings=encodings,
            labelling=labelling,
            matrix_columns=labels and labels.matrix_columns,
        )
        if tune:
            from textnn.training.tuning import search  # Optuna is slow to import

            changes = search(job, deadline, progress)
            progress.say(f"Options: {as_flags(changes) or 'the defaults'}")
            job = replace(job, options=replace(settings, **changes))
        model = pipeline.train(job, progress)
    if model.second:
        progress.say(encoder_summary(model))
    if model.about.validation:
        scores = model.about.validation.scores
        gates.enforce(scores, per_label(model), ", so the new model is not kept")
    elif gates:
        raise TextnnError(f"a gate needs a validation score: add rows, or give {Option('valid')}")
    about = replace(model.about, label_shapes=examples.label_shapes, agreement=examples.agreement())
    return replace(model, html=html, mail=mail, about=about)


def _remarks(examples: Examples, use: ColumnUse) -> Iterator[str]:
    """Yield notes for the user on the task, its hierarchies, and unused or leaking columns."""
    named = f", {counted(len(examples.labels), 'label')}" if examples.labels else ""
    yield f"{counted(len(examples), 'row')}{named}, {examples.task.name}"
    if len(examples) >= FEWEST_TO_JUDGE and (agreement := examples.agreement()) is not None:
        yield f"The raters agree with their row's majority in {agreement:.1%} of the votes"
    if isinstance(task := examples.task, MultiTarget):
        for targets, paths in task.hierarchies:
            own = " and ".join(repr(task.target_names[at]) for at in targets)
            yield f"{own} go together in only {len(paths):,} ways, so each answer is one of those"
    spare = [name for name in examples.spare_columns if not is_about_label(name)]
    if spare and not examples.inputs:
        yield (
            f"To learn from {some(spare)} too, give --category-column or "
            "--number-column, for those that are known when you predict"
        )
    names = examples.inputs.names if examples.inputs else []
    for at in use.leaking:
        yield (
            f"The column {names[at]!r} alone nearly settles the label. "
            "If it is filled in only once the label is known, leave it out"
        )


def _suggest_more(examples: Examples, progress: Progress) -> None:
    if has_few_rows(examples):
        corpus = "" if misfit(examples) else ", --corpus FILE with unlabelled texts, or both"
        progress.say(f"With so few rows a class, try --encoder english{corpus}")


def _corpus(
    texts: Any,
    examples: Examples,
    given: Split | None,
    weak: WeakRows | None,
    options: TrainOptions,
    reader: Reader,
    progress: Progress,
) -> Corpus | None:
    """Read a sample of the unlabelled texts, if there is any use for them."""
    if problem := misfit(examples):
        progress.say(f"Set the corpus aside, since it {problem}")
        return None
    limits = GPU_LIMITS if encodes_on_gpu(options) else LIMITS
    if len(examples) > limits.texts or examples.texts.size > limits.size:
        progress.say("Set the corpus aside, since the labelled texts outweigh any sample of it")
        return None
    batches = text_batches(texts, reader, progress, examples.text_columns, is_corpus=True)
    corpus = Corpus.sampled(batches, options.seed, limits)
    progress.say(str(corpus))
    labelled = [examples, weak, *((given.scored, given.refit) if given else ())]
    corpus = corpus.without(*(rows.texts for rows in labelled if rows))
    if len(corpus.texts) < LEAST_TEXTS:
        new = counted(len(corpus.texts), "different text")
        progress.say(f"Set the corpus aside, since it adds only {new} to the labelled ones")
        return None
    return corpus


def _valid_rows(
    valid: Any,
    refit: bool,
    training: Examples,
    reader: Reader,
    labelling: LabelOptions,
    progress: Progress,
) -> Split:
    """Read the rows of --valid, and choose which to score and which to refit on."""
    has_groups = isinstance(valid, tuple) and len(valid) == 3 and as_files(valid) is None
    (texts, labels), groups = (pair(valid[:2]), valid[2]) if has_groups else (pair(valid), None)
    weighted = labelling.weight_column if refit else None
    labelling = replace(labelling, weight_column=weighted)
    trained, task = (training.text_columns, training.label_columns), training.task.name
    leeway = Leeway(("group_column",))
    batches = labelled_batches(
        texts, labels, reader, labelling, progress, trained, task, leeway, groups=groups
    )
    rows = gather(batches, task, reader, labelling, progress, trained_shapes=training.label_shapes)
    rows = checked_for_scoring(rows, training.task, training.labels, labelling)
    given = valid_split(training, rows, progress)
    if not refit:
        return given
    if not rows.task.target_names and len({isinstance(label, str) for label in rows.labels}) > 1:
        raise TextnnError(
            f"the labels of {Option('valid')} mix with the others' as strings and numbers"
        )
    usual = 1 if weighted else training.weights.mean()
    return given.with_refit(replace(rows, weights=rows.weights * usual))
