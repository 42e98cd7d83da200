"""Validates with word vectors that are on trial and without them, and keeps the better."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from textnn.data.examples import Examples
from textnn.options import TrainOptions
from textnn.progress import SILENT, Progress
from textnn.threads import in_background
from textnn.training.folds import Split
from textnn.training.learner import Learner
from textnn.training.run import Run
from textnn.training.validation import Validation, validate
from textnn.training.vocabulary import Learned
from textnn.training.word_vectors import Vectors, left_out

_HELP_ERRORS = 0.5  # standard errors by which the vectors must lower the squared error


@dataclass(frozen=True)
class Tried:
    learner: Learner
    runs: list[Run]  # one a fold
    validation: Validation


def candidates(examples: Examples, options: TrainOptions, vectors: Vectors | None) -> list[Learner]:
    """The last has no vectors on trial. All share their vocabularies."""
    first = Learner(examples, options, vectors)
    if vectors and vectors.on_trial and first.settings.features:
        return [first, Learner(examples, options, None)]
    return [first]


def best_of(
    learners: Sequence[Learner],
    vocabularies: Sequence[Learned | None],
    split: Split,
    device: str,
    progress: Progress,
) -> Tried:
    def tried(learner: Learner, runs: list[Run], shown: Progress) -> Tried:
        return Tried(learner, runs, validate(learner, runs, split, shown))

    first, *others = [(learner, learner.runs(vocabularies, device)) for learner in learners]
    if not (others and (vectors := first[0].vectors)):
        return tried(*first, progress)
    beside = in_background(partial(tried, *others[0], SILENT))
    using, without = tried(*first, progress), beside.result()
    scores = "{} {:.4f} with them and {:.4f} without".format(
        using.validation.task.headline,
        *(one.validation.judged.headline() for one in (using, without)),
    )
    if is_clear(without.validation.errors - using.validation.errors, _HELP_ERRORS):
        progress.say(f"Kept {vectors.name}, whose vectors help: {scores}")
        return using
    progress.say(left_out(vectors.name, f"do not clearly help: {scores}"))
    return without


def is_clear(gains: np.ndarray, standard_errors: float) -> bool:
    """Whether one model's gains on another, row by row, are more than luck."""
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))
