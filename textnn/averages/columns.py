"""The sum of learned embeddings for a record's categories and numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from textnn.averages.base import Arrays, Averaged, TrainedAverage, restored_table
from textnn.averages.table import Bags, LearningTable, StoredTable
from textnn.compiled import Longs, helper, kernel
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens

# A number is embedded at three resolutions: with every knot, every 4th and every 16th. The coarser
# ones generalise across a wider range of values. Stored models depend on these strides.
STRIDES = (1, 4, 16)
_Doubles = NDArray[np.float64]


class Column(NamedTuple):
    """One column's rows in the embedding table. The first is for an empty cell.

    A categorical column then has one row for all rare and unseen values, and one for each of
    `points`. A numeric column has a row for each knot at each resolution, and a value interpolates
    between the two knots around it.
    """

    position: int  # among the input columns
    is_number: bool
    points: np.ndarray  # sorted: the categories' keys, or the knots

    @property
    def rows(self) -> int:
        if self.is_number:
            return 1 + sum(len(self.points) // stride + 2 for stride in STRIDES)
        return 2 + len(self.points)


@dataclass(frozen=True)
class ColumnVocabulary:
    columns: tuple[Column, ...]
    weight: float

    @property
    def rows(self) -> int:
        return sum(column.rows for column in self.columns)

    def bags(self, texts: Texts) -> Bags:
        assert texts.values is not None, "the reader gives every record its values"
        return Bags(*_bags(np.array(texts.values, order="C"), *self._layout, self.weight))

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = [(c.position, c.is_number, len(c.points), c.rows) for c in self.columns]
        return np.array(sizes, np.int64), np.concatenate([c.points for c in self.columns])


@dataclass(frozen=True, eq=False, repr=False)
class ColumnAverage(TrainedAverage):
    kind = "columns"

    vocabulary: ColumnVocabulary
    table: StoredTable | LearningTable

    def __call__(self, texts: Texts, tokens: Tokens) -> Averaged:
        return Averaged(self.table.average(self.vocabulary.bags(texts)), texts.have_values())

    def state(self) -> tuple[dict[str, Any], Arrays]:
        columns = self.vocabulary.columns
        layout = [(column.position, column.is_number, len(column.points)) for column in columns]
        points = np.concatenate([column.points for column in columns])
        facts = {"layout": layout, "weight": self.vocabulary.weight}
        return facts, {"points": points, **self.stored._asdict()}

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        positions, kinds, sizes = zip(*facts["layout"], strict=True)
        points = np.split(arrays["points"], np.cumsum(sizes)[:-1])
        columns = tuple(map(Column, positions, kinds, points))
        return cls(ColumnVocabulary(columns, facts["weight"]), restored_table(arrays))

    def described(self) -> dict[str, Any]:
        return {}


@helper
def _count_below(points: _Doubles, value: float) -> int:
    low, high = 0, len(points)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if points[middle] < value else (low, middle)
    return low


@helper
def _place(knots: _Doubles, value: float) -> float:
    """Return where a number lies among the knots, as a fractional index."""
    above = _count_below(knots, value)
    if above == 0 or above == len(knots):
        return float(max(above - 1, 0))
    return float(above - (knots[above] - value) / (knots[above] - knots[above - 1]))


@kernel
def _bags(
    values: Annotated[_Doubles, 2], layout: Annotated[Longs, 2], points: _Doubles, weight: float
) -> tuple:
    offsets, room = (
        np.zeros(len(values) + 1, np.int64),
        len(values) * len(layout) * 2 * len(STRIDES),
    )
    rows, weights, filled = np.empty(room, np.int32), np.empty(room, np.float32), 0
    share = weight / np.sqrt(len(STRIDES))
    for record in range(len(values)):
        first = start = 0
        for column in range(len(layout)):
            value, size = values[record, layout[column, 0]], layout[column, 2]
            own, row = points[start : start + size], first + 1
            if np.isnan(value):
                rows[filled] = first
                weights[filled] = share * len(STRIDES) if layout[column, 1] else weight
                filled += 1
            elif np.isinf(value):
                pass
            elif layout[column, 1]:
                place = _place(own, value)
                for stride in STRIDES:
                    below = int(place / stride)
                    rows[filled], rows[filled + 1] = row + below, row + below + 1
                    weights[filled + 1] = share * (place / stride - below)
                    weights[filled] = share - weights[filled + 1]
                    row, filled = row + size // stride + 2, filled + 2
            else:
                at = _count_below(own, value)
                rows[filled] = row + (at + 1 if at < size and own[at] == value else 0)
                weights[filled], filled = weight, filled + 1
            first, start = first + layout[column, 3], start + size
        offsets[record + 1] = filled
    return offsets, rows[:filled], weights[:filled]
