"""Precision against coverage, and thresholds that hold on new texts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from textnn.model.promises import NONE, PRECISIONS, STEPS, Steps

CONFIDENCE = 0.95  # of each bound; picking the lowest threshold that passes loses a little
# For answers from validation models, since the final model may differ from them by chance.
STRICT_CONFIDENCE = 0.98


@dataclass(frozen=True)
class Coverage:
    """For each threshold, highest first: how many labels pass it, and how many are right."""

    thresholds: np.ndarray
    passing: np.ndarray
    right: np.ndarray
    shares: np.ndarray  # the share of the rows that get a label
    design_effect: float = 1.0  # this many grouped rows count as one independent row
    confidence: float = CONFIDENCE

    @property
    def accuracies(self) -> np.ndarray:
        return self.right / self.passing

    @cached_property
    def bounds(self) -> np.ndarray:
        right, wrong = np.array([self.right, self.passing - self.right]) / self.design_effect
        return lower_bound(right, wrong, self.confidence)

    def promised(self, precision: float) -> float | None:
        """Return the lowest threshold whose bound reaches the precision."""
        (enough,) = (self.bounds >= precision).nonzero()
        return float(self.thresholds[enough[-1]]) if len(enough) else None

    def steps(self) -> Steps:
        """Return the threshold for every precision, as a model stores them."""
        found = map(self.promised, PRECISIONS)
        return np.array([NONE if t is None else round(t * STEPS) for t in found], np.uint16)

    def speaks_against(self, steps: Steps) -> np.ndarray:
        """Mark the precisions whose thresholds give over half the allowed errors here."""
        passed = np.searchsorted(-self.thresholds, -(steps / STEPS), "right")
        return np.append(1.0, self.accuracies)[passed] < (1 + PRECISIONS) / 2

    def reach(self, precision: float) -> float:
        """Return the best coverage at this precision on these rows, with no safety margin."""
        return float(self.shares[self.accuracies >= precision].max(initial=0))


def lower_bound(right: np.ndarray, wrong: np.ndarray, confidence: float) -> np.ndarray:
    """Clopper and Pearson's lower bound of a share."""
    return np.nan_to_num(betaincinv(right, wrong + 1, 1 - confidence))


def design_effect(units: np.ndarray, outcomes: np.ndarray) -> float:
    """Kish's design effect: the mean outcome's variance with groups, over that without them."""
    if not len(units):
        return 1.0
    most, gaps = len(units) / len(np.unique(units)), outcomes - outcomes.mean(dtype=float)
    if not gaps.any():
        return most
    return float(np.clip(np.square(np.bincount(units, gaps)).sum() / (gaps @ gaps), 1, most))
