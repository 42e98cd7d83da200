"""One label's precision against its recall, and the thresholds that promise either."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textnn.compiled import Floats
from textnn.evaluation.scores import Judged
from textnn.evaluation.thresholds import design_effect, lower_bound
from textnn.model.label_promises import UNPROMISED

_DIGITS = 4  # significant ones, since a rare label's threshold can be tiny


@dataclass(frozen=True)
class LabelCurve:
    """The label's probabilities, sorted. A text with nothing known has -1, and never passes."""

    own: Floats  # in the rows that have the label
    others: Floats
    design_effect: float = 1.0

    @cached_property
    def thresholds(self) -> Floats:
        """Those at which the recall changes, lowest first, with the digits that are printed."""
        values = self.own[self.own > 0].astype(float)
        scales = 10 ** (_DIGITS - 1 - np.floor(np.log10(values)))
        return np.unique((np.floor(values * scales) / scales).astype(np.float32))

    def with_copies(self, copies: "LabelCurve", together: float) -> "LabelCurve":
        """Add copies of training texts, of which `together` count as one row."""
        own, others = np.append(self.own, copies.own), np.append(self.others, copies.others)
        together = max(together, copies.design_effect)
        independent = len(self.own) / self.design_effect + len(copies.own) / together
        return LabelCurve(np.sort(own), np.sort(others), len(own) / independent if len(own) else 1)

    def tallies(self, thresholds: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Count the hits at each threshold, and the mistakes that lower each of the measures."""
        thresholds = np.maximum(thresholds, 0)
        missed = self.own.searchsorted(thresholds)
        wrong = len(self.others) - self.others.searchsorted(thresholds)
        return len(self.own) - missed, np.array([wrong, missed])

    def figures(self, thresholds: Floats) -> np.ndarray:
        """Return the precisions and the recalls. Where no row counts, a figure is NaN."""
        hits, mistakes = self.tallies(thresholds)
        return hits / np.where(hits + mistakes, hits + mistakes, np.nan)

    def promised(self, shares: np.ndarray, confidence: float) -> Floats:
        """For each measure and share, return the most useful threshold whose bound reaches it."""
        hits, mistakes = self.tallies(self.thresholds)
        bounds = lower_bound(hits / self.design_effect, mistakes / self.design_effect, confidence)
        found = []
        # Precision takes the lowest such threshold, and recall the highest.
        for own, none, step in zip(bounds, UNPROMISED, (1, -1), strict=True):
            first = np.maximum.accumulate(own[::step]).searchsorted(shares)
            found.append(np.append(self.thresholds[::step], none)[first])
        return np.array(found)


def label_curves(judged: Judged, columns: Iterable[int]) -> Iterator[LabelCurve]:
    """Yield the curves of some of the labels whose probabilities were kept."""
    assert judged.probabilities
    examples = judged.examples
    truth, overall = examples.targets.tocsc(), judged.design_effect()
    units = examples.units(np.arange(len(examples)))
    for column in columns:
        found = np.where(judged.known, judged.probabilities.of(column), np.float32(-1))
        rows = truth.indices[truth.indptr[column] : truth.indptr[column + 1]]
        is_other = examples.task.labelled_for(column, examples.targets)
        is_other[rows] = False
        # A label's rows may lie in far fewer groups than the rows at large do.
        effect = 1.0 if examples.groups is None else design_effect(units[rows], found[rows])
        yield LabelCurve(np.sort(found[rows]), np.sort(found[is_other]), max(effect, overall))
