"""What `train` and `audit` learn from: checked examples, and word vectors."""

import os
from typing import Any

from textnn.api.columns import Labels
from textnn.api.inputs import as_files, labelled_batches
from textnn.averages.word_vectors import VectorAverage
from textnn.data.checks import checked_for_training
from textnn.data.examples import Examples
from textnn.data.gathering import gather
from textnn.errors import TextnnError
from textnn.files.reading import LabelOptions, Reader
from textnn.options import FoundFile
from textnn.progress import Progress
from textnn.tasks import MultiLabel
from textnn.training.word_vectors import MIN_COVERAGE, Vectors, for_texts


def parsed(texts: Any, labels: Any) -> Labels | None:
    """Return the labels of texts in Python. A file has its own."""
    return None if labels is None and as_files(texts) is not None else Labels.of(labels)


def training_examples(
    texts: Any,
    labels: Labels | None,
    task: str | None,
    reader: Reader,
    labelling: LabelOptions,
    progress: Progress,
    keep_cells: bool = False,
    **by_row: Any,
) -> Examples:
    if labels and labels.are_lists:
        task = task or MultiLabel.name
    batches = labelled_batches(texts, labels, reader, labelling, progress, **by_row)
    found = gather(batches, task, progress=progress, keep_cells=keep_cells)
    return checked_for_training(found, task, labelling, progress)


def word_vectors(given: Any, examples: Examples, progress: Progress) -> Vectors | None:
    """Take a file's path, or gensim's KeyedVectors."""
    if given is None:
        progress.say("No word vectors: the embeddings are learned inside the network")
        return None
    if isinstance(given, VectorAverage):
        return Vectors("the model's own", given, {})
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if path is None and not hasattr(given, "index_to_key"):
        raise TextnnError("vectors must be a path or gensim's KeyedVectors, such as a model's .wv")
    name, on_trial = path or "the KeyedVectors", isinstance(given, FoundFile)
    vectors, covered = for_texts(path or given, examples.texts)
    if covered < MIN_COVERAGE:
        misfit = f"shares almost no words with the texts ({covered:.1%} of them)"
        if not on_trial:
            remedy = "Embed a corpus like these texts, or train with --no-vectors"
            raise TextnnError(f"{name} {misfit}. {remedy}")
        progress.say(f"Left out {name}, which {misfit}")
        return None
    progress.say(
        f"Word vectors: {name}, {len(vectors.words):,} words, covering {covered:.0%} of the text"
    )
    facts = vectors.made | {"coverage": covered, "path": path and str(path)}
    return Vectors(name, vectors, facts, on_trial)
