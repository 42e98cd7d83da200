"""For each precision, the thresholds that can be promised to reach it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np
from numpy.typing import NDArray

from textnn.averages.base import Arrays
from textnn.compiled import Keys

PRECISIONS = np.arange(1001) / 1000
STEPS = 10_000  # thresholds have four decimals
NONE = STEPS + 1
Steps = NDArray[np.uint16]  # a threshold in STEPS for each of PRECISIONS, or NONE

# A model is surer of the texts that it has learned from, so each kind has its own thresholds.
NEW, REPEATED, CORPUS = "new", "repeated", "corpus"
KINDS = {NEW: "new texts", REPEATED: "copies of training texts", CORPUS: "the texts of its corpus"}


@dataclass(frozen=True)
class Promises:
    steps: Mapping[str, Steps]  # by kind of text; one that is missing goes as NEW
    top_label_only: bool = False  # as releases up to 0.3.0 measured them

    def threshold(self, precision: float, kind: str = NEW) -> float | None:
        steps = int(self.steps[kind][ceil(round(precision * (len(PRECISIONS) - 1), 6))])
        return None if steps == NONE else steps / STEPS

    def unanswered(self, precision: float) -> list[str]:
        """List the kinds of text for which this precision cannot be promised."""
        return [kind for kind in self.steps if self.threshold(precision, kind) is None]

    def caveats(self, precision: float) -> list[str]:
        return [
            f"This model cannot promise {precision * 100:g}% precision for {KINDS[kind]}, "
            "so those get no answer"
            for kind in self.unanswered(precision)
        ]

    def thresholds(self, precision: float, kinds: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return a threshold for each text, given marks of each kind. A later kind wins."""
        found = np.array(np.inf, np.float32)
        for kind, marks in kinds.items():
            threshold = self.threshold(precision, kind)
            found = np.where(marks, np.float32(np.inf if threshold is None else threshold), found)
        return found

    @property
    def highest(self) -> float:
        return float(PRECISIONS[np.min([*self.steps.values()], 0) != NONE].max(initial=0))

    def for_any_text(self, measured: Steps | None = None) -> Self:
        """Return promises for a model that cannot tell the kinds apart: the strictest thresholds.

        `measured` are those of a changed model, for new texts. Where it needs the threshold that
        this one needs for a higher precision, the other kinds are held to that precision too.
        """
        own = self.steps[NEW]
        new = own if measured is None else measured
        places = np.maximum(own.searchsorted(new), np.arange(len(own))).clip(max=len(own) - 1)
        others = [steps[places] for kind, steps in self.steps.items() if kind != NEW]
        return replace(self, steps={NEW: np.max([new, *others], 0)}, top_label_only=False)

    def state(self, several: bool) -> Arrays:
        """Releases up to 0.3.0 read only `promises`, and apply it to any text's top label."""
        if self.top_label_only:
            return {"promises": self.steps[NEW]}
        arrays = {} if several else {"promises": self.for_any_text().steps[NEW]}
        if several or len(self.steps) > 1:
            arrays |= {f"promises.{kind}": steps for kind, steps in self.steps.items()}
        return arrays

    @classmethod
    def restored(cls, arrays: Arrays, several: bool) -> Self | None:
        if steps := {k: arrays[f"promises.{k}"] for k in KINDS if f"promises.{k}" in arrays}:
            return cls(steps)
        return cls({NEW: arrays["promises"]}, several) if "promises" in arrays else None


def among(keys: Keys, known: Keys | None) -> np.ndarray:
    """Mark the keys that are in a sorted array."""
    if known is None:
        return np.zeros(len(keys), bool)
    return known.take(known.searchsorted(keys), mode="clip") == keys
