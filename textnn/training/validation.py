"""Trains the folds epoch by epoch, and scores their held-out predictions together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.model.about import Epoch
from textnn.model.scoring import Scored
from textnn.support.progress import Progress
from textnn.support.threads import side_by_side
from textnn.tasks import Calibration, Task
from textnn.training.folds import Relation, Split
from textnn.training.learner import Learner
from textnn.training.objective import Objective
from textnn.training.run import Run

_LOSS_NOISE = 0.02


@dataclass(frozen=True)
class Validation:
    """The calibration and results of a model's scores for the held-out rows of a split."""

    split: Split
    calibration: Calibration
    task: Task  # with its cutoff
    scored: Scored  # calibrated
    answers: Judged  # of all the held-out rows
    errors: np.ndarray  # each row's squared error
    # These are set only where the scores come from `cross_validate`.
    runs: list[Run] = field(default_factory=list)  # one a fold
    history: tuple[Epoch, ...] = ()
    epoch: int = 0  # the best epoch, which gave the scores
    beside: list[Run] = field(default_factory=list)  # see `cross_validate`

    @cached_property
    def judged(self) -> Judged:
        """The answers to new texts, which give the headline score."""
        return self.answers[self.split.is_new]

    @property
    def is_latest(self) -> bool:
        """Whether the best epoch was the last, so that the runs still have its weights."""
        return self.epoch == len(self.history)

    def first_fold(self) -> "Validation":
        """Keep only the first fold's rows and run, with the calibration fitted on all folds."""
        own = np.arange(len(self.split.scored)) < len(self.split.folds[0].scored)
        return replace(
            self,
            split=self.split.first_fold(),
            scored=Scored(*(part[own] for part in self.scored)),
            answers=self.answers[own],
            errors=self.errors[own],
            runs=self.runs[:1],
        )


def cross_validate(
    learner: Learner,
    runs: list[Run],
    split: Split,
    progress: Progress,
    may_bend: bool = True,
    beside: Sequence[tuple[Run, Examples]] = (),
) -> Validation:
    """Train until the last epoch, or until the validation loss has been worse for too long.

    The runs in `beside` train in parallel with the folds, on their own rows, and are not scored.
    """
    settings, objective = learner.settings, learner.objective
    pairs = [*zip(runs, (fold.training for fold in split.folds), strict=True), *beside]
    training = [(run, learner.for_loss(rows)) for run, rows in pairs]
    history: list[Epoch] = []
    best: tuple[int, Scored] | None = None
    lowest, total = np.inf, settings.epochs * sum(len(rows) for _, rows in training)
    with progress.bar("training", total, " rows") as advance:
        for epoch in range(1, settings.epochs + 1):
            jobs = [partial(run.epoch, rows, learner.span(epoch)) for run, rows in training]
            losses = side_by_side(jobs, advance)[: len(runs)]
            pooled = _pooled(objective, runs, split)
            now = calibrated(objective, split, pooled)
            loss, score = now.calibration.loss, now.judged.headline()
            mean = float(np.mean(losses))
            history.append(Epoch(epoch=epoch, loss=mean, valid_loss=loss, valid_score=score))
            lowest = min(lowest, loss)
            # Prefer a later epoch, with its lower learning rate, unless it is clearly worse.
            one_row = 1 / len(split.scored) if objective.task.has_labels else 0
            is_level = loss <= lowest * (1 + _LOSS_NOISE) + one_row
            if best is None or is_level or not settings.early_stopping:
                best = epoch, pooled
            elif epoch - best[0] >= settings.patience:
                break
    assert best is not None
    final = calibrated(objective, split, best[1], may_bend)  # a bend is too slow for every epoch
    others = [run for run, _ in beside]
    return replace(final, runs=runs, epoch=best[0], history=tuple(history), beside=others)


def _pooled(objective: Objective, runs: Sequence[Run], split: Split) -> Scored:
    pairs = zip(runs, split.folds, strict=True)
    chunks = [chunk for run, fold in pairs for chunk in run.scored(fold.scored.texts)]
    scores, empty, known = Scored.joined(chunks)
    return Scored(scores + objective.start, empty, known)


def calibrated(
    objective: Objective, split: Split, raw: Scored, may_bend: bool = False
) -> Validation:
    """Calibrate the raw scores of a split's held-out rows, and judge the answers that they give."""
    rows, task, (scores, empty, known) = split.scored, objective.task, raw
    targets = rows.dense_targets()[:, : len(objective.priors)]
    # Texts with no known terms, and labels never trained on, say nothing about the temperature.
    weights = rows.weights * known * (split.relations != Relation.NEW_CLASS)
    if task.has_labels and not task.is_multilabel:
        weights *= targets.any(1)
    calibration = task.calibrate(scores, targets, weights, objective.direction, may_bend)
    usual = split.is_new | (objective.texts_recur & (split.relations == Relation.COPY))
    if may_bend and not usual.all():
        # Fit again without the repeats that may not recur, so that they cannot make the model more
        # confident. With one label a row, keep the weight of the priors as fitted on all rows.
        # Otherwise the priors could overrule everything that the model learned.
        tilt = 0.0 if task.is_multilabel else calibration.shift / calibration.scale
        tilted, free = scores + tilt * objective.direction, objective.direction * task.is_multilabel
        calibration = task.calibrate(tilted, targets, weights * usual, free, may_bend)
        calibration = calibration._replace(shift=calibration.shift + calibration.scale * tilt)
    scores = calibration.applied(scores, objective.direction)
    scored = Scored(scores, empty, known)
    outputs = scored.outputs(task, objective.priors)
    task = task.decided(outputs.values[usual], targets[usual])
    errors = np.square(outputs.values - targets).sum(1)
    return Validation(split, calibration, task, scored, Judged.of(rows, [outputs], task), errors)
