"""One way to train a model, with what validation has shown of it so far."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Self

from textnn.model.model import Model
from textnn.progress import Progress
from textnn.threads import in_background
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.encoder_stage.fusion import EncoderStage
from textnn.training.learner import Learner
from textnn.training.plan import Ending, Plan
from textnn.training.run import Run
from textnn.training.validation import Validation, cross_validate
from textnn.training.vocabulary import SpelledVocabulary


@dataclass(frozen=True)
class Candidate:
    """Each stage of training takes a candidate, and returns it further along or a better one."""

    learner: Learner
    plan: Plan
    fold_vocabularies: list[SpelledVocabulary | None]
    final_vocabulary: "Future[SpelledVocabulary | None]"
    fast: Validation | None = None  # of the model without its encoder
    encoder: EncoderStage | None = None

    @classmethod
    def planned(cls, learner: Learner, plan: Plan) -> Self:
        """Count the folds' terms, and start on those of the final model."""
        examples, folds = learner.examples, plan.split.folds if plan.split else []
        by_fold = [
            learner.vocabulary(examples if plan.ending is Ending.CLOSE else rows, rows)
            for rows in (fold.training for fold in folds)
        ]
        retrains = plan.ending is Ending.RETRAIN
        final = in_background(lambda: learner.vocabulary(examples) if retrains else by_fold[0])
        return cls(learner, plan, by_fold, final)

    @property
    def validation(self) -> Validation | None:
        """That of the whole model, with any encoder."""
        return self.encoder.fusion.validation if self.encoder and self.encoder.fusion else self.fast

    def fold_runs(self, device: str) -> list[Run]:
        return self.learner.runs(self.fold_vocabularies, device) if self.plan.split else []

    def validated(self, runs: list[Run], progress: Progress) -> Self:
        if not self.plan.split:
            return self
        return replace(self, fast=cross_validate(self.learner, runs, self.plan.split, progress))

    def after_trials(self) -> Self:
        """Forget a split that served only for trials."""
        if not self.plan.is_for_trial:
            return self
        return replace(self, plan=replace(self.plan, split=None), fast=None)

    def first_fold(self) -> Self:
        """Validate on one fold from here on. The encoder's stage has to be added again."""
        assert self.fast
        fast = self.fast.first_fold()
        plan, vocabularies = replace(self.plan, split=fast.split), self.fold_vocabularies[:1]
        return replace(self, plan=plan, fold_vocabularies=vocabularies, fast=fast, encoder=None)

    def with_encoder(self, encodings: Encodings | None, device: str, progress: Progress) -> Self:
        """Add the second MLP, and validate it on the same folds."""
        if encodings is None:
            return self
        stage = EncoderStage.of(encodings, self.learner, progress)
        if self.fast:
            stage = stage.validated(self.fast, device, progress)
        return replace(self, encoder=stage)

    def fold_models(self) -> Iterator[Model]:
        assert self.fast
        for fold, run in enumerate(self.fast.runs):
            model = self.learner.model(run, self.fast.task, self.fast.calibration)
            yield self.encoder.joined_in_fold(model, fold) if self.encoder else model
