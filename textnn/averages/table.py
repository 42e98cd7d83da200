"""Embedding tables: averaging their rows, training them, and storing them as bytes."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textnn.compiled import CodeMatrix, Floats, Ints, Longs, Matrix, helper, kernel, lanes
from textnn.support.threads import Team

# The narrowest rows that the kernels sum at full speed. Two-class models have this width, and
# shrunk ones a multiple of it.
NARROW_WIDTH = 8
_WIDE = 8 * lanes.FLOAT_LANES  # the most columns that are summed in registers
_ADAGRAD_EPSILON = np.float32(1e-3)
_NUMBERS_A_THREAD = 2_000_000  # less work does not pay for waking a thread


class Bags(NamedTuple):
    """For each text, the table rows to add up and their weights."""

    offsets: Longs
    rows: Ints
    weights: Floats

    def part(self, start: int, stop: int) -> "Bags":
        return Bags(self.offsets[start : stop + 1], self.rows, self.weights)

    def thinned(
        self, dropout: Floats | float, emptied: float, random: np.random.Generator
    ) -> "Bags":
        """Apply dropout, at one rate or one for each bag, and empty a share of bags altogether."""
        spared = random.random(len(self.offsets) - 1) >= emptied
        rates = np.full(len(spared), dropout, np.float32)
        return Bags(*_thinned(*self, spared, rates, random.integers(2**63, dtype=np.uint64)))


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
    """An embedding table that starts at zero, and is trained by sparse, row-wise Adagrad."""

    def __init__(self, rows: int, width: int, start: float = 0) -> None:
        """`start` is where Adagrad's sums of squares begin."""
        self.values = np.zeros((rows, width), np.float32)
        self._squares = np.full(rows, start, np.float32)

    def average(self, bags: Bags, team: Team | None = None) -> Floats:
        """Return each bag's weighted sum. A `team` divides the texts among its threads."""
        if not team or (parts := self._parts(bags, team)) == 1:
            return _average(*bags, self.values)
        edges = np.arange(parts + 1) * (len(bags.offsets) - 1) // parts
        shares = team.share(lambda at: self.average(bags.part(*edges[at : at + 2])), parts)
        return np.concatenate(shares)

    def step(self, bags: Bags, gradients: Floats, rate: float, team: Team | None = None) -> None:
        """Take an Adagrad step, given the loss's gradient for each text's average.

        With a `team`, the table's rows are divided among its threads, so every row is still updated
        in the order of the texts.
        """
        step = partial(_step, *bags, gradients, self.values, self._squares, np.float32(rate))
        if not team or (parts := self._parts(bags, team)) == 1:
            step(1, 0)
        else:
            team.share(partial(step, parts), parts)

    def _parts(self, bags: Bags, team: Team) -> int:
        numbers = int(bags.offsets[-1] - bags.offsets[0]) * self.values.shape[1]
        return min(team.size, 1 + numbers // _NUMBERS_A_THREAD)


@helper
def _add_up_by(zeros: Any, count: int, sums: Matrix, bags: Any, table: Any, scales: Any) -> None:
    """Sum `count` columns at a time, in SIMD vectors like `zeros`. The last two may overlap."""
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


@helper
def _spread_by(like: Any, count: int, table: Matrix, bags: Any, vectors: Matrix) -> None:
    """Add each text's vector to its rows, with their weights, `count` columns at a time."""
    (offsets, rows, weights), width = bags, table.shape[1]
    last, lead = np.uint64(len(rows) - 1), np.uint64(4 + 1024 // width)
    for text in range(len(vectors)):
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            place, coming = np.int64(rows[at]) * width, np.int64(rows[min(at + lead, last)]) * width
            column = 0
            while column < width:
                lanes.prefetch(table, coming + column, like)
                vector = lanes.load(vectors, text * width + column, like)
                total = lanes.multiply_add(
                    vector, weights[at], lanes.load(table, place + column, like)
                )
                lanes.store(table, place + column, total)
                column += count


@kernel
def _step(
    offsets: Longs,
    rows: Ints,
    weights: Floats,
    gradients: Matrix,
    values: Matrix,
    squares: Floats,
    rate: np.float32,
    owners: int,
    owner: int,
) -> None:
    width, room = values.shape[1], offsets[-1] - offsets[0] + 1
    own, sizes = np.empty(room, np.uint32), np.empty(room, np.float32)
    ends, count = np.zeros(len(offsets), np.int64), 0
    for text in range(len(gradients)):
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            own[np.uint64(count)], sizes[np.uint64(count)] = rows[at], weights[at]
            # Threads get rows in blocks of 16, so that no two write to one cache line of `squares`.
            count += (rows[at] >> 4 & 255) * owners >> 8 == owner
        ends[text + 1] = count
    # Each loop does one thing, so that the processor can work on many entries at once.
    totals, last = np.empty(count, np.float32), np.uint64(max(count - 1, 0))
    for text in range(len(gradients)):
        square = np.float32(0)
        for gradient in gradients[text]:
            square += gradient * gradient / np.float32(width)
        for at in range(np.uint64(ends[text]), np.uint64(ends[text + 1])):
            lanes.prefetch(squares, own[min(at + np.uint64(64), last)])
            squares[own[at]] += sizes[at] * sizes[at] * square
            totals[at] = squares[own[at]]
    for at in range(count):
        sizes[at] *= -rate / (np.sqrt(totals[at]) + _ADAGRAD_EPSILON)
    parts, zero = (ends, own[:count], sizes), np.float32(0)
    if width % 32 == 0:
        _spread_by(lanes.spread(zero, 32), 32, values, parts, gradients)
    elif width % NARROW_WIDTH == 0:
        _spread_by(lanes.spread(zero, NARROW_WIDTH), NARROW_WIDTH, values, parts, gradients)
    else:
        for text in range(len(gradients)):
            for at in range(ends[text], ends[text + 1]):
                for column in range(width):
                    values[own[at], column] += sizes[at] * gradients[text, column]


@kernel
def _thinned(
    offsets: Longs,
    rows: Ints,
    weights: Floats,
    spared: NDArray[np.bool_],
    rates: Floats,
    state: np.uint64,
) -> tuple:
    room = offsets[-1] - offsets[0] + 1
    ends, filled = np.zeros(len(offsets), np.int64), 0
    kept_rows, kept_weights = np.empty(room, np.int32), np.empty(room, np.float32)
    for text in range(len(spared)):
        least, gain = np.uint64(rates[text] * 2**32), np.float32(1 / (1 - rates[text]))
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + spared[text]])):
            # Knuth's linear congruential generator, whose upper bits are random enough for this.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            kept_rows[np.uint64(filled)] = rows[at]
            kept_weights[np.uint64(filled)] = weights[at] * gain
            filled += int(state >> np.uint64(32) >= least)
        ends[text + 1] = filled
    return ends, kept_rows[:filled], kept_weights[:filled]
