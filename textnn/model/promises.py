"""A model's promises: for each precision, a threshold that validation showed to reach it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textnn.compiled import Keys
from textnn.model.file import Contents, prefixed
from textnn.model.label_promises import LabelPromises

PRECISIONS = np.arange(1001) / 1000
STEPS = 10_000  # thresholds have four decimals
NONE = STEPS + 1
# For each of PRECISIONS, a threshold times STEPS, or NONE if there is none. A model with several
# targets has one such row for each.
Steps = NDArray[np.uint16]

# A model is surer of the texts that it has learned from, so each kind has its own thresholds.
NEW, REPEATED, CORPUS = "new", "repeated", "corpus"
KINDS = {
    NEW: "new texts",
    REPEATED: "copies of training texts",
    CORPUS: "the texts of its corpus or weak file",
}


@dataclass(frozen=True)
class GapPromises:
    """For the records with each of the model's category gaps, measured on just such rows."""

    rows: NDArray[np.uint32]  # held out
    steps: Steps  # only at LEVELS


@dataclass(frozen=True)
class Promises:
    steps: Mapping[str, Steps]  # by kind of text; a missing kind uses the thresholds of NEW
    top_label_only: bool = False  # a multi-label model of 0.3.0 or before measured no others
    # Models of 0.5.1 and before have neither of these.
    by_gap: GapPromises | None = None
    by_label: LabelPromises | None = None

    def state(self) -> Contents:
        facts: dict[str, Any] = {"top_label_only": self.top_label_only}
        arrays = prefixed("promises.", dict(self.steps))
        for name, part in ("gap_promises", self.by_gap), ("label_promises", self.by_label):
            if part:
                own = {key: x for key, x in vars(part).items() if isinstance(x, np.ndarray)}
                facts[name] = {key: x for key, x in vars(part).items() if key not in own}
                arrays |= prefixed(f"{name}.", own)
        return Contents(facts, arrays)

    @classmethod
    def restored(cls, contents: Contents) -> Self | None:
        def part(name: str, kind: Any) -> Any:
            if name not in contents.facts:
                return None
            found = contents.facts[name] | contents.under(f"{name}.")
            return kind(**{one.name: found[one.name] for one in fields(kind)})

        if not (steps := contents.under("promises.")):
            return None
        parts = part("gap_promises", GapPromises), part("label_promises", LabelPromises)
        return cls(steps, contents.facts["top_label_only"], *parts)

    def threshold(self, precision: float, kind: str = NEW) -> float | None:
        """Return the threshold for a precision, or None. With several targets, the lowest."""
        steps = int(self._at(precision, kind).min())
        return None if steps == NONE else steps / STEPS

    def unanswered(self, precision: float) -> list[str]:
        """List the kinds of text for which this precision cannot be promised at all."""
        return [kind for kind in self.steps if self.threshold(precision, kind) is None]

    def caveats(self, precision: float, targets: Sequence[str]) -> list[str]:
        """Say which texts get no answer, and for which of several targets."""
        return [
            f"This model cannot promise {precision * 100:g}% precision for {KINDS[kind]}, so those "
            f"get no answer{f' for {targets[at]!r}' if targets else ''}"
            for kind in self.steps
            for at in np.flatnonzero(self._at(precision, kind) == NONE).tolist()
        ]

    def thresholds(self, precision: float, kinds: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return each text's threshold, or one for each target.

        `kinds` holds a mask for each kind of text. A text in several masks takes the last kind.
        """
        found = np.array(NONE)
        for kind, marks in kinds.items():
            steps = self._at(precision, kind)
            found = np.where(marks[:, None] if steps.ndim else marks, steps, found)
        return (found / STEPS).astype(np.float32)  # no probability reaches NONE

    def _at(self, precision: float, kind: str) -> np.ndarray:
        return self.steps[kind][..., ceil(round(precision * (len(PRECISIONS) - 1), 6))]

    @property
    def highest(self) -> float:
        return float(PRECISIONS[np.vstack([*self.steps.values()]).min(0) != NONE].max(initial=0))

    def for_any_text(self, measured: Steps | None = None) -> Self:
        """Return one set of thresholds that holds for every kind of text: the strictest.

        This is for a model without its texts' hashes, such as a shrunk one. `measured` are that
        model's own thresholds for new texts. Where one is higher than the original's, it matches a
        higher precision of the original, and the other kinds take their thresholds for that
        precision.
        """
        own = self.steps[NEW]
        new = own if measured is None else measured
        places = (own[..., None, :] < new[..., None]).sum(-1)
        places = places.clip(np.arange(len(PRECISIONS)), len(PRECISIONS) - 1)
        others = [np.take_along_axis(s, places, -1) for k, s in self.steps.items() if k != NEW]
        return type(self)({NEW: np.max([new, *others], 0)})


def among(keys: Keys, known: Keys | None) -> np.ndarray:
    """Mark the keys that are in a sorted array."""
    if known is None:
        return np.zeros(len(keys), bool)
    return known.take(known.searchsorted(keys), mode="clip") == keys
