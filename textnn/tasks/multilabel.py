"""Any number of labels a text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.classification import LOWEST_SCORE, Classification
from textnn.tasks.decisions import Decisions, Outputs, decide

_TOP_LABEL_WEIGHT = 15.0


def sigmoid(values: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(values, LOWEST_SCORE)))


@dataclass(frozen=True)
class MultiLabel(Classification):
    name = "multilabel"
    headline = "micro_f1"
    scores = ("accuracy", "micro_f1", "macro_f1", "precision_at_1", "calibration_error")
    is_multilabel = True
    smoothing = 0.03  # each label is a choice between two classes, and most rows lack it

    threshold: float = 0.5

    @property
    def cutoff(self) -> float:
        return self.threshold

    def link(self, scores: Floats) -> np.ndarray:
        return sigmoid(scores)

    def logits(self, probabilities: Floats, margin: float) -> Floats:
        return np.log((probabilities + margin) / (1 + margin - probabilities))

    def with_none(self, probabilities: Floats) -> Floats:
        return np.column_stack([probabilities, np.prod(1 - probabilities, 1)])

    def decide(self, outputs: Outputs, k: int | None = None, threshold: Any = None) -> Decisions:
        return decide(outputs, k, self.threshold if k is None and threshold is None else threshold)

    def predicted(self, outputs: Outputs, classes: np.ndarray) -> np.ndarray:
        """Return a list of labels for each text."""
        decisions = self.decide(outputs)
        lists = decisions.split(classes[decisions.columns].tolist())
        return np.fromiter(lists, object, len(lists))

    def written(self, answer: Any, labels: Sequence[Any]) -> Any:
        return [labels[at] for at in answer]

    def doubts(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        chances = np.select([targets > 0, targets == 0], [values, 1 - values], 1)  # NaN: not known
        return -np.log(chances.min(1).clip(1e-30))

    def margins(self, scores: Floats) -> np.ndarray:
        return np.abs(scores - np.log(self.threshold / (1 - self.threshold))).min(1)

    def floors(self, priors: np.ndarray, smoothing: float) -> Floats:
        return np.full(len(priors), smoothing / 2, np.float32)

    def smoothed(self, targets: Floats, floors: Floats, chances: Any) -> Floats:
        raised = floors / (chances + floors * (1 - chances))  # divides the odds by `chances`
        return targets * (1 - (floors + raised)) + raised

    def start(self, priors: np.ndarray, floors: Floats) -> Floats:
        """The log-odds of the smoothed priors."""
        floors = floors.clip(5e-6)
        shares = priors * (1 - 2 * floors) + floors
        return np.log(shares / (1 - shares)).astype(np.float32)

    def direction(self, priors: np.ndarray) -> Floats:
        return np.ones(len(priors), np.float32)

    def loss(self, keras: Any, kind: str, targets: Any, scores: Any) -> Any:
        """Summed over the labels."""
        labels, signs = scores.shape[1], 2 * targets - 1
        if kind == "log":
            return labels * keras.losses.binary_crossentropy(targets, scores, from_logits=True)
        if kind == "hinge":
            return labels * keras.losses.hinge(signs, scores)
        return keras.ops.sum(keras.ops.maximum(-signs * scores, 0.0), axis=1)

    def with_cutoff(self, values: np.ndarray, targets: np.ndarray) -> Self:
        """Take the one threshold with the best micro F1. One for each label would overfit."""
        positives = np.sort(values[targets > 0])
        candidates = np.sort(values[values >= 0.02])
        thresholds = np.arange(2, 100) / 100
        hits = len(positives) - positives.searchsorted(thresholds)
        chosen = len(candidates) - candidates.searchsorted(thresholds)
        scores = np.pad(hits / np.maximum(chosen + len(positives), 1), 3, "edge")
        smooth = np.convolve(scores, np.ones(7) / 7, "valid")
        best = np.argmax(smooth - 1e-6 * np.abs(thresholds - 0.5))
        return replace(self, threshold=float(thresholds[best]))

    def score(self, targets: Any, predicted: Any) -> float:
        return 2 * predicted.multiply(targets).nnz / max(predicted.nnz + targets.nnz, 1)

    def _emphasis(self, scores: Floats) -> np.ndarray | float:
        """Weight the top label more: users act on it, and hundreds of others could swamp it."""
        return np.where(scores == scores.max(1)[:, None], _TOP_LABEL_WEIGHT, 1)

    def _softened(self, targets: np.ndarray, doubt: float, labels: int) -> np.ndarray:
        doubt /= labels
        return targets * (1 - doubt) + doubt / 2

    def _through_link(
        self, slopes: np.ndarray, probabilities: np.ndarray, counts: Floats
    ) -> np.ndarray:
        return slopes * probabilities * (1 - probabilities)

    def _log_loss(self, scores: Floats, probabilities: np.ndarray, targets: np.ndarray) -> Floats:
        # log(1 - p) is log(p) less the score.
        return (1 - targets) * np.maximum(scores, LOWEST_SCORE) - np.log(probabilities)
