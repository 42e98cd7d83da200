"""From probabilities to the labels that a prediction shows."""

from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Floats, Longs, Matrix, kernel, lanes

_LANES = lanes.FLOAT_LANES

_TENS = np.array([float(10**power) for power in range(13)])


class Outputs(NamedTuple):
    """What a model makes of some texts."""

    values: np.ndarray  # probabilities by label, or one column of numbers
    empty: np.ndarray  # the text has no tokens
    known: np.ndarray  # the model knows something in it


class Decisions(NamedTuple):
    """Each text's labels and probabilities, best first, in flat arrays cut by `counts`.

    With several targets, each text has a place for each. One with no answer has the column -1.
    """

    counts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    unknown: int  # texts that are not empty, and in which the model knows nothing

    @classmethod
    def joined(cls, parts: list["Decisions"]) -> "Decisions":
        if len(parts) == 1:
            return parts[0]
        counts, columns, values, unknown = zip(*parts, strict=True)
        arrays = np.concatenate(counts), np.concatenate(columns), np.concatenate(values)
        return cls(*arrays, sum(unknown))

    def or_none(self, items: list) -> list:
        """Put None in the places with no answer, of a list that runs parallel to `columns`."""
        for at in np.flatnonzero(self.columns < 0).tolist():
            items[at] = None
        return items

    def answered(self) -> int:
        """Count the texts that got a label."""
        rows = np.arange(len(self.counts)).repeat(self.counts)[self.columns >= 0]
        return int(np.count_nonzero(np.diff(rows, prepend=-1)))

    def split(self, items: list) -> list[list]:
        """Group a list that runs parallel to `columns` by text."""
        ends = np.cumsum(self.counts).tolist()
        return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def decide(outputs: Outputs, k: int | None, threshold: float | np.ndarray | None) -> Decisions:
    """Keep the best `k` labels (None: any number) that reach the threshold.

    There is one threshold, or one for each text.
    """
    values, empty, known = outputs
    shown = ~empty if threshold is None else known
    floor = -np.inf if threshold is None else threshold
    unknown = len(values) - int(np.count_nonzero(known | empty))
    if k == 1:
        if values.shape[1] > 1:
            best, tops = likeliest(values)
        else:
            best, tops = np.zeros(len(values), np.int64), values[:, 0]
        kept = shown & (tops >= floor)
        return Decisions(kept.astype(np.int64), best[kept], tops[kept], unknown)
    floor = floor[:, None] if isinstance(floor, np.ndarray) else floor
    if k is None:
        rows, columns = ((values >= floor) & shown[:, None]).nonzero()
        columns = columns[np.lexsort((-values[rows, columns], rows))]
    else:
        best = _best(values, min(k, values.shape[1]))
        rows, ranks = ((np.take_along_axis(values, best, 1) >= floor) & shown[:, None]).nonzero()
        columns = best[rows, ranks]
    counts = np.bincount(rows, minlength=len(values))
    return Decisions(counts, columns, values[rows, columns], unknown)


def decide_among(
    outputs: Outputs, columns: list[int], threshold: Any, best_first: bool = False
) -> Decisions:
    """Keep those of the given labels that reach the threshold, whatever their rank.

    There is no threshold, one for all, or a matrix of texts by these labels.
    """
    values, empty, known = outputs.values[:, columns], outputs.empty, outputs.known
    shown = ~empty if threshold is None else known
    rows, places = (shown[:, None] & (values >= (0 if threshold is None else threshold))).nonzero()
    if best_first and columns[1:]:
        places = places[np.lexsort((-values[rows, places], rows))]
    counts, unknown = np.bincount(rows, minlength=len(values)), np.count_nonzero(~(known | empty))
    return Decisions(counts, np.array(columns)[places], values[rows, places], int(unknown))


@kernel
def likeliest(values: Matrix) -> tuple[Longs, Floats]:
    """Return each row's first largest column, and its value. NumPy is slow along short rows."""
    rows, labels = values.shape
    columns, found = np.zeros(rows, np.int64), np.empty(rows, np.float32)
    lowest = lanes.spread(np.float32(-np.inf), _LANES)
    for row in range(rows):
        start, tops = row * labels, lowest
        for at in range(0, labels, _LANES):
            tops = lanes.at_least(tops, lanes.load_first(values, start + at, lowest, labels - at))
        top, best = lanes.largest(tops), labels
        for at in range(0, labels, _LANES):
            bits = lanes.load_first(values, start + at, lowest, labels - at) == top
            best = min(best, lanes.either(bits != 0, at + lanes.lowest_bit(bits), labels))
        columns[row] = best if best < labels else 0  # all are NaN
        found[row] = values[row, columns[row]]
    return columns, found


def _best(values: Floats, k: int) -> np.ndarray:
    if not 1 < k <= 20:
        return np.argsort(-values, axis=1, kind="stable")[:, :k]
    left, best = values.copy(), np.empty((len(values), k), np.int64)
    for rank in range(k):  # a few passes beat sorting every row
        best[:, rank] = likeliest(left)[0]
        left[np.arange(len(left)), best[:, rank]] = -np.inf
    return best


def rounded(values: np.ndarray, digits: int) -> list[float]:
    """Round to significant digits, as printing does."""
    # A float32 times a power of ten this small is exact as a float64, so even ties come out right.
    places = digits + len(_TENS) - 1 - _TENS.searchsorted(np.abs(values) * _TENS[-1], "right")
    scales = _TENS.take(places, mode="clip")
    found = np.rint(values * scales) / scales
    inexact = (places >= len(_TENS)) | ~(np.abs(values) <= 1) | (values.dtype != np.float32)
    others = tuple(values[inexact].tolist())
    found[inexact] = list(map(float, (f"%.{digits}g " * len(others) % others).split()))
    return found.tolist()
