"""A candidate configuration for training, with its validation results so far."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from textnn.model.model import Model
from textnn.support.progress import Progress
from textnn.support.threads import cores, in_order
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.encoder_stage.fusion import EncoderStage
from textnn.training.learner import Learner
from textnn.training.plan import Ending, Plan
from textnn.training.validation import Validation, cross_validate
from textnn.training.vocabulary import SpelledVocabulary


@dataclass(frozen=True)
class Candidate:
    """Each training stage takes a candidate, and returns it with more results, or a better one."""

    learner: Learner
    plan: Plan
    fold_vocabularies: list[SpelledVocabulary | None]
    final_vocabulary: SpelledVocabulary | None
    fast: Validation | None = None  # of the model without its encoder
    encoder: EncoderStage | None = None

    @classmethod
    def planned(cls, learner: Learner, plan: Plan) -> Self:
        """Build each fold's vocabulary, and the final model's if it is to be trained afresh."""
        examples, folds = learner.examples, plan.split.folds if plan.split else []
        sources = [
            (examples if plan.ending is Ending.CLOSE else fold.training, fold.training)
            for fold in folds
        ]
        sources += [(examples, examples)] * (plan.ending is Ending.RETRAIN)
        found = list(in_order(lambda rows: learner.vocabulary(*rows), sources, cores()))
        return cls(learner, plan, found[: len(folds)], found[-1])

    @property
    def validation(self) -> Validation | None:
        """The validation of the whole model, including any encoder."""
        return self.encoder.fusion.validation if self.encoder and self.encoder.fusion else self.fast

    def validated(self, device: str, progress: Progress, may_be_last: bool = False) -> Self:
        """Train and validate the folds.

        With `may_be_last`, the final model trains at the same time, on cores that the folds leave
        idle. That work is wasted if a later stage prefers another candidate.
        """
        learner, split = self.learner, self.plan.split
        if not split:
            return self
        runs, beside = [learner.run(terms, device) for terms in self.fold_vocabularies], []
        if may_be_last and self.plan.ending is Ending.RETRAIN and not self.plan.is_for_trial:
            beside = [(learner.run(self.final_vocabulary, device), learner.examples)]
        return replace(self, fast=cross_validate(learner, runs, split, progress, beside=beside))

    def after_trials(self) -> Self:
        """Drop the split if it was made only to test word vectors or columns."""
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
