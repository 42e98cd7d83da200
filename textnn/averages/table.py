"""Embedding tables: averaging their rows, training them, and storing them as bytes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textnn.compiled import CodeMatrix, Floats, Ints, Longs, Matrix, helper, kernel, lanes

# The narrowest rows that are added at full speed. Two-class models have this width, and shrunk
# ones a multiple of it.
NARROW_WIDTH = 8
_WIDE = 8 * lanes.FLOAT_LANES  # the most columns that are summed in registers
_ADAGRAD_EPSILON = np.float32(1e-3)


class Bags(NamedTuple):
    """For each text, the table rows to add up and their weights."""

    offsets: Longs
    rows: Ints
    weights: Floats

    def part(self, start: int, stop: int) -> "Bags":
        return Bags(self.offsets[start : stop + 1], self.rows, self.weights)

    def thinned(self, dropout: float, emptied: float, random: np.random.Generator) -> "Bags":
        """Drop a share of the entries, scaling up the rest, and empty a share of the bags."""
        spared = np.repeat(random.random(len(self.offsets) - 1) >= emptied, np.diff(self.offsets))
        (kept,) = (spared & (random.random(len(self.rows), np.float32) >= dropout)).nonzero()
        weights = self.weights[kept] / np.float32(1 - dropout)
        return Bags(kept.searchsorted(self.offsets), self.rows[kept], weights)


class StoredTable(NamedTuple):
    """Rows of int8, each with a scale."""

    codes: NDArray[np.int8]
    scales: Floats

    @classmethod
    def of(cls, values: Floats) -> "StoredTable":
        scales = np.maximum(values.max(1, initial=0), -values.min(1, initial=0)) / np.float32(127)
        codes = np.empty(values.shape, np.int8)
        for start in range(0, len(values), 1 << 14):  # in pieces, to copy little at a time
            rows = slice(start, start + (1 << 14))
            codes[rows] = np.rint(values[rows] / np.maximum(scales[rows, None], 1e-30))
        return cls(codes, scales)

    def values(self, rows: np.ndarray | slice = slice(None)) -> Floats:
        return self.codes[rows] * self.scales[rows, None]

    def average(self, bags: Bags) -> Floats:
        return _average_stored(*bags, self.codes, self.scales)


class LearningTable:
    """Starts at zero. Only the rows of a batch are touched, each with its own Adagrad rate."""

    def __init__(self, rows: int, width: int, start: float = 0) -> None:
        """`start` is where Adagrad's sums of squares begin."""
        self.values = np.zeros((rows, width), np.float32)
        self._squares = np.full(rows, start, np.float32)

    def average(self, bags: Bags) -> Floats:
        return _average(*bags, self.values)

    def step(self, bags: Bags, gradients: Floats, rate: float) -> None:
        """Descend, given the loss's gradient for each text's average."""
        _step(*bags, gradients, self.values, self._squares, np.float32(rate))


@helper
def _add_up_by(zeros: Any, count: int, sums: Matrix, bags: Any, table: Any, scales: Any) -> None:
    """Sum `count` columns at a time, in lanes like `zeros`. The last two runs may overlap."""
    (offsets, rows, weights), width = bags, table.shape[1]
    last = np.uint64(len(rows) - 1)
    for text in range(len(sums)):
        for run in range(0, width, count):
            column, total = min(run, width - count), zeros
            at, end = np.uint64(offsets[text]), np.uint64(offsets[text + 1])
            while at < end:
                row, coming = rows[at], rows[min(at + np.uint64(lanes.AHEAD), last)]
                lanes.prefetch(table, coming * width + column, zeros)
                weight = weights[at]
                if scales is not None:
                    lanes.prefetch(scales, coming)
                    weight *= scales[np.uint64(row)]
                values = lanes.converted(lanes.load(table, row * width + column, zeros), np.float32)
                total, at = lanes.multiply_add(values, weight, total), lanes.following(at)
            lanes.store(sums, text * width + column, total)


@helper
def _added_up(bags: Any, table: Any, scales: Floats | None) -> Matrix:
    width, zero = table.shape[1], np.float32(0)
    sums = np.empty((len(bags[0]) - 1, width), np.float32)
    if width >= _WIDE:
        _add_up_by(lanes.spread(zero, _WIDE), _WIDE, sums, bags, table, scales)
    elif width >= 64:
        _add_up_by(lanes.spread(zero, 64), 64, sums, bags, table, scales)
    elif width >= 32:
        _add_up_by(lanes.spread(zero, 32), 32, sums, bags, table, scales)
    elif width >= NARROW_WIDTH:
        _add_up_by(lanes.spread(zero, NARROW_WIDTH), NARROW_WIDTH, sums, bags, table, scales)
    else:
        _add_up_by(lanes.spread(zero, 1), 1, sums, bags, table, scales)
    return sums


@kernel
def _average_stored(
    offsets: Longs, rows: Ints, weights: Floats, codes: CodeMatrix, scales: Floats
) -> Matrix:
    return _added_up((offsets, rows, weights), codes, scales)


@kernel
def _average(offsets: Longs, rows: Ints, weights: Floats, values: Matrix) -> Matrix:
    return _added_up((offsets, rows, weights), values, None)


@kernel
def _step(
    offsets: Longs,
    rows: Ints,
    weights: Floats,
    gradients: Matrix,
    values: Matrix,
    squares: Floats,
    rate: np.float32,
) -> None:
    for text in range(len(gradients)):
        square = np.float32(0)
        for gradient in gradients[text]:
            square += gradient * gradient / np.float32(gradients.shape[1])
        for at in range(offsets[text], offsets[text + 1]):
            row, weight = np.uint64(rows[at]), weights[at]
            squares[row] += weight * weight * square
            size = rate * weight / (np.sqrt(squares[row]) + _ADAGRAD_EPSILON)
            for column in range(values.shape[1]):
                values[row, column] -= size * gradients[text, column]
