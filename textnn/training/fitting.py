"""The one way to fit: train the folds, score their held-out rows, and make a model of every row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from textnn.averages.counting import SpelledVocabulary
from textnn.data import targets
from textnn.model.about import Epoch
from textnn.model.model import Model
from textnn.model.scoring import Scored
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress
from textnn.support.threads import cores, in_order, side_by_side
from textnn.tasks import Calibration
from textnn.training.folds import Fold, Split
from textnn.training.learner import Learner
from textnn.training.run import Run
from textnn.training.validation import Validation, calibrated

_LOSS_NOISE = 0.02
_CLOSING_SPAN = (0.75, 1.0)  # of the learning-rate schedule


@dataclass(frozen=True)
class Plan:
    """The runs of one fit: one for each fold, and last the one that gives the final model.

    Making a plan needs no Keras, so it can overlap that slow import.
    """

    learner: Learner
    split: Split | None
    vocabularies: tuple[SpelledVocabulary | None, ...] = ()  # one a run

    @classmethod
    def of(cls, learner: Learner, split: Split | None, with_final: bool = True) -> Self:
        plan = cls(learner, split)
        if split and split.is_continued:  # its table needs the terms of the held-out rows too
            jobs = [partial(learner.vocabulary, learner.examples, split.folds[0].training)]
        else:
            jobs = [partial(learner.vocabulary, fold.training) for fold in plan.folds]
            jobs += [partial(plan.final.vocabulary, plan.final.examples)] * with_final
        return replace(plan, vocabularies=tuple(in_order(lambda job: job(), jobs, cores())))

    @property
    def folds(self) -> list[Fold]:
        return self.split.folds if self.split else []

    @cached_property
    def final(self) -> Learner:
        """The learner of the final model, which has the rows of --refit too."""
        if not (self.split and self.split.refit):
            return self.learner
        rows = targets.with_more(self.learner.examples, self.split.refit)
        settled = TrainOptions(**self.learner.settings.options())
        return self.learner.changed(examples=rows, options=settled)

    def changed(self, **parts: Any) -> Self:
        """Give the learner another frozen average or other columns, which alter no vocabulary."""
        return replace(self, learner=self.learner.changed(**parts))


@dataclass(frozen=True)
class Fit:
    """A plan's trained runs, and what its held-out rows showed."""

    plan: Plan
    device: str
    runs: list[Run]
    history: tuple[Epoch, ...]
    epoch: int  # the best one, which gave the validation
    validation: Validation | None

    @property
    def fast(self) -> "Fit":
        """The part that needs no encoder, as in a `Fusion`."""
        return self

    @property
    def stopped_early(self) -> bool:
        """Whether the runs have trained past the best epoch."""
        return self.epoch < len(self.history)

    def fold_models(self) -> Iterator[Model]:
        return (self._model(self.plan.learner, run) for run in self.runs[: len(self.plan.folds)])

    def final_model(self, progress: Progress) -> Model:
        """Return the model of every row. This may train a fold's run further, so call it last."""
        plan, run = self.plan, self.runs[-1]
        if self.stopped_early:
            run = plan.final.run(plan.vocabularies[-1], self.device)
            plan.final.trained(run, plan.final.examples, self.epoch, progress)
        elif plan.split and plan.split.is_continued:
            _learn_held_out(plan.learner, run, ~plan.folds[0].trained)
        return self._model(plan.final, run)

    def model_of(self, fold: Fold, progress: Progress) -> Model:
        """Train on other rows, with the epochs and the calibration that validation chose."""
        learner = self.plan.learner
        run = learner.run(learner.vocabulary(fold.training), self.device)
        return self._model(learner, learner.trained(run, fold.training, self.epoch, progress))

    def first_fold(self) -> Self:
        """Validate on the first fold alone from here on."""
        assert self.validation
        validation, others = self.validation.first_fold(), len(self.plan.folds)
        vocabularies = self.plan.vocabularies[:1] + self.plan.vocabularies[others:]
        plan = Plan(self.plan.learner, validation.split, vocabularies)
        return replace(
            self, plan=plan, runs=self.runs[:1] + self.runs[others:], validation=validation
        )

    def _model(self, learner: Learner, run: Run) -> Model:
        if not self.validation:
            return learner.model(run, learner.objective.task, Calibration())
        return learner.model(run, self.validation.task, self.validation.calibration)


def fit(plan: Plan, device: str, progress: Progress, may_saturate: bool = True) -> Fit:
    """Train the plan's runs side by side, to the end or until validation has worsened too long."""
    learner, split, settings = plan.learner, plan.split, plan.learner.settings
    sources = [(learner, fold.training) for fold in plan.folds] + [
        (plan.final, plan.final.examples)
    ]
    training = [
        (own.run(terms, device), own.for_loss(rows))
        for terms, (own, rows) in zip(plan.vocabularies, sources, strict=False)
    ]
    runs, history = [run for run, _ in training], list[Epoch]()
    best_epoch, best_scores, lowest = 0, None, np.inf
    total = settings.epochs * sum(len(rows) for _, rows in training)
    with progress.bar("training", total, " rows") as advance:
        for epoch in range(1, settings.epochs + 1):
            jobs = [partial(run.epoch, rows, learner.span(epoch)) for run, rows in training]
            losses = side_by_side(jobs, advance)[: len(plan.folds) or 1]
            history.append(Epoch(epoch=epoch, loss=float(np.mean(losses))))
            if not split:
                best_epoch = epoch
                continue
            scores = _held_out_scores(learner, runs, split)
            now = calibrated(
                learner.objective, split, scores
            )  # a saturation is too slow for every epoch
            loss = now.calibration.loss
            history[-1].update({"valid_loss": loss, "valid_score": now.judged.headline()})
            # Prefer a later epoch, with its lower learning rate, unless it is clearly worse.
            lowest, one_row = min(lowest, loss), now.task.has_labels / len(split.scored)
            is_level = loss <= lowest * (1 + _LOSS_NOISE) + one_row
            if not best_epoch or is_level or not settings.early_stopping:
                best_epoch, best_scores = epoch, scores
            elif epoch - best_epoch >= settings.patience:
                break
    validation = None
    if split and best_scores:
        validation = calibrated(learner.objective, split, best_scores, may_saturate)
    return Fit(plan, device, runs, tuple(history), best_epoch, validation)


def _held_out_scores(learner: Learner, runs: list[Run], split: Split) -> Scored:
    pairs = zip(runs, split.folds, strict=False)
    raw = Scored.joined(chunk for run, fold in pairs for chunk in run.scored(fold.scored.texts))
    return raw._replace(scores=raw.scores + learner.objective.start)


def _learn_held_out(learner: Learner, run: Run, missed: np.ndarray) -> None:
    """Make one more pass, over the rows that a run missed and twice as many others.

    The others keep the missed rows from outweighing all that was learned before.
    """
    if missed.any():
        others = (
            np.random.default_rng(learner.settings.seed).random(len(missed)) < 2 * missed.mean()
        )
        rows = learner.objective.for_loss(learner.examples.thinned(missed | others))
        run.epoch(rows, _CLOSING_SPAN, lambda _: None)
