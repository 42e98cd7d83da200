"""The categories and numbers that a model reads beside the text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from math import nan
from typing import Any, Self

import numpy as np

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.numbers import MARKS, has_other_mark, readings, settled_mark, under_mark
from textnn.support.mentions import Option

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

    def values(self, batch: Batch) -> np.ndarray:
        """Read the columns that stand for `names` in this batch.

        While the decimal marks are unknown, a last axis holds two readings of each value: with a
        decimal point, and with a decimal comma.
        """
        cells, first = list(map(batch.column, batch.schema.inputs)), len(self.categories)
        keys = list(map(_keys, cells[:first]))
        if self.marks is None:
            columns = [*(np.stack([k, k], 1) for k in keys), *map(readings, cells[first:])]
        else:
            columns = [*keys, *map(under_mark, cells[first:], self.marks)]
        return np.stack(columns, 1)

    def settled(
        self, values: Any, located: Sequence[str], place: Callable[[int], str]
    ) -> tuple[Self, np.ndarray]:
        """Settle the columns' names and decimal marks, given all the rows' values."""
        first = len(self.categories)
        named = replace(self, categories=tuple(located[:first]), numbers=tuple(located[first:]))
        if self.marks is not None:
            return named, values
        marks = [
            settled_mark(values[:, at], f"the column {name!r}", place)
            for at, name in enumerate(self.numbers, first)
        ]
        sides = [0] * first + [int(mark == ",") for mark in marks]
        return replace(named, marks=marks), values[:, range(len(sides)), sides]


def faults(batch: Batch) -> Iterator[tuple[int, str]]:
    """Yield the rows with a cell that is no number, and why."""
    is_bad, names = np.isinf(np.atleast_3d(batch.values)).all(2), batch.schema.inputs
    cells = {at: batch.column(names[at]) for at in np.flatnonzero(is_bad.any(0)).tolist()}
    for row, at in np.argwhere(is_bad).tolist():
        fitting = list(compress(MARKS, np.isfinite(readings([cells[at][row]])[0])))
        cause = has_other_mark(fitting[0]) if fitting else "is no number"
        if fitting[1:]:
            cause = f"is unclear in its decimal mark. Name that with {Option('decimal_mark')}"
        yield row, f"{names[at]!r} holds {as_text(cells[at][row])[:40]!r}, which {cause}"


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
