"""What the tasks with labels share: their calibration."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.base import Bend, Calibration, Task

LOWEST_SCORE = -80  # exp of less is a denormal number, which is slow
_LOG_SHARE = 0.2
_SHIFT_COST = 2.0  # in rows: a handful of them cannot move a class boundary far
_BEND_COST = 3.0  # in rows: what two more numbers can gain by chance
_BEND_GAIN = 0.01  # of the loss: less is not worth a step at prediction
_LEAST_SLOPE = 0.1  # keeps the surest answers in order

Misfit = Callable[[Floats], tuple[float, Floats]]  # from scores to their error and its gradient


@dataclass(frozen=True)
class Classification(Task):
    def calibrate(
        self,
        scores: Floats,
        targets: np.ndarray,
        weights: Floats,
        direction: Floats,
        may_bend: bool = False,
    ) -> Calibration:
        """Find the scale, and the shift along `direction`, with the least squared error.

        Where several labels have evidence, more of it says less and less. No temperature can show
        that, so scores past a knee may get a gentler slope.
        """
        from scipy.optimize import minimize  # prediction does without it

        shares = (weights / max(weights.sum(), 1e-30))[:, None]
        misfit = self._misfit(targets, shares * self._stress(scores) if may_bend else shares)
        spread = max(float(scores.std()), 1e-6)
        restraint = _SHIFT_COST / len(targets)

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scale, shift, *bend = point.astype(np.float32)
            scaled = scores * (scale / spread) + shift * direction
            error, pulls, by_bend = (
                _bent_misfit(misfit, scaled, *bend) if bend else (*misfit(scaled), [])
            )
            by_scale = np.vdot(pulls, scores) / spread
            by_shift = pulls.sum(0) @ direction + 2 * restraint * shift
            return error + restraint * point[1] ** 2, np.array(
                [by_scale, by_shift, *by_bend], float
            )

        def fitted(*start: float) -> Calibration:
            bounds = [(spread / 50, None), (None, None), (None, None), (_LEAST_SLOPE, 1)]
            limits = {"ftol": 1e-6, "maxfun": 40}
            fit = minimize(loss, start, jac=True, bounds=bounds[: len(start)], options=limits)
            scale, shift, *bend = fit.x.tolist()
            return Calibration(scale / spread, shift, float(fit.fun), Bend(*bend) if bend else None)

        straight = fitted(spread, 0)
        if not may_bend:
            return straight
        knee = float(np.quantile(straight.applied(scores, direction).max(1), 0.2))
        curved = fitted(straight.scale * spread, 0, knee, 0.5)
        worthwhile = curved.loss < straight.loss * (1 - _BEND_GAIN) - _BEND_COST / len(targets)
        return curved if worthwhile else straight

    def _misfit(self, targets: np.ndarray, weights: np.ndarray) -> Misfit:
        """Log loss alone would let the many tiny probabilities decide, and users act on the large
        ones. A little of it is kept, since squared error hardly minds false certainty."""
        # As in Platt's method: a few rows, all right, do not justify certainty.
        targets, weights = self._softened(targets, 2 / (len(targets) + 2)), weights.astype("f4")

        def misfit(scores: Floats) -> tuple[float, Floats]:
            probabilities = self.link(scores)
            errors = probabilities - targets
            pulls = (self._through_link(2 * errors, probabilities) + _LOG_SHARE * errors) * weights
            losses = errors * errors + _LOG_SHARE * self._log_loss(scores, probabilities, targets)
            return float((losses * weights).sum(dtype=float)), pulls

        return misfit

    def _stress(self, scores: Floats) -> np.ndarray | float:
        """Return how much each probability counts in the final calibration."""
        return 1.0

    @abstractmethod
    def _softened(self, targets: np.ndarray, doubt: float) -> np.ndarray:
        """Spread this much of each row's certainty evenly."""

    @abstractmethod
    def _through_link(self, slopes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Turn a gradient for the probabilities into one for the scores."""

    @abstractmethod
    def _log_loss(self, scores: Floats, probabilities: np.ndarray, targets: np.ndarray) -> Floats:
        """Return the log loss, by row and label."""


def _bent_misfit(misfit: Misfit, scores: Floats, knee: float, slope: float) -> tuple:
    """Return the error, its gradient for the scores, and that for the knee and the slope."""
    excess = np.maximum(scores - knee, 0)
    error, pulls = misfit(scores - (1 - slope) * excess)
    lost = pulls * (excess > 0) * (1 - slope)
    return error, pulls - lost, [lost.sum(), np.vdot(pulls, excess)]
