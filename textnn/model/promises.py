"""For each precision, the threshold that can be promised to reach it on new texts."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PRECISIONS = np.arange(1001) / 1000
STEPS = 10_000  # thresholds have four decimals
NONE = STEPS + 1


class Promises(NamedTuple):
    steps: NDArray[np.uint16]  # a threshold in STEPS for each of PRECISIONS, or NONE

    def threshold(self, precision: float) -> float | None:
        steps = int(self.steps[ceil(round(precision * (len(PRECISIONS) - 1), 6))])
        return None if steps == NONE else steps / STEPS

    @property
    def highest(self) -> float:
        return float(PRECISIONS[self.steps != NONE].max(initial=0))
