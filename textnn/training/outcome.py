"""The folds' models, with or without an encoder, and what their held-out rows showed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.options import TrainOptions
from textnn.progress import Progress
from textnn.training.choice import Tried
from textnn.training.encodings import Encodings
from textnn.training.folds import Split
from textnn.training.fusion import Fusion, SecondStage


@dataclass(frozen=True)
class Outcome:
    split: Split
    tried: Tried
    stage: SecondStage | None = None
    fusion: Fusion | None = None

    def fused(
        self, encodings: Encodings | None, options: TrainOptions, device: str, progress: Progress
    ) -> Self:
        """Validate the second MLP too, if there is an encoder."""
        if encodings is None:
            return self
        stage = SecondStage(encodings, self.tried.learner.examples, options, progress)
        fusion = stage.validated(self.split, self.tried.validation, device)
        return replace(self, stage=stage, fusion=fusion)

    @property
    def judged(self) -> Judged:
        return self.fusion.routing.judged if self.fusion else self.tried.validation.judged

    @property
    def errors(self) -> np.ndarray:
        """Each scored row's squared error."""
        return (self.fusion or self.tried.validation).errors

    def models(self) -> Iterator[Model]:
        """Yield each fold's model."""
        learner, validation, stage = self.tried.learner, self.tried.validation, self.stage
        for fold, run in enumerate(self.tried.runs):
            model = learner.model(run, validation.task, validation.calibration)
            if stage and self.fusion:
                second = self.fusion.runs[fold]
                model = stage.joined(model, stage.learner, second, self.fusion)
            yield model
