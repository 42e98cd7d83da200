"""Precision against coverage, and thresholds that hold on new texts."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log

import numpy as np
from scipy.special import betaincinv

from textnn.model.promises import NONE, PRECISIONS, STEPS, Promises

CONFIDENCE = 0.95  # of each bound; taking the lowest threshold that passes costs a little of it


@dataclass(frozen=True)
class Coverage:
    """For each useful threshold, falling: the rows that pass it, and how many of them are right."""

    thresholds: np.ndarray
    passing: np.ndarray
    right: np.ndarray
    rows: int
    design_effect: float = 1.0  # so many rows of a user's groups tell as much as one unrelated row

    @property
    def shares(self) -> np.ndarray:
        return self.passing / self.rows

    @property
    def accuracies(self) -> np.ndarray:
        return self.right / self.passing

    @cached_property
    def bounds(self) -> np.ndarray:
        """Clopper and Pearson's lower bound of each precision."""
        right, wrong = np.array([self.right, self.passing - self.right]) / self.design_effect
        return np.nan_to_num(betaincinv(right, wrong + 1, 1 - CONFIDENCE))

    def promised(self, precision: float) -> float | None:
        """Return the lowest threshold whose bound reaches the precision."""
        (enough,) = (self.bounds >= precision).nonzero()
        return float(self.thresholds[enough[-1]]) if len(enough) else None

    def promises(self) -> Promises:
        found = map(self.promised, PRECISIONS)
        return Promises(np.array([NONE if t is None else round(t * STEPS) for t in found], "u2"))


def fewest_rows(precision: float) -> int | None:
    """Return how many answers, all of them right, it takes to promise a precision."""
    return ceil(log(1 - CONFIDENCE) / log(precision)) if 0 < precision < 1 else None
