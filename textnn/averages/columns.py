"""The sum of learned embeddings for a record's categories and numbers."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from textnn.averages.base import Arrays, Averaged, TrainedAverage, restored_table
from textnn.averages.table import Bags, LearningTable, StoredTable
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens

# Every so manieth knot also makes a coarser scale, which shares what it learns more widely.
# Stored models depend on it.
STRIDES = (1, 4, 16)


class Column(NamedTuple):
    """One column's rows in the table. The first is for an empty cell.

    A category then has a row for all rare and unseen values, and one for each of `points`. A number
    has a row for each knot of each scale, and is shared between the two knots around it.
    """

    position: int  # among the input columns
    is_number: bool
    points: np.ndarray  # sorted: the categories' keys, or the knots

    @property
    def rows(self) -> int:
        if self.is_number:
            return 1 + sum(len(self.points) // stride + 2 for stride in STRIDES)
        return 2 + len(self.points)

    def entries(self, values: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return some table rows for each value, and their weights."""
        is_filled, is_read = np.isfinite(values), ~np.isinf(values)
        if not self.is_number:
            found = self.points.searchsorted(values)
            is_known = np.append(self.points, np.nan)[found] == values
            return [np.where(is_known, found + 2, is_filled)], [is_read]
        places = np.interp(np.where(is_filled, values, 0), self.points, np.arange(len(self.points)))
        rows, weights, first = [], [], 1
        for stride in STRIDES:
            below = (places / stride).astype(np.int32)
            above = (places / stride - below) * is_filled
            rows += [(first + below) * is_filled, (first + below + 1) * is_filled]
            weights += [(is_read - above) / len(STRIDES) ** 0.5, above / len(STRIDES) ** 0.5]
            first += len(self.points) // stride + 2
        return rows, weights


@dataclass(frozen=True)
class ColumnVocabulary:
    columns: tuple[Column, ...]
    weight: float

    @property
    def rows(self) -> int:
        return sum(column.rows for column in self.columns)

    def bags(self, texts: Texts) -> Bags:
        assert texts.values is not None, "the reader gives every record its values"
        rows, weights, first = [], [], 0
        for column in self.columns:
            own, shares = column.entries(texts.values[:, column.position])
            rows += [first + part for part in own]
            weights += shares
            first += column.rows
        return Bags(
            np.arange(len(texts) + 1) * len(rows),
            np.array(rows, np.int32).T.ravel(),
            np.array(weights, np.float32).T.ravel() * np.float32(self.weight),
        )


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
        vocabulary, table = ColumnVocabulary(columns, facts["weight"]), restored_table(arrays)
        if vocabulary.rows != len(table.codes):
            raise ValueError("the kernels trust this length")
        return cls(vocabulary, table)

    def described(self) -> dict[str, Any]:
        return {}
