"""Trains the second MLP on the encoder's output, and combines it with the fast model.

The fast model is the part that needs no encoder.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textnn.averages.contextual import ContextualAverage
from textnn.data.examples import Examples
from textnn.model.model import Model
from textnn.model.scoring import Scored
from textnn.model.second import Second
from textnn.support.options import TrainOptions
from textnn.support.progress import SILENT, Progress
from textnn.tasks import Calibration
from textnn.training.defaults import second_options
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.encoder_stage.routing import Routing, route
from textnn.training.folds import Fold
from textnn.training.learner import Learner
from textnn.training.run import Run
from textnn.training.validation import Validation, calibrated, cross_validate
from textnn.training.word_vectors import Vectors

_FAST_SHARES = np.linspace(0, 1, 11, dtype=np.float32)


@dataclass(frozen=True)
class Fusion:
    """How the two MLPs' scores are joined, as chosen on held-out rows."""

    fast_share: float
    routing: Routing
    second: Validation  # of the second MLP alone
    validation: Validation  # of the two together


@dataclass(frozen=True)
class EncoderStage:
    encodings: Encodings
    options: TrainOptions  # the user's
    average: ContextualAverage
    learner: Learner  # of the second MLP
    fusion: Fusion | None = None

    @classmethod
    def of(cls, encodings: Encodings, fast: Learner, progress: Progress) -> Self:
        average = encodings.average(progress)
        learner = _learner(fast.examples, fast.options, encodings, average)
        return cls(encodings, fast.options, average, learner)

    def validated(self, fast: Validation, device: str, progress: Progress) -> Self:
        """Train on the fast model's folds, so that both score rows that neither has seen."""
        split, objective = fast.split, self.learner.objective
        kept = np.ones(len(split.scored), bool)
        if split.share:  # large data may hold out more rows than there is time to encode
            kept = self.encodings.affordable(split.scored, 1 / 3)
        folds = [fold.only_training(self.encodings.chosen) for fold in split.folds]
        split = replace(split, folds=folds).only_scoring(kept)
        runs = [self.learner.run(None, device) for _ in split.folds]
        rows = self.learner.examples.thinned(self.encodings.chosen)
        beside = [(self.learner.run(None, device), rows) for _ in fast.beside]
        second = cross_validate(self.learner, runs, split, progress, may_bend=False, beside=beside)
        first = Scored(*(part[kept] for part in fast.scored))

        def mixed(share: float, may_bend: bool = False) -> Validation:
            scores = share * first.scores + (1 - share) * second.scored.scores
            return calibrated(objective, split, second.scored._replace(scores=scores), may_bend)

        share = min(_FAST_SHARES, key=lambda share: mixed(share).calibration.loss)
        fused, mode = mixed(share, may_bend=True), self.options.use_encoder
        routing, routed = route(first, fast.task, fused, objective.priors, mode)
        return replace(self, fusion=Fusion(float(share), routing, second, routed))

    def joined(self, model: Model, examples: Examples, device: str, progress: Progress) -> Model:
        """Train the second MLP for the final model's rows, and add it to that model."""
        learner, fusion = self.learner, self.fusion
        if examples is not learner.examples:
            learner = _learner(examples, self.options, self.encodings, self.average)
        elif fusion and fusion.second.is_latest and fusion.second.beside:
            return self._joined(model, learner, fusion.second.beside[0])
        run = learner.run(None, device)
        epochs = fusion.second.epoch if fusion else learner.settings.epochs
        learner.learn_all(run, epochs, progress, examples.thinned(self.encodings.chosen))
        return self._joined(model, learner, run)

    def joined_in_fold(self, model: Model, fold: int) -> Model:
        assert self.fusion
        return self._joined(model, self.learner, self.fusion.second.runs[fold])

    def joined_after(self, model: Model, fold: Fold, device: str) -> Model:
        """Train the second MLP afresh on a fold's rows, and add it to that fold's model."""
        assert self.fusion
        second, rows = self.fusion.second, fold.only_training(self.encodings.chosen).training
        run = self.learner.run(None, device)
        self.learner.learn_all(run, second.epoch, SILENT, rows)
        return self._joined(model, self.learner, run)

    def _joined(self, model: Model, learner: Learner, run: Run) -> Model:
        """Add a trained second MLP to a model.

        Without validation, the two MLPs weigh equally and every text goes to the encoder.
        """
        own, mixed, share, margin, task = Calibration(), Calibration(), 0.5, None, model.task
        if fusion := self.fusion:
            own, mixed = fusion.second.calibration, fusion.validation.calibration
            share, margin = fusion.fast_share, fusion.routing.margin
            task = fusion.validation.task
        mlp = learner.objective.finished(run.weights.mlp, own, task)
        mixed, task = model.task.carried_over(mixed, task), learner.objective.final_task(task)
        mlp = mlp.rescaled(mixed.scale * (1 - share), mixed.shift * learner.objective.direction)
        mode, weight = self.options.use_encoder, np.asarray(mixed.scale * share).tolist()
        second = Second(mlp, weight, margin, model.task, mode, mixed.bend)
        return replace(model, task=task, averages=(*model.averages, self.average), second=second)


def _learner(
    examples: Examples, options: TrainOptions, encodings: Encodings, average: ContextualAverage
) -> Learner:
    rows = len(examples.thinned(encodings.chosen))
    return Learner(examples, second_options(options, examples, rows), Vectors("", average, {}))
