"""Embedding tables: averaging their rows, training them, and storing them as bytes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textnn.compiled import CodeMatrix, Floats, Ints, Longs, Matrix, helper, kernel, prefetch

# Rows this wide fill one vector register and have a kernel of their own, which spells out each
# column. Two-class models have this width, and shrunk ones a multiple of it.
NARROW_WIDTH = 8
_ADAGRAD_EPSILON = np.float32(1e-3)
_AHEAD = 24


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
def _add_up(sums: Floats, offsets: Longs, rows: Ints, weights: Floats, table: np.ndarray) -> None:
    """Four rows at a time: their cache misses overlap, and the sum is stored less often."""
    single = np.float32
    for text in range(len(sums)):
        last = offsets[text + 1] - 1
        for at in range(offsets[text], last + 1, 4):
            i, j, k = min(at + 1, last), min(at + 2, last), min(at + 3, last)
            a, b, c, d = rows[at], rows[i], rows[j], rows[k]
            p, q = weights[at], weights[i] * single(i > at)
            r, s = weights[j] * single(j > i), weights[k] * single(k > j)
            for column in range(sums.shape[1]):
                total = p * single(table[a, column]) + q * single(table[b, column])
                total += r * single(table[c, column]) + s * single(table[d, column])
                sums[text, column] += total


@helper
def _add_up_narrow(
    sums: Floats, offsets: Longs, rows: Ints, weights: Floats, table: np.ndarray
) -> None:
    """Too narrow for a vector loop to pay, but the whole sum fits in registers."""
    single = np.float32
    for text in range(len(sums)):
        a = b = c = d = e = f = g = h = single(0)
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            prefetch(table, rows[min(int(np.int64(at)) + _AHEAD, len(rows) - 1)] * NARROW_WIDTH)
            row, w = table[np.uint64(rows[at])], weights[at]
            a, b = a + w * single(row[0]), b + w * single(row[1])
            c, d = c + w * single(row[2]), d + w * single(row[3])
            e, f = e + w * single(row[4]), f + w * single(row[5])
            g, h = g + w * single(row[6]), h + w * single(row[7])
        for column, total in enumerate((a, b, c, d, e, f, g, h)):
            sums[text, column] = total


@kernel
def _average_stored(
    offsets: Longs, rows: Ints, weights: Floats, codes: CodeMatrix, scales: Floats
) -> Floats:
    scaled = np.empty_like(weights)
    for at, row in enumerate(rows):
        prefetch(scales, rows[min(at + _AHEAD, len(rows) - 1)])
        scaled[at] = weights[at] * scales[np.uint64(row)]
    sums = np.zeros((len(offsets) - 1, codes.shape[1]), np.float32)
    if codes.shape[1] == NARROW_WIDTH:
        _add_up_narrow(sums, offsets, rows, scaled, codes)
    else:
        _add_up(sums, offsets, rows, scaled, codes)
    return sums


@kernel
def _average(offsets: Longs, rows: Ints, weights: Floats, values: Matrix) -> Floats:
    sums = np.zeros((len(offsets) - 1, values.shape[1]), np.float32)
    _add_up(sums, offsets, rows, weights, values)
    return sums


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
