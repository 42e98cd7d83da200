"""Decisions as lines of label<TAB>probability, with no Python object for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from textnn.compiled import Bytes, Floats, Longs, helper, kernel, lanes
from textnn.tasks.decisions import Decisions
from textnn.text.texts import Texts

_ONE_LINE = str.maketrans("\t\n\r", "   ")
_DIGITS = 6
_LONGEST_NUMBER = len("0.000123456")
_STRIDE = 32  # bytes that are copied at once
_TENS = np.array([float(10**power) for power in range(52)])  # enough for the least float32
_TAB, _NEWLINE, _POINT, _ZERO, _MINUS, _E = b"\t\n.0-e"


class Printer:
    def __init__(self, labels: Sequence[Any], digits: int) -> None:
        """With no labels, each line is a number with so many significant digits."""
        names = [f"{str(label).translate(_ONE_LINE)}\t" for label in labels]
        self._names, self._digits = Texts.of([*names, " " * _STRIDE]), digits

    def __call__(self, decisions: Decisions) -> Any:
        counts, columns, values, _ = decisions
        if len(names := self._names) == 1:
            templates = np.array(["\n", f"%.{self._digits}g\n"], object)
            return ("".join(templates[counts].tolist()) % tuple(values.tolist())).encode()
        columns = np.ascontiguousarray(columns)
        return _lines(counts, columns, values, names.data, names.starts, names.ends).data


@helper
def put_probability(out: Bytes, at: int, value: np.float32) -> int:
    """Write a number from 0 to 1 as `%.6g` does, and return the position after it."""
    if not value > 0:
        out[at] = _ZERO
        return at + 1
    # A float32 times a small power of ten is exact as a float64, so even ties round as in C.
    places = np.int64(value < 1)  # to the first digit
    digits = np.uint32(np.rint(value * _TENS[places + _DIGITS - 1]))
    while value * _TENS[places] < 1:
        places += 1
        digits = np.uint32(np.rint(value * _TENS[places + _DIGITS - 1]))
    if digits == 10**_DIGITS:
        digits, places = np.uint32(10 ** (_DIGITS - 1)), places - 1
    is_fraction = 0 < places <= 4
    for place in range(_DIGITS):
        out[at + place] = _ZERO
    first = at + places + 1 if is_fraction else at + 1
    for place in range(_DIGITS - 1, -1, -1):
        tens = np.uint32(digits // np.uint32(10))
        out[first + place], digits = _ZERO + digits - tens * np.uint32(10), tens
    if not is_fraction:
        out[at] = out[first]
    out[at + 1] = _POINT
    end = first + _DIGITS
    while out[end - 1] == _ZERO:
        end -= 1
    end -= out[end - 1] == _POINT
    if places <= 4:
        return end
    out[end], out[end + 1] = _E, _MINUS
    out[end + 2], out[end + 3] = _ZERO + places // 10, _ZERO + places % 10
    return end + 4


@kernel
def _lines(
    counts: Longs, columns: Longs, values: Floats, names: Bytes, starts: Longs, ends: Longs
) -> Bytes:
    room = len(counts) + _STRIDE
    for column in columns:
        room += ends[column] - starts[column] + _LONGEST_NUMBER + 1
    out, at, shown = np.empty(room, np.uint8), 0, 0
    for count in counts:
        for _ in range(count):
            if columns[shown] < 0:  # a target with no answer has two empty cells
                out[at] = out[at + 1] = _TAB
                at, shown = at + 2, shown + 1
                continue
            start, end = starts[columns[shown]], ends[columns[shown]]
            for source in range(start, end, _STRIDE):
                lanes.store(out, at + source - start, lanes.load(names, source, _STRIDE))
            at = put_probability(out, at + end - start, values[shown])
            out[at] = _TAB
            at, shown = at + 1, shown + 1
        at += count == 0  # an empty line needs a byte; otherwise the newline replaces the last tab
        out[at - 1] = _NEWLINE
    return out[:at]
