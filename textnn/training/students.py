"""A student learns from its teacher's rows, and from guessed labels for a corpus or a weak file."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from textnn.compiled import Keys
from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.support.progress import Progress, Watched
from textnn.support.threads import side_by_side
from textnn.tasks.decisions import Outputs
from textnn.training.encoder_stage.fusion import Candidate, Fusion, with_encoder
from textnn.training.fitting import Plan, fit
from textnn.training.folds import Fold, Split

_MOST_PROBED = 3000  # held-out rows


class Guesses(NamedTuple):
    """Texts that a model learned with guessed labels."""

    used: int
    fingerprints: Keys
    held_out: list[Examples]  # each fold's held-out texts, with labels guessed in the same way


def student_of(
    teacher: Candidate, by_fold: list[Examples], for_all: Examples, progress: Progress
) -> Candidate:
    """A fold's guesses must owe nothing to the labels that it holds out."""
    learner, split = teacher.fast.plan.learner, teacher.fast.plan.split
    learner = learner.changed(examples=learner.examples.followed_by(for_all))
    plan = Plan.of(learner, split and split.with_pseudo_labels(by_fold))
    held = teacher.encodings if isinstance(teacher, Fusion) else None  # which may be fine-tuned
    return with_encoder(fit(plan, teacher.fast.device, progress), held, progress)


def probed_rows(split: Split) -> np.ndarray:
    """Mark the held-out rows that stand in for the texts with guessed labels."""
    rows, marks = np.flatnonzero(split.is_new), np.zeros(len(split.scored), bool)
    marks[rows[:: 1 + len(rows) // _MOST_PROBED]] = True
    return marks


def answers_once_learned(student: Candidate, guesses: Guesses, progress: Progress) -> Judged:
    """Train each fold again with guesses for its held-out texts, and judge those texts.

    A model is sure of the guesses that it learned, the wrong ones too. So the thresholds for such
    texts must be measured on texts that were learned in the same way.
    """

    def answers(fold: Fold, advance: Callable, _threads: int) -> list[Outputs]:
        # Reporting at each step lets Ctrl-C end this job.
        model = student.model_of(fold, Watched(quiet=True, check=partial(advance, 0)))
        advance(1)
        return list(map(model.outputs, fold.scored.texts.chunks()))

    assert student.fast.validation
    split = student.fast.validation.split
    split = split.only_scoring(probed_rows(split)).with_pseudo_labels(guesses.held_out)
    with progress.bar("measuring", len(split.folds), " folds") as advance:
        outputs = side_by_side([partial(answers, fold) for fold in split.folds], advance)
    return Judged.of(split.scored, chain.from_iterable(outputs), student.fast.validation.task)
