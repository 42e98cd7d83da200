"""The categories and numbers that a model reads beside the text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from math import nan
from typing import Any, Self

import numpy as np

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.numbers import readings, settled_mark, under_mark

_ZERO_FRACTION = re.compile(r"(?<=\d)\.0$")  # pandas writes 3 as 3.0 in a column with gaps
_CACHED_CHARACTERS = 256


@dataclass(frozen=True)
class InputColumns:
    """Turns records into a matrix of values, with a column for each of `names`.

    A category's value is its hash, so that a model holds none of them. An empty cell is NaN.
    """

    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    marks: Sequence[str | None] | None = None  # each number column's decimal mark, once settled

    @property
    def names(self) -> list[str]:
        return [*self.categories, *self.numbers]

    def values(self, batch: Batch, located: Sequence[str]) -> np.ndarray:
        """Read the columns that stand for `names` in this batch.

        While the decimal marks are unknown, a last axis holds two readings of each value: with a
        decimal point, and with a decimal comma.
        """
        cells, first = list(map(batch.column, located)), len(self.categories)
        keys = list(map(_keys, cells[:first]))
        if self.marks is None:
            columns = [*(np.stack([k, k], 1) for k in keys), *map(readings, cells[first:])]
        else:
            columns = [*keys, *map(under_mark, cells[first:], self.marks)]
        return np.stack(columns, 1)

    def settled(self, values: np.ndarray, place: Callable[[int], str]) -> tuple[Self, np.ndarray]:
        """Settle the decimal marks, given all the training rows' values."""
        if self.marks is not None:
            return self, values
        marks = [
            settled_mark(values[:, at], f"the column {name!r}", place)
            for at, name in enumerate(self.numbers, len(self.categories))
        ]
        sides = [0] * len(self.categories) + [int(mark == ",") for mark in marks]
        return replace(self, marks=marks), values[:, range(len(sides)), sides]


def faults(batch: Batch, located: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the rows with a cell that is no number, and why."""
    if batch.values is None:
        return
    is_bad = np.isinf(np.atleast_3d(batch.values)).all(2)
    cells = {at: batch.column(located[at]) for at in np.flatnonzero(is_bad.any(0)).tolist()}
    for row, at in np.argwhere(is_bad).tolist():
        cell = cells[at][row]
        cause = "no number" if np.isinf(readings([cell])).all() else "unclear in its decimal mark"
        yield row, f"{located[at]!r} holds {as_text(cell)[:40]!r}, which is {cause}"


def _keys(cells: list[Any]) -> np.ndarray:
    texts = as_texts(cells)
    # The cache would keep long cells for as long as a server runs.
    key = _key if max(map(len, texts), default=0) <= _CACHED_CHARACTERS else _key.__wrapped__
    return np.fromiter(map(key, texts), float, len(cells))


@lru_cache(1 << 14)
def _key(cell: str) -> float:
    """Hash a category. Saved models rely on this staying the same. Six bytes fit a float64."""
    name = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    data = _ZERO_FRACTION.sub("", name).encode(errors="replace")
    return int.from_bytes(blake2b(data, digest_size=6).digest()) if name else nan
