"""What a model keeps of its validation, to set unlabelled texts against. It holds no text."""

from dataclasses import dataclass, fields
from math import ceil
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textnn.model.file import Contents, prefixed

Halves = NDArray[np.float16]  # exact enough, and a shrunk model has little room


@dataclass(frozen=True)
class Reference:
    rows: int  # held out
    weights: list[list[float]]  # of the recalibration, for each target
    least_lead: float  # that a familiar text has
    most_unknown: float  # the share of its words that may be unknown
    repeats_gain: float  # how much of the familiar rates is owed to texts that repeat
    training: Halves  # each label's share of the training rows
    usual: Halves  # each label's mean score
    # Three rows, by label and last for having none: the shares at which the recalibrated
    # probabilities hold, the held-out rows, and the share of those that are familiar.
    by_label: Halves
    # For each whole percent of precision, the share of new texts that got an answer:
    answered: Halves

    def answered_at(self, precision: float) -> float:
        return float(self.answered[ceil(round(precision * 100, 6))])

    def state(self) -> Contents:
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        facts = {name: x for name, x in vars(self).items() if name not in arrays}
        return Contents({"reference": facts}, prefixed("reference.", arrays))

    @classmethod
    def restored(cls, contents: Contents) -> Self | None:
        if "reference" not in contents.facts:
            return None
        parts = contents.facts["reference"] | contents.under("reference.")
        return cls(**{one.name: parts[one.name] for one in fields(cls)})
