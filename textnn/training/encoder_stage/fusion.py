"""Fits a second MLP on the encoder's output, and joins it to the fast model, which has none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from textnn.model.model import Model
from textnn.model.second import Second
from textnn.support.progress import Progress
from textnn.tasks import Calibration
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.encoder_stage.routing import Routing, route
from textnn.training.fitting import Fit, Plan, fit
from textnn.training.folds import Fold
from textnn.training.learner import Learner
from textnn.training.recipe import second_options
from textnn.training.validation import Validation, calibrated

_FAST_SHARES = np.linspace(0, 1, 11, dtype=np.float32)


@dataclass(frozen=True)
class Fusion:
    """Two fits that answer together, and give models as a single `Fit` does.

    Without validation, they weigh equally and every text goes to the encoder.
    """

    fast: Fit
    second: Fit
    encodings: Encodings
    fast_share: float = 0.5
    routing: Routing | None = None
    validation: Validation | None = None

    @classmethod
    def of(cls, fast: Fit, encodings: Encodings, progress: Progress) -> Self:
        """Train on the fast model's folds, so that both score rows that neither has seen."""
        first, split = fast.plan.learner, fast.plan.split
        rows = encodings.read(first.examples)
        learner = Learner(rows, second_options(first.options, rows), encodings.average(progress))
        if not (split and fast.validation):
            return cls(fast, fit(Plan.of(learner, None), fast.device, progress), encodings)
        kept = np.ones(len(split.scored), bool)
        if split.share:  # large data may hold out more rows than there is time to encode
            kept = encodings.affordable(split.scored, 1 / 3)
        folds = list(map(encodings.of_fold, split.folds))
        split = replace(split, folds=folds, is_continued=False).only_scoring(kept)
        second = fit(Plan.of(learner, split), fast.device, progress, may_saturate=False)
        assert second.validation
        own, alone = second.validation.scored, fast.validation.narrowed(kept, split)

        def mixed(share: float, may_saturate: bool = False) -> Validation:
            scores = share * alone.scored.scores + (1 - share) * own.scores
            return calibrated(learner.objective, split, own._replace(scores=scores), may_saturate)

        share = min(_FAST_SHARES, key=lambda share: mixed(share).calibration.loss)
        fused, priors = mixed(share, may_saturate=True), learner.objective.priors
        routed = route(alone, fused, priors, first.options.use_encoder)
        return cls(fast, second, encodings, float(share), *routed)

    def fold_models(self) -> Iterator[Model]:
        join = partial(self._joined, self.second.plan.learner)
        return map(join, self.fast.fold_models(), self.second.fold_models())

    def final_model(self, progress: Progress) -> Model:
        models = self.fast.final_model(progress), self.second.final_model(progress)
        return self._joined(self.second.plan.final, *models)

    def model_of(self, fold: Fold, progress: Progress) -> Model:
        second = self.second.model_of(self.encodings.of_fold(fold), progress)
        return self._joined(self.second.plan.learner, self.fast.model_of(fold, progress), second)

    def _joined(self, learner: Learner, fast: Model, second: Model) -> Model:
        """`learner` made the second model."""
        mixed, task, share = Calibration(), fast.task, self.fast_share
        if self.validation:
            mixed, task = self.validation.calibration, self.validation.task
        mixed, task = fast.task.carried_over(mixed, task), learner.objective.final_task(task)
        mlp = second.mlp.rescaled(
            mixed.scale * (1 - share), mixed.shift * learner.objective.direction
        )
        weight = np.asarray(mixed.scale * share).tolist()
        margin = self.routing.margin if self.routing else None
        mode = self.fast.plan.learner.options.use_encoder
        joined = Second(mlp, weight, margin, fast.task, mode, mixed.saturation)
        return replace(fast, task=task, averages=fast.averages + second.averages, second=joined)


Candidate = Fit | Fusion  # what each stage of training takes and returns


def with_encoder(fast: Fit, encodings: Encodings | None, progress: Progress) -> Candidate:
    return Fusion.of(fast, encodings, progress) if encodings else fast


def without_useless_encoder(best: Candidate, progress: Progress) -> Candidate:
    """Call this last, since such an encoder may still help to guess labels."""
    if not (isinstance(best, Fusion) and best.routing and best.routing.is_useless):
        return best
    if best.fast.plan.learner.options.use_encoder == "always":
        return best
    scores, headline = best.routing.scores, best.fast.plan.learner.objective.task.headline
    progress.say(
        f"Set the encoder aside, since it does not clearly help: {headline} {scores['always']:.4f} "
        f"with it and {scores['never']:.4f} without. To keep it, give --use-encoder always"
    )
    return best.fast
