"""What the tasks with labels share: their calibration."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.base import Calibration, Task

LOWEST_SCORE = -80  # exp of less is a denormal number, which is slow
_LOG_SHARE = 0.2
_SHIFT_COST = 2.0  # in rows: a handful of them cannot move a class boundary far


@dataclass(frozen=True)
class Classification(Task):
    def calibrate(
        self, scores: Floats, targets: np.ndarray, weights: Floats, direction: Floats
    ) -> Calibration:
        """Find the scale, and the shift along `direction`, with the least squared error.

        Log loss alone would let the many tiny probabilities decide, and users act on the large
        ones. A little of it is kept, since squared error hardly minds false certainty.
        """
        from scipy.optimize import minimize  # prediction does without it

        weights = (weights / max(weights.sum(), 1e-30))[:, None]
        # As in Platt's method: a few rows, all right, do not justify certainty.
        targets = self._softened(targets, 2 / (len(targets) + 2))
        spread = max(float(scores.std()), 1e-6)
        restraint = _SHIFT_COST / len(targets)

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scale, shift = point.astype(np.float32)
            scaled = scores * (scale / spread) + shift * direction
            probabilities = self.link(scaled)
            errors = probabilities - targets
            pulls = (self._through_link(2 * errors, probabilities) + _LOG_SHARE * errors) * weights
            losses = errors * errors + _LOG_SHARE * self._log_loss(scaled, probabilities, targets)
            by_scale = np.vdot(pulls, scores) / spread
            by_shift = pulls.sum(0) @ direction + 2 * restraint * shift
            error = (losses * weights).sum(dtype=float) + restraint * point[1] ** 2
            return float(error), np.array([by_scale, by_shift], float)

        bounds = [(spread / 50, None), (None, None)]
        fit = minimize(loss, [spread, 0], jac=True, bounds=bounds, options={"ftol": 1e-6})
        return Calibration(float(fit.x[0] / spread), float(fit.x[1]), float(fit.fun))

    @abstractmethod
    def _softened(self, targets: np.ndarray, doubt: float) -> np.ndarray:
        """Spread this much of each row's certainty evenly."""

    @abstractmethod
    def _through_link(self, slopes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Turn a gradient for the probabilities into one for the scores."""

    @abstractmethod
    def _log_loss(self, scores: Floats, probabilities: np.ndarray, targets: np.ndarray) -> Floats:
        """Return the log loss, by row and label."""
