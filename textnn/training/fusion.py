"""Trains the second MLP on the encoder's average, and joins it to the fast model."""

from dataclasses import dataclass, replace

import numpy as np

from textnn.data.examples import Examples
from textnn.model.about import EncoderUse
from textnn.model.model import Model
from textnn.model.scoring import Scored
from textnn.model.second import Second
from textnn.options import TrainOptions
from textnn.progress import Progress
from textnn.tasks import Calibration
from textnn.training.defaults import second_options
from textnn.training.encodings import MAX_TOKENS, Encodings
from textnn.training.folds import Split
from textnn.training.learner import Learner
from textnn.training.routing import Routing, route
from textnn.training.run import Run
from textnn.training.validation import Checked, Validation, checked, validate
from textnn.training.word_vectors import Vectors

_FAST_SHARES = np.linspace(0, 1, 11, dtype=np.float32)


@dataclass(frozen=True)
class Fusion:
    """What held-out rows showed of the two MLPs together."""

    runs: list[Run]  # the second MLP's, one a fold
    own: Validation
    fast_share: float
    calibration: Calibration  # of the mixed scores
    routing: Routing
    errors: np.ndarray  # each scored row's squared error


class SecondStage:
    def __init__(
        self, encodings: Encodings, examples: Examples, options: TrainOptions, progress: Progress
    ) -> None:
        self.encodings, self.options, self.progress = encodings, options, progress
        self.encoder = encodings.encoder
        self.average = encodings.average(progress)
        self.learner = self._learner(examples)

    def _learner(self, examples: Examples) -> Learner:
        rows = len(examples.thinned(self.encodings.chosen))
        options = second_options(self.options, examples, rows)
        return Learner(examples, options, Vectors("", self.average, {}))

    def validated(self, split: Split, fast: Validation, device: str) -> Fusion:
        """Train on the fast model's folds, so that both score rows that neither has seen."""
        kept = np.ones(len(split.scored), bool)
        if split.share:  # a share of large data may be more than the encoder has time for
            kept = self.encodings.affordable(split.scored, MAX_TOKENS // 3, self.options.seed)
        split = split.within(self.encodings.chosen, kept)
        runs = self.learner.runs([None] * len(split.folds), device)
        own = validate(self.learner, runs, split, self.progress, may_bend=False)
        first = Scored(*(part[kept] for part in fast.scored))

        def mixed(share: float, may_bend: bool = False) -> Checked:
            scores = share * first.scores + (1 - share) * own.scored.scores
            raw = own.scored._replace(scores=scores)
            return checked(self.learner.objective, split.scored, raw, may_bend)

        share = min(_FAST_SHARES, key=lambda share: mixed(share).calibration.loss)
        fused, priors = mixed(share, may_bend=True), self.learner.objective.priors
        routing = route(split.scored, first, fast.task, fused, priors, self.options.use_encoder)
        return Fusion(runs, own, float(share), fused.calibration, routing, fused.errors)

    def finished(
        self, model: Model, examples: Examples, fusion: Fusion | None, device: str
    ) -> Model:
        """Learn from all the rows that the fast model did, and join it."""
        learner = self.learner if examples is self.learner.examples else self._learner(examples)
        if fusion and learner is self.learner:
            run = Run(fusion.runs[0].network, None, learner.frozen)
        else:
            (run,) = learner.runs([None], device)
        epochs = fusion.own.epoch if fusion else learner.settings.epochs
        learner.learn_all(run, epochs, self.progress, examples.thinned(self.encodings.chosen))
        return self.joined(model, learner, run, fusion)

    def joined(self, model: Model, learner: Learner, run: Run, fusion: Fusion | None) -> Model:
        """With no validation, the two count equally and the encoder reads every text."""
        objective, mode = learner.objective, self.options.use_encoder
        use = EncoderUse(self.encoder.name, self.encoder.revision, mode)
        own, mixed, share, margin, task = Calibration(), Calibration(), 0.5, None, model.task
        if fusion:
            own, mixed, share = fusion.own.calibration, fusion.calibration, fusion.fast_share
            margin, task = (
                fusion.routing.margin,
                fusion.routing.task.fitted(learner.examples.targets),
            )
            use = replace(use, share=fusion.routing.share, scores=fusion.routing.scores)
        mlp = objective.finished(run.weights.mlp, own)
        mlp = mlp.rescaled(mixed.scale * (1 - share), mixed.shift * objective.direction)
        second = Second(mlp, mixed.scale * share, margin, model.task, mode, mixed.bend)
        about, averages = replace(model.about, encoder=use), (*model.averages, self.average)
        return replace(model, task=task, averages=averages, second=second, about=about)
