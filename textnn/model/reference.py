"""The validation statistics that `survey` compares unlabelled texts with. They hold no text."""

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
    least_lead: float  # the least lead of a familiar text: see `surveying.familiarity.leads`
    most_unknown: float  # the largest share of unknown words in a familiar text
    repeats_gain: float  # the part of the familiar rates that is due to repeated texts
    training: Halves  # each label's share of the training rows
    usual: Halves  # each label's mean score
    # A column for each label, and a last one for "no label". The three rows are the priors of the
    # recalibrated probabilities, the number of held-out rows, and the share of those that are
    # familiar.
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
