"""Fits scores to held-out rows: a temperature, a shift, and for multi-label tasks a threshold."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from textnn.compiled import Floats
from textnn.model.mlp import link

_LOG_SHARE = 0.2
_SHIFT_COST = 2.0  # in rows: a handful of them cannot move a class boundary far


class Calibration(NamedTuple):
    """Scores times `scale`, plus `shift`, give honest probabilities."""

    scale: float = 1.0
    shift: Floats | float = 0.0
    loss: float = np.inf


def calibrate(
    task: str, scores: Floats, targets: Floats, weights: Floats, direction: Floats
) -> Calibration:
    """Find the scale, and the shift along `direction`, with the least squared error.

    Log loss alone would let the many tiny probabilities decide, and users act on the large ones.
    A little of it is kept, since squared error hardly minds false certainty.
    """
    weights = (weights / max(weights.sum(), 1e-30))[:, None]
    if task == "regression":
        return Calibration(loss=float((weights * np.square(scores - targets)).sum()))
    # As in Platt's method: a few rows, all right, do not justify certainty.
    doubt = 2 / (len(targets) + 2) / (targets.shape[1] if task == "multilabel" else 1)
    targets = targets * (1 - doubt) + doubt / (2 if task == "multilabel" else targets.shape[1])
    spread = max(float(scores.std()), 1e-6)
    restraint = _SHIFT_COST / len(targets)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scale, shift = point.astype(np.float32)
        scaled = scores * (scale / spread) + shift * direction
        probabilities = link(task, scaled)
        errors = probabilities - targets
        pulls = 2 * errors * weights * probabilities
        pulls -= probabilities * (pulls if task == "multilabel" else pulls.sum(1, keepdims=True))
        pulls += _LOG_SHARE * errors * weights
        losses = errors * errors - _LOG_SHARE * targets * np.log(probabilities)
        if task == "multilabel":  # log(1 - p) is log(p) less the score
            losses += _LOG_SHARE * (1 - targets) * (np.maximum(scaled, -80) - np.log(probabilities))
        slopes = np.vdot(pulls, scores) / spread, pulls.sum(0) @ direction + 2 * restraint * shift
        error = (losses * weights).sum(dtype=float) + restraint * point[1] ** 2
        return float(error), np.array(slopes, float)

    bounds = [(spread / 50, None), (None, None)]
    fit = minimize(loss, [spread, 0], jac=True, bounds=bounds, options={"ftol": 1e-6})
    return Calibration(float(fit.x[0] / spread), float(fit.x[1]) * direction, float(fit.fun))


def best_threshold(probabilities: Floats, targets: Floats) -> float:
    """Return the one threshold with the best micro F1. One for each label would overfit."""
    positives = np.sort(probabilities[targets > 0])
    candidates = np.sort(probabilities[probabilities >= 0.02])
    thresholds = np.arange(2, 100) / 100
    hits = len(positives) - positives.searchsorted(thresholds)
    chosen = len(candidates) - candidates.searchsorted(thresholds)
    scores = np.pad(hits / np.maximum(chosen + len(positives), 1), 3, "edge")
    smooth = np.convolve(scores, np.ones(7) / 7, "valid")
    return float(thresholds[np.argmax(smooth - 1e-6 * np.abs(thresholds - 0.5))])
