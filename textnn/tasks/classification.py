"""What the tasks with labels share: their calibration."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.base import Calibration, Saturation, Task

LOWEST_SCORE = -80  # exp of less is a denormal number, which is slow
_LOG_SHARE = 0.2
# An L2 penalty on the shift, divided by the number of rows, so that a handful of rows cannot move a
# class boundary far.
_SHIFT_COST = 2.0
# Saturation's two parameters can lower the loss by chance, by about this over the number of rows.
_SATURATION_COST = 3.0
_SATURATION_GAIN = 0.01  # the least relative gain in loss that is worth an extra step in prediction
_LEAST_SLOPE = 0.1  # above 0, so that the highest scores keep their order
# Above _MOST_LABELS labels, calibration uses only each row's top _KEPT and a sample of the rest.
_MOST_LABELS, _KEPT = 1000, 128

Loss = Callable[[Floats], tuple[float, Floats]]  # from scores to their error and its gradient


@dataclass(frozen=True)
class Classification(Task):
    def misfit(self, labels: Any) -> str | None:
        plain = isinstance(labels, list) and set(map(type, labels)) <= {str, int, float, bool}
        if not (plain and labels):
            return "the labels are no list of names or numbers"
        if not 0 <= (self.cutoff or 0) <= 1:
            return "the threshold is no probability"
        return "a label is repeated" if len(set(labels)) < len(labels) else None

    @abstractmethod
    def logits(self, probabilities: Floats, margin: float) -> Floats:
        """Undo the link, with the probabilities kept this margin away from 0 and 1."""

    def with_none(self, probabilities: Floats) -> Floats:
        """Add a column for having no label, if a text may have none."""
        return probabilities

    def calibrate(
        self,
        scores: Floats,
        targets: np.ndarray,
        weights: Floats,
        direction: Floats,
        may_saturate: bool = False,
    ) -> Calibration:
        """Find the scale, and the shift along `direction`, with the least squared error.

        When several labels all score highly, a further rise in score means less. One temperature
        cannot express that, so with `may_saturate`, scores above a fitted knee may rise slower.
        """
        from scipy.optimize import minimize  # prediction does without it

        shares = (weights / max(weights.sum(), 1e-30))[:, None]
        spread = max(float(scores.std()), 1e-6)
        columns, counts = _sampled_columns(scores, targets)
        if columns is not None:
            scores, targets = (np.take_along_axis(x, columns, 1) for x in (scores, targets))
            direction = direction[columns]
        emphasised = shares * self._emphasis(scores) if may_saturate else shares
        if (is_unknown := np.isnan(targets)).any():
            targets, emphasised = np.nan_to_num(targets), emphasised * ~is_unknown
        error_of = self._calibration_loss(targets, emphasised, counts)
        restraint = _SHIFT_COST / len(targets)

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scale, shift, *saturation = point.astype(np.float32)
            scaled = scores * (scale / spread) + shift * direction
            error, pulls, by_saturation = (
                _saturated_loss(error_of, scaled, *saturation)
                if saturation
                else (*error_of(scaled), [])
            )
            by_scale = np.vdot(pulls, scores) / spread
            along = pulls.sum(0) @ direction if columns is None else np.vdot(pulls, direction)
            by_shift = along + 2 * restraint * shift
            return error + restraint * point[1] ** 2, np.array(
                [by_scale, by_shift, *by_saturation], float
            )

        def fitted(*start: float) -> Calibration:
            bounds = [(spread / 50, None), (None, None), (None, None), (_LEAST_SLOPE, 1)]
            limits = {"ftol": 1e-6, "maxfun": 40}
            fit = minimize(loss, start, jac=True, bounds=bounds[: len(start)], options=limits)
            scale, shift, *saturation = fit.x.tolist()
            return Calibration(
                scale / spread,
                shift,
                float(fit.fun),
                Saturation(*saturation) if saturation else None,
            )

        straight = fitted(spread, 0)
        if not may_saturate:
            return straight
        knee = float(np.quantile(straight.applied(scores, direction).max(1), 0.2))
        curved = fitted(straight.scale * spread, 0, knee, 0.5)
        worthwhile = curved.loss < straight.loss * (1 - _SATURATION_GAIN) - _SATURATION_COST / len(
            targets
        )
        return curved if worthwhile else straight

    def _calibration_loss(self, targets: np.ndarray, weights: np.ndarray, counts: Floats) -> Loss:
        """Return the calibration loss: squared error plus a little log loss.

        Log loss alone would be dominated by the many tiny probabilities, but users act on the large
        ones. Squared error alone hardly penalises confident mistakes.
        """
        # Soften the targets, as in Platt scaling: a few correct rows do not justify certainty.
        targets = self._softened(targets, 2 / (len(targets) + 2), round(float(counts.sum())))
        weights = weights.astype("f4") * counts

        def error_of(scores: Floats) -> tuple[float, Floats]:
            probabilities = self._counted_link(scores, counts)
            errors = probabilities - targets
            pulls = self._through_link(2 * errors, probabilities, counts)
            pulls = (pulls + _LOG_SHARE * errors) * weights
            losses = errors * errors + _LOG_SHARE * self._log_loss(scores, probabilities, targets)
            return float((losses * weights).sum(dtype=float)), pulls

        return error_of

    def _emphasis(self, scores: Floats) -> np.ndarray | float:
        """Return how much each probability counts in the final calibration."""
        return 1.0

    def _counted_link(self, scores: Floats, counts: Floats) -> np.ndarray:
        """Return a single label's probability for each column, which represents `counts` labels."""
        return self.link(scores)

    @abstractmethod
    def _softened(self, targets: np.ndarray, doubt: float, labels: int) -> np.ndarray:
        """Apply label smoothing, with `doubt` as its strength."""

    @abstractmethod
    def _through_link(
        self, slopes: np.ndarray, probabilities: np.ndarray, counts: Floats
    ) -> np.ndarray:
        """Turn a gradient for the probabilities into one for the scores."""

    @abstractmethod
    def _log_loss(self, scores: Floats, probabilities: np.ndarray, targets: np.ndarray) -> Floats:
        """Return the log loss, by row and label."""


def _sampled_columns(scores: Floats, targets: np.ndarray) -> tuple[np.ndarray | None, Floats]:
    """Choose each row's true and top-scoring labels, and a sample that represents the others.

    Return their columns, or None for all, and how many labels each column represents.
    """
    labels = scores.shape[1]
    if labels <= _MOST_LABELS:
        return None, np.ones(labels, np.float32)
    places = np.append(np.arange(_KEPT), np.linspace(_KEPT, labels - 1, _KEPT, dtype=int))
    columns = [
        np.argpartition(np.where(wanted > 0, -np.inf, -row), _KEPT)[places]
        for row, wanted in zip(scores, targets, strict=True)
    ]
    return np.array(columns), np.repeat(np.array([1, labels / _KEPT - 1], np.float32), _KEPT)


def _saturated_loss(error_of: Loss, scores: Floats, knee: float, slope: float) -> tuple:
    """Return the error, its gradient for the scores, and that for the knee and the slope."""
    excess = np.maximum(scores - knee, 0)
    error, pulls = error_of(scores - (1 - slope) * excess)
    lost = pulls * (excess > 0) * (1 - slope)
    return error, pulls - lost, [lost.sum(), np.vdot(pulls, excess)]
