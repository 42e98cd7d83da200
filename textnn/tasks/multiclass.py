"""One label a text."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from textnn.compiled import Floats, Matrix, helper, kernel, lanes
from textnn.tasks.classification import LOWEST_SCORE, Classification
from textnn.tasks.decisions import Outputs, likeliest

_LANES = lanes.FLOAT_LANES
# Adding this to a float32 rounds it to an integer, which ends up in the low bits with the exponent
# bias of 127 added.
_ROUNDER = 1.5 * 2**23 + 127
# The first part of log(2) has few bits, so that its multiples are exact.
_LOG_2, _LOG_2_REST = 0.693359375, math.log(2) - 0.693359375
_SERIES = tuple(1 / math.factorial(power) for power in range(7, -1, -1))


@dataclass(frozen=True)
class MultiClass(Classification):
    name = "multiclass"
    headline = "accuracy"
    scores = ("accuracy", "micro_f1", "macro_f1", "calibration_error")
    smoothing = 0.1

    def link(self, scores: Floats) -> np.ndarray:
        return _softmax(np.ascontiguousarray(scores, np.float32))

    def logits(self, probabilities: Floats, margin: float) -> Floats:
        return np.log(probabilities + margin)

    def predicted(self, outputs: Outputs, classes: np.ndarray) -> np.ndarray:
        return classes[likeliest(outputs.values)[0]]

    def doubts(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -np.log(np.where(targets > 0, values, 1).min(1).clip(1e-30))

    def calibrating(self, targets: np.ndarray) -> np.ndarray:
        return targets.sum(1) > 0

    def evidence(self, scores: Floats, columns: np.ndarray) -> np.ndarray:
        rows, others = np.arange(len(scores)), scores.copy()
        others[rows, columns] = -np.inf
        # The best other label's score and its probability among the others give their log-sum-exp.
        rival = rows, others.argmax(1)
        return scores[rows, columns] - scores[rival] + np.log(self.link(others)[rival])

    def margins(self, scores: Floats) -> np.ndarray:
        return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]

    def floors(self, priors: np.ndarray, smoothing: float) -> Floats:
        """Cap smoothing at each class's prior, or it would outweigh a rare class's own rows."""
        return np.minimum(priors.clip(1e-9), smoothing / len(priors)).astype(np.float32)

    def smoothed(self, targets: Floats, floors: Floats, chances: Any) -> Floats:
        floors = floors / chances
        return targets * (1 - float(floors.sum())) + floors

    def start(self, priors: np.ndarray, floors: Floats) -> Floats:
        """Start at the log priors. Otherwise every common term must learn that a class is rare."""
        smoothed = priors.clip(1e-9) * (1 - floors.sum()) + floors
        return self.direction(smoothed)

    def direction(self, priors: np.ndarray) -> Floats:
        """Return the log of each class's prior, relative to a uniform one."""
        return np.log(priors.clip(1e-9) * len(priors)).astype(np.float32)

    def loss(self, keras: Any, kind: str, targets: Any, scores: Any) -> Any:
        if kind == "log":
            return keras.losses.categorical_crossentropy(targets, scores, from_logits=True)
        if kind == "hinge":
            return keras.losses.categorical_hinge(targets, scores)
        return keras.ops.max(scores, axis=1) - keras.ops.sum(targets * scores, axis=1)

    def score(self, targets: Any, predicted: Any) -> float:
        """An unanswered row is a wrong answer."""
        return predicted.multiply(targets).nnz / max(targets.nnz, 1)

    def _counted_link(self, scores: Floats, counts: Floats) -> np.ndarray:
        return self.link(scores + np.log(counts)) / counts

    def _softened(self, targets: np.ndarray, doubt: float, labels: int) -> np.ndarray:
        return targets * (1 - doubt) + doubt / labels

    def _through_link(
        self, slopes: np.ndarray, probabilities: np.ndarray, counts: Floats
    ) -> np.ndarray:
        pulls = slopes * probabilities
        return pulls - probabilities * (pulls * counts).sum(1, keepdims=True)

    def _log_loss(self, scores: Floats, probabilities: np.ndarray, targets: np.ndarray) -> Floats:
        return -targets * np.log(probabilities)


@helper
def _exp(values: Any) -> Any:
    """A SIMD exp for LOWEST_SCORE to 0: a power of two, times a Taylor series of the remainder."""
    rounded = lanes.multiply_add(values, 1 / math.log(2), _ROUNDER)
    twos = lanes.multiply_add(rounded, 1, -_ROUNDER)
    left = lanes.multiply_add(twos, -_LOG_2_REST, lanes.multiply_add(twos, -_LOG_2, values))
    series = lanes.spread(np.float32(0), _LANES)
    for coefficient in _SERIES:
        series = lanes.multiply_add(series, left, coefficient)
    return series * lanes.viewed(lanes.viewed(rounded, np.int32) << 23, np.float32)


@kernel
def _softmax(scores: Matrix) -> Floats:
    """Each stage covers all rows, since one row's stages depend on each other and would stall."""
    rows, labels = scores.shape
    zeros, lowest = lanes.spread(np.float32(0), _LANES), lanes.spread(np.float32(-np.inf), _LANES)
    room = np.empty(scores.size + _LANES, np.float32)  # each row's last store runs into the next
    for row in range(rows):
        end, tops = (row + 1) * labels, lowest
        for at in range(row * labels, end, _LANES):
            tops = lanes.at_least(tops, lanes.load_first(scores, at, lowest, end - at))
        top = lanes.largest(tops)
        for at in range(row * labels, end, _LANES):
            below = lanes.load_first(scores, at, lowest, end - at) - top
            lanes.store(room, at, lanes.at_least(below, LOWEST_SCORE))
    for at in range(0, scores.size, _LANES):
        lanes.store(room, at, _exp(lanes.load(room, at, _LANES)))
    shares = np.empty(len(room), np.float32)
    for row in range(rows):
        end, sums = (row + 1) * labels, zeros
        for at in range(row * labels, end, _LANES):
            sums = sums + lanes.load_first(room, at, zeros, end - at)
        scale = np.float32(1) / lanes.total(sums)
        for at in range(row * labels, end, _LANES):
            lanes.store(shares, at, lanes.load(room, at, _LANES) * scale)
    return shares[: scores.size].reshape(rows, labels)
