"""Calibrates the scores of held-out rows, and judges the answers that they give."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textnn.evaluation.scores import Judged
from textnn.evaluation.thresholds import CONFIDENCE, STRICT_CONFIDENCE
from textnn.model.scoring import Scored
from textnn.tasks import Calibration, Task
from textnn.training.folds import Relation, Split
from textnn.training.objective import Objective

# Calibration counts a rare class's row by this power of its repeats. At 0 it would undo them, and
# the class would seldom be the likeliest. This lean costs next to no accuracy.
_LEAN = 0.75


@dataclass(frozen=True)
class Validation:
    """The calibration and results of a model's scores for the held-out rows of a split."""

    split: Split
    calibration: Calibration
    task: Task  # with its cutoff
    scored: Scored  # calibrated
    answers: Judged  # of all the held-out rows
    errors: np.ndarray  # each row's squared error

    @cached_property
    def judged(self) -> Judged:
        """The answers to new texts, which give the headline score."""
        return self.answers[self.split.is_new]

    @property
    def confidence(self) -> float:
        """Of the bounds that promises rest on."""
        return STRICT_CONFIDENCE if self.split.is_complete else CONFIDENCE

    def first_fold(self) -> "Validation":
        """Keep only the first fold's rows and run, with the calibration fitted on all folds."""
        own = np.arange(len(self.split.scored)) < len(self.split.folds[0].scored)
        return self.narrowed(own, self.split.first_fold())

    def narrowed(self, own: np.ndarray, split: Split) -> "Validation":
        """Keep only the marked rows, which are those that `split` scores."""
        return replace(
            self,
            split=split,
            scored=Scored(*(part[own] for part in self.scored)),
            answers=self.answers[own],
            errors=self.errors[own],
        )


def calibrated(
    objective: Objective, split: Split, raw: Scored, may_saturate: bool = False
) -> Validation:
    """Calibrate the raw scores of a split's held-out rows, and judge the answers that they give."""
    rows, task, (scores, empty, known) = split.scored, objective.task, raw
    targets = rows.dense_targets()[:, : len(objective.priors)]
    # Texts with no known terms, and labels never trained on, say nothing about the temperature.
    weights = rows.weights * known * (split.relations != Relation.NEW_CLASS)
    weights *= task.calibrating(targets) * objective.repeats(rows) ** _LEAN
    calibration = task.calibrate(scores, targets, weights, objective.direction, may_saturate)
    usual = split.is_new | (objective.texts_recur & (split.relations == Relation.COPY))
    if may_saturate and not usual.all():
        # Fit again without the repeats that may not recur, so that they cannot make the model more
        # confident. With one label a row, keep the weight of the priors as fitted on all rows.
        # Otherwise the priors could overrule everything that the model learned.
        tilt = 0.0 if task.is_multilabel else calibration.shift / calibration.scale
        tilted, free = scores + tilt * objective.direction, objective.direction * task.is_multilabel
        calibration = task.calibrate(tilted, targets, weights * usual, free, may_saturate)
        calibration = calibration._replace(shift=calibration.shift + calibration.scale * tilt)
    scores = calibration.applied(scores, objective.direction)
    scored = Scored(scores, empty, known)
    outputs = scored.outputs(task, objective.priors)
    values = np.where(np.isnan(targets), 0, outputs.values) if rows.has_unasked else outputs.values
    task = task.with_cutoff(values[usual], targets[usual])
    errors = np.nansum(np.square(values - targets), 1)
    return Validation(split, calibration, task, scored, Judged.of(rows, [outputs], task), errors)
