"""A number for each text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.base import Calibration, Task
from textnn.tasks.decisions import Outputs

_SINGLE_DIGITS, _DOUBLE_DIGITS = 7, 17


@dataclass(frozen=True)
class Regression(Task):
    """The MLP predicts a standardised target.

    The link undoes that in double precision, so that a large mean or scale loses no digits.
    """

    name = "regression"
    headline = "r2"
    scores = ("r2", "mae", "rmse")
    has_labels = False

    mean: float = 0.0
    spread: float = 1.0

    @property
    def digits(self) -> int:
        """The leading digits that all targets share, plus those of the MLP's float32 output."""
        shared = int(math.log10(max(abs(self.mean) / self.spread, 1)))
        return min(_SINGLE_DIGITS + shared, _DOUBLE_DIGITS)

    def link(self, scores: Floats) -> np.ndarray:
        return self.mean + self.spread * scores.astype(float)

    def predicted(self, outputs: Outputs, classes: np.ndarray) -> np.ndarray:
        return outputs.values[:, 0]

    def written(self, answer: Any, labels: Sequence[Any]) -> Any:
        return float(f"{answer:.{self.digits}g}")

    def misfit(self, labels: Any) -> str | None:
        return None if self.spread > 0 and not labels else "the regression has labels, or no spread"

    def doubts(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.abs(values - targets)[:, 0]

    def evidence(self, scores: Floats, columns: np.ndarray) -> np.ndarray:
        return self.spread * scores[:, 0].astype(float)

    def fitted(self, targets: Any) -> Self:
        return replace(self, mean=float(targets.mean()), spread=float(targets.std()) or 1.0)

    def for_loss(self, targets: Any) -> Any:
        return ((targets - self.mean) / self.spread).astype(np.float32)

    def loss(self, keras: Any, kind: str, targets: Any, scores: Any) -> Any:
        return keras.losses.mean_squared_error(targets, scores)

    def calibrate(
        self,
        scores: Floats,
        targets: np.ndarray,
        weights: Floats,
        direction: Floats,
        may_saturate: bool = False,
    ) -> Calibration:
        squares = np.square(self.link(scores) - targets)[:, 0]
        return Calibration(loss=float(squares @ weights / max(weights.sum(), 1e-30)))

    def score(self, targets: Any, predicted: Any) -> float:
        from sklearn.metrics import r2_score  # prediction does without it

        return float(r2_score(targets, predicted)) if len(targets) > 1 else 0.0

    def merits(self, targets: Any, predicted: Any) -> np.ndarray:
        return -np.square(predicted - targets)[:, 0]
