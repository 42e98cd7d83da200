import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from textnn.api.inputs import Records, text_batches
from textnn.api.learning import word_vectors
from textnn.averages.contextual import openings
from textnn.compiled import Floats
from textnn.data.corpus import LEAST_TEXTS, LIMITS, Corpus
from textnn.discovery.classes import Classes
from textnn.discovery.grouping import placed, vectors_weight
from textnn.encoder.encoder import Encoder
from textnn.encoder.language import checked_language
from textnn.files.outputs import atomic
from textnn.files.reading import Batch, Reader, ReadOptions
from textnn.model.model import Model
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.options import DiscoverOptions, EmbedOptions, FoundFile
from textnn.support.progress import SILENT, Progress, counted
from textnn.support.threads import cores, one_blas_thread
from textnn.surveying.familiarity import reference_of, unfamiliar
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize
from textnn.training.word_vectors import Vectors

_LEAST_TO_EMBED = 500  # texts


class Discovery(Records):
    """Rows that `train` takes as they are. `classes` describes each class."""

    def __init__(self, classes: Classes) -> None:
        super().__init__(classes.records(), ())
        self._classes, self.classes = classes, classes.found

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a map of the texts, as a self-contained HTML page."""
        with atomic(os.fspath(path)) as stream:
            stream.write(self._classes.page().encode())

    def __repr__(self) -> str:
        return "\n".join(self._classes.lines())


@for_python
def discover(
    texts: Any,
    classes: int | None = None,
    *,
    model: Model | None = None,
    vectors: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Discovery:
    """Group unlabelled texts, or those of a Path, into candidate classes.

    With a `model`, only the texts that it finds unfamiliar are grouped. `vectors` is a path or
    gensim's KeyedVectors. The options are the flags of `textnn discover`, with underscores.
    """
    settings, reading = sorted_out(options | {"classes": classes}, DiscoverOptions, ReadOptions)
    progress = Progress(quiet=not verbose)
    if not isinstance(model, Model | None):
        raise TextnnError("give a model, not its path: textnn.load opens one")
    corpus = _corpus(texts, model, reading, settings.seed, progress)
    if len(corpus.texts) < (needed := max(LEAST_TEXTS, 2 * (settings.classes or 0))):
        raise TextnnError(
            f"that needs at least {needed:,} different texts, and there are {len(corpus.texts):,}. "
            f"Give more texts" + (f", or fewer {Option('classes')}" if needed > LEAST_TEXTS else "")
        )
    encoded = averaged = None
    if settings.encoder:
        from textnn.encoder.sources import fetch

        encoded = _encoded(fetch(settings.encoder, progress), corpus.texts, progress)
    if vectors_weight(corpus.texts):
        averaged = _averaged(vectors, corpus.texts, settings.seed, progress)
    elif not isinstance(vectors, FoundFile | None):
        progress.say("Left out the word vectors, which do not help with texts so long")
    # scikit-learn would warn of texts that it cannot tell apart.
    with one_blas_thread(), warnings.catch_warnings(action="ignore"):
        places = placed(corpus.texts, encoded, averaged, settings.seed)
        return Discovery(Classes(corpus, places, settings.classes, settings.seed))


def _corpus(
    texts: Any, model: Model | None, reading: ReadOptions, seed: int, progress: Progress
) -> Corpus:
    if model:
        reference_of(model)
    with model.reader(reading, progress.say) if model else Reader(reading, progress.say) as reader:
        batches = text_batches(texts, reader, progress, model.about.text_columns if model else ())
        if model:
            batches = _unfamiliar(model, batches, progress)
        corpus = Corpus.sampled(batches, seed, LIMITS, keep_cells=True)
    progress.say(str(corpus))
    return corpus


def _unfamiliar(model: Model, batches: Iterable[Batch], progress: Progress) -> Iterator[Batch]:
    read = kept = 0
    for batch in batches:
        rows = np.flatnonzero(unfamiliar(model, Texts.of(batch.texts, batch.values), cores()))
        read, kept = read + len(batch.texts), kept + len(rows)
        yield batch.select(rows.tolist())
    if read and not kept:
        raise TextnnError(f"the model finds none of the {counted(read, 'text')} unfamiliar")
    progress.say(f"The model finds {kept:,} of {counted(read, 'text')} unfamiliar")


def _encoded(encoder: Encoder, texts: Texts, progress: Progress) -> Floats:
    checked_language(encoder, texts, progress)
    with progress.bar("encoding", len(texts), " texts") as advance:
        return encoder.encode(openings(texts, encoder), cores(), advance)


def _averaged(given: Any, texts: Texts, seed: int, progress: Progress) -> Floats | None:
    """Average the vectors given, or else ones that word2vec learns from these very texts."""
    vectors = None if given is None else word_vectors(given, progress, texts)
    if vectors is None and len(texts) >= _LEAST_TO_EMBED:
        from textnn.vectors import word2vec

        chunks = (chunk.strings() for chunk in texts.chunks())
        vectors = Vectors("", word2vec.embed(chunks, EmbedOptions(seed=seed), SILENT), {})
    if vectors is None:
        return None
    average = vectors.average(texts, weighted=True)
    return np.concatenate([average(chunk, tokenize(chunk)).matrix for chunk in texts.chunks()])
