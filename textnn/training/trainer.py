"""From examples to a model: validate, calibrate, then learn from every row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from textnn import __version__
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.evaluation.scores import HEADLINES, Judged
from textnn.model.decisions import Outputs
from textnn.model.mlp import link
from textnn.model.model import Model
from textnn.options import TrainOptions
from textnn.progress import SILENT, Progress, counted
from textnn.threads import in_background, one_blas_thread
from textnn.training.calibration import Calibration, best_threshold, calibrate
from textnn.training.defaults import is_large, settle
from textnn.training.folds import held_out
from textnn.training.run import Run
from textnn.training.vocabulary import Learned, freeze, learn_vocabulary
from textnn.vectors.formats import WordVectors

if TYPE_CHECKING:
    from textnn.training.network import Network

MAX_FINGERPRINTS = 1_000_000
_PRIOR_PUSH = 0.25  # regularised models favour common classes; this much of a handicap offsets it
_LOSS_NOISE = 0.02
_CLOSING_SPAN = (0.75, 1.0)


@dataclass
class Validation:
    """What held-out rows showed. The defaults stand where there were none."""

    epoch: int  # the best one
    calibration: Calibration = field(default_factory=Calibration)
    threshold: float = 0.5
    judged: Judged | None = None
    history: list[dict[str, float]] = field(default_factory=list)


def train(
    examples: Examples,
    options: TrainOptions,
    vectors: WordVectors | None = None,
    valid: Examples | None = None,
    progress: Progress = SILENT,
) -> Model:
    """Train a model. Rows in `valid` are never trained on; without them, some are held out."""
    trainer = Trainer(examples, options, vectors, progress)
    with one_blas_thread():
        return trainer.train(valid)


class Trainer:
    """Trains models on any part of one set of examples, with one compiled network."""

    def __init__(
        self,
        examples: Examples,
        options: TrainOptions,
        vectors: WordVectors | None = None,
        progress: Progress = SILENT,
    ) -> None:
        self.examples, self.progress = examples, progress
        self.settings = settle(options, examples, vectors is not None)
        self.task = examples.task
        weighted = self.settings.vector_mean == "weighted"
        self.vectors = freeze(vectors, examples.texts, weighted) if vectors else None
        self._vector_facts = vectors.made if vectors else None
        totals = examples.targets.T @ examples.weights.astype(float)
        self.priors = (totals / examples.weights.sum(dtype=float)).astype(np.float32)
        self._spread = float(examples.targets.std(dtype=float)) if self.task == "regression" else 1
        self._class_weights = None
        if self.settings.class_weight == "balanced":
            self._class_weights = 1 / np.maximum(self.priors, 1e-9)

    @cached_property
    def network(self) -> "Network":
        from textnn.training import backend
        from textnn.training.network import Network

        self.device = backend.choose_device(self.settings.device, self.progress.say)
        self.progress.say(f"Training on the {self.device.upper()} with Keras ({backend.NAME})")
        inputs = self.settings.width if self.settings.features else 0
        inputs += len(self.vectors.centre) if self.vectors else 0
        shift = self._offsets() if self.task == "multilabel" else _PRIOR_PUSH * self._log_priors()
        return Network(self.settings, inputs, shift, self.device)

    def train(self, valid: Examples | None) -> Model:
        examples, settings = self.examples, self.settings
        held = np.zeros(len(examples), bool)
        if valid is None:
            held = held_out(examples, settings.holdout, settings.seed)
        rest = examples[~held] if held.any() else examples
        afresh = held.any() and not is_large(examples)
        # Counting terms releases the GIL, so it overlaps the slow import of Keras.
        first = in_background(lambda: self.vocabulary(rest if afresh else examples, rest))
        second = in_background(lambda: self.vocabulary(examples)) if afresh else first
        run = Run(self.network, first.result(), self.vectors)
        valid = examples[held] if held.any() else valid
        if valid is None:
            cause = (
                "Too few different texts to hold some out"
                if settings.holdout
                else "No rows held out"
            )
            self.progress.say(f"{cause}: no validation score, and no calibration")
        validation = self.fit(run, rest, valid)
        if afresh or validation.epoch < len(validation.history):
            del run  # frees its table
            run = Run(self.network, second.result(), self.vectors)
            self.fit(run, examples, stop=validation.epoch)
        elif held.any():
            # Others mixed in keep the held-out rows from counting for more than the rest.
            others = np.random.default_rng(settings.seed).random(len(held)) < 2 * held.mean()
            run.epoch(self._for_loss(examples[held | others]), _CLOSING_SPAN, lambda _: None)
        return self.model(run, validation)

    def vocabulary(self, examples: Examples, labelled: Examples | None = None) -> Learned | None:
        if not self.settings.features:
            return None
        return learn_vocabulary(examples, labelled or examples, self.settings)

    def validate(self, rest: Examples, held: Examples) -> tuple[Run, Validation]:
        """Train on some rows, and score others."""
        run = Run(self.network, self.vocabulary(rest), self.vectors)
        return run, self.fit(run, rest, held)

    def fit(
        self, run: Run, examples: Examples, valid: Examples | None = None, stop: int | None = None
    ) -> Validation:
        """Train until `stop`, or until the validation loss has been worse for too long."""
        epochs, rows = self.settings.epochs, self._for_loss(examples)
        best, history, lowest = Validation(stop or epochs), [], np.inf
        title = "training" if valid else "training on all rows"
        with self.progress.bar(title, best.epoch * len(rows), " rows") as advance:
            for epoch in range(1, best.epoch + 1):
                loss = run.epoch(rows, ((epoch - 1) / epochs, epoch / epochs), advance)
                history.append({"epoch": epoch, "loss": loss})
                if valid is None:
                    continue
                now, score = self._check(run, valid, epoch)
                history[-1] |= {"valid_loss": now.calibration.loss, "valid_score": score}
                lowest = min(lowest, now.calibration.loss)
                # A later epoch, at a lower rate, wins unless it is clearly worse.
                noise = lowest * _LOSS_NOISE + (self.task != "regression") / len(valid)
                if not self.settings.early_stopping or now.calibration.loss <= lowest + noise:
                    best = now
                elif epoch - best.epoch >= self.settings.patience:
                    break
        return replace(best, history=history)

    def model(self, run: Run, validation: Validation) -> Model:
        scale, shift, _ = validation.calibration
        mlp = self.network.export().rescaled(self._spread, self._offsets())
        if not all(np.isfinite(part).all() for part in (*mlp.arrays.values(), run.table.values)):
            raise TextnnError("training diverged, so there is no model. Lower --learning-rate")
        vocabulary, table = run.learned.folded(run.table) if run.learned else (None, None)
        judged, examples = validation.judged, self.examples
        about: dict[str, Any] = {
            "textnn": __version__,
            "rows": len(examples),
            "text_columns": list(examples.text_columns),
            "options": self.settings.options() | {"device": self.device},
            "vectors": self._vector_facts,
            "epochs": validation.epoch,
            "temperature": 1 / scale,
            "validation": judged and {"rows": len(judged.best), **judged.summary()},
            "history": validation.history,
        }
        remembered = len(examples) <= MAX_FINGERPRINTS
        return Model(
            task=self.task,
            labels=examples.labels,
            vocabulary=vocabulary,
            table=table,
            vectors=self.vectors,
            mlp=mlp.rescaled(scale, shift),
            priors=self.priors,
            threshold=validation.threshold if self.task == "multilabel" else None,
            fingerprints=np.unique(examples.fingerprints) if remembered else None,
            about=about,
        )

    def _offsets(self) -> Floats:
        """What the final model adds to the MLP's scores, which thus start at the priors."""
        if self.task == "multilabel":
            smoothing = max(self.settings.label_smoothing, 1e-5)
            priors = self.priors * np.float32(1 - smoothing) + np.float32(smoothing / 2)
            return np.log(priors / (1 - priors))
        return self.priors * (self.task == "regression")

    def _log_priors(self) -> Floats:
        """How much commoner than average each class is, where that should count."""
        if self.task != "multiclass" or self._class_weights is not None:
            return np.zeros_like(self.priors)
        return np.log(self.priors.clip(1e-9) * len(self.priors))

    def _for_loss(self, examples: Examples) -> Examples:
        """Apply class weights, give the weights a mean of 1, and standardise numbers."""
        weights, targets = examples.weights, examples.targets
        if self._class_weights is not None:
            counts = np.diff(targets.indptr)
            per_row = (targets @ self._class_weights) / np.maximum(counts, 1)
            weights = weights * np.where(counts, per_row, 1).astype(np.float32)
        if self.task == "regression":
            targets = (targets - self.priors) / np.float32(self._spread)
        return replace(examples, weights=weights / max(weights.mean(), 1e-30), targets=targets)

    def _check(self, run: Run, valid: Examples, epoch: int) -> tuple[Validation, float]:
        scores = run.scores(valid) * np.float32(self._spread) + self._offsets()
        targets = valid.dense_targets()[:, : len(self.priors)]
        # A row whose label was never trained on is an error, but says nothing about the scale.
        weights = valid.weights * (targets.any(1) | (self.task != "multiclass"))
        direction = np.ones_like(self.priors) if self.task == "multilabel" else self._log_priors()
        calibration = calibrate(self.task, scores, targets, weights, direction)
        values = link(self.task, scores * np.float32(calibration.scale) + calibration.shift)
        threshold = best_threshold(values, targets) if self.task == "multilabel" else None
        empty = valid.fingerprints == 0
        judged = Judged.of(valid, [Outputs(values, empty, ~empty)], threshold)
        validation = Validation(epoch, calibration, threshold or 0.5, judged)
        return validation, judged.headline()


def summary(model: Model) -> str:
    """Describe the validation result in a line."""
    if not (scores := model.about["validation"]):
        return "No validation score"
    name = HEADLINES[model.task]
    return f"Validation {name} {scores[name]:.4f} on {counted(scores['rows'], 'row')}"
