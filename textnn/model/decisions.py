"""From probabilities to the labels that a prediction shows."""

from typing import NamedTuple

import numpy as np

from textnn.compiled import Floats

_TENS = np.array([float(10**power) for power in range(13)])


class Outputs(NamedTuple):
    """What a model makes of some texts."""

    values: np.ndarray  # probabilities by label, or one column of numbers
    empty: np.ndarray  # the text has no tokens
    known: np.ndarray  # the model knows something in it


class Decisions(NamedTuple):
    """Each text's labels and probabilities, best first and end to end."""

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

    def split(self, items: list) -> list[list]:
        """Group a list that runs parallel to `columns` by text."""
        ends = np.cumsum(self.counts).tolist()
        return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def decide(
    outputs: Outputs, k: int | None, threshold: float | None, column: int | None = None
) -> Decisions:
    """Keep the given column, or else the best `k` (None: any number), that reach the threshold."""
    values, empty, known = outputs
    shown = ~empty if threshold is None else known
    floor = -np.inf if threshold is None else threshold
    if column is not None or k == 1:
        best = values.argmax(1) if column is None else np.full(len(values), column)
        (rows,) = (shown & (values[np.arange(len(values)), best] >= floor)).nonzero()
        columns = best[rows]
    elif k is None:
        rows, columns = ((values >= floor) & shown[:, None]).nonzero()
        columns = columns[np.lexsort((-values[rows, columns], rows))]
    else:
        best = _best(values, min(k, values.shape[1]))
        rows, ranks = ((np.take_along_axis(values, best, 1) >= floor) & shown[:, None]).nonzero()
        columns = best[rows, ranks]
    counts = np.bincount(rows, minlength=len(values))
    return Decisions(counts, columns, values[rows, columns], int((~known & ~empty).sum()))


def _best(values: Floats, k: int) -> np.ndarray:
    if k > 20:
        return np.argsort(-values, axis=1, kind="stable")[:, :k]
    left, best = values.copy(), np.empty((len(values), k), np.int64)
    for rank in range(k):  # a few passes beat sorting every row
        best[:, rank] = left.argmax(1)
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
