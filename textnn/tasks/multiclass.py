"""One label a text."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.classification import LOWEST_SCORE, Classification

_PRIOR_PUSH = 0.25  # regularised models favour common classes; this much of a handicap offsets it


@dataclass(frozen=True)
class MultiClass(Classification):
    name = "multiclass"
    headline = "accuracy"
    scores = ("accuracy", "micro_f1", "macro_f1", "calibration_error")

    def link(self, scores: Floats) -> np.ndarray:
        # argmax is several times faster than max along short rows.
        shares = scores - np.take_along_axis(scores, scores.argmax(1)[:, None], 1)
        np.exp(np.maximum(shares, LOWEST_SCORE, out=shares), out=shares)
        shares /= np.einsum("ij->i", shares)[:, None]
        return shares

    def evidence(self, scores: Floats, column: int) -> np.ndarray:
        others = np.delete(scores, column, axis=1)
        top = others.max(1)
        return scores[:, column] - top - np.log(np.exp(others - top[:, None]).sum(1))

    def margins(self, scores: Floats) -> np.ndarray:
        return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]

    def floors(self, priors: np.ndarray, smoothing: float) -> Floats:
        """No more than a class's own share, which would be dwarfed."""
        return np.minimum(priors.clip(1e-9), smoothing / len(priors)).astype(np.float32)

    def start(self, priors: np.ndarray, floors: Floats) -> Floats:
        """Else the table must learn that a class is rare, from every term of every other row."""
        smoothed = priors.clip(1e-9) * (1 - floors.sum()) + floors
        return self.direction(smoothed) - self.handicap(priors)

    def handicap(self, priors: np.ndarray) -> Floats:
        return _PRIOR_PUSH * self.direction(priors)

    def direction(self, priors: np.ndarray) -> Floats:
        """How much commoner than average each class is."""
        return np.log(priors.clip(1e-9) * len(priors)).astype(np.float32)

    def loss(self, keras: Any, kind: str, floors: Floats, targets: Any, scores: Any) -> Any:
        if kind == "log":
            smoothed = targets * (1 - float(floors.sum())) + floors
            return keras.losses.categorical_crossentropy(smoothed, scores, from_logits=True)
        if kind == "hinge":
            return keras.losses.categorical_hinge(targets, scores)
        return keras.ops.max(scores, axis=1) - keras.ops.sum(targets * scores, axis=1)

    def score(self, targets: Any, predicted: Any) -> float:
        """An unanswered row is a wrong answer."""
        return predicted.multiply(targets).nnz / max(targets.nnz, 1)

    def _softened(self, targets: np.ndarray, doubt: float) -> np.ndarray:
        return targets * (1 - doubt) + doubt / targets.shape[1]

    def _through_link(self, slopes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        pulls = slopes * probabilities
        return pulls - probabilities * pulls.sum(1, keepdims=True)

    def _log_loss(self, scores: Floats, probabilities: np.ndarray, targets: np.ndarray) -> Floats:
        return -targets * np.log(probabilities)
