"""The thresholds for one label's precision or recall. They hold no text."""

from dataclasses import dataclass
from math import ceil, log
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textnn.compiled import Floats

MEASURES = ("precision", "recall")
# The shares that have a threshold, in thousandths. One in between gets that of the next above.
LEVELS = np.r_[50:500:50, 500:990:10, 990:1001]
# By measure, the threshold that is safe with no evidence: it keeps no record, or it keeps them all.
UNPROMISED = np.array([2, -1], np.float32)


def level_of(share: float) -> int:
    return int(LEVELS.searchsorted(round(share * 1000, 6)))


def fewest_rows(share: float, confidence: float) -> int | None:
    """Return how many answers, all of them right, it takes to promise a share."""
    return ceil(log(1 - confidence) / log(share)) if 0 < share < 1 else None


def stricter(measure: int, one: Floats, other: Floats) -> Floats:
    """A higher threshold is safer for precision, and a lower one for recall."""
    return (np.maximum, np.minimum)[measure](one, other)


@dataclass(frozen=True)
class LabelPromises:
    """A table of thresholds by kind of record, measure, label and level, as runs of equal ones.

    The first kind is any record. Each other is that with one of the model's category gaps, whose
    threshold counts only where it is stricter.
    """

    starts: NDArray[np.uint32]  # where each run starts in the flattened table
    thresholds: Floats
    expected: NDArray[np.float16]  # the other measure, in validation
    # For each label: its held-out rows, the answers that name it, and those of them that are right.
    counts: NDArray[np.uint32]
    # For each label, a bit for each level: whether plain --precision is clearly not met for it.
    under: NDArray[np.uint8]
    confidence: float

    @classmethod
    def of(
        cls,
        thresholds: Floats,
        expected: Floats,
        counts: np.ndarray,
        under: np.ndarray,
        confidence: float,
    ) -> Self:
        table = np.stack([thresholds.ravel(), expected.astype(np.float16).ravel()])
        starts = np.flatnonzero(np.diff(table, prepend=np.nan).any(0))
        return cls(
            starts.astype(np.uint32),
            table[0, starts],
            table[1, starts].astype(np.float16),
            counts.astype(np.uint32),
            np.packbits(under, axis=1),
            confidence,
        )

    def runs(self, measure: int, column: int, kind: int = 0) -> np.ndarray:
        """Return each level's place in `thresholds` and `expected`."""
        first = ((kind * len(MEASURES) + measure) * len(self.under) + column) * len(LEVELS)
        places = np.arange(first, first + len(LEVELS), dtype=np.uint32)
        return self.starts.searchsorted(places, "right") - 1

    def for_any_record(self, column: int) -> Floats:
        """Return a label's thresholds, by measure and level."""
        return self.thresholds[[self.runs(measure, column) for measure in range(len(MEASURES))]]

    def highest(self, measure: int, column: int) -> float:
        is_promised = self.for_any_record(column)[measure] != UNPROMISED[measure]
        return float(LEVELS[is_promised].max(initial=0) / 1000)

    def labels_under(self, precision: float) -> list[int]:
        return np.flatnonzero(np.unpackbits(self.under, axis=1)[:, level_of(precision)]).tolist()
