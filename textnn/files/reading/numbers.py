"""Numbers as spreadsheets write them, with a point or a comma for the decimal mark."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf, isfinite, nan
from numbers import Real
from typing import Any

import numpy as np

from textnn.files.reading.cells import as_text
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

MARKS = (".", ",")
# A reading is NaN for a cell with no value, and infinite for one that is no number.
_MISSING = {"", "-", "–", "—", "?", "n/a", "#n/a", "na", "<na>", "nan", "null", "none", "\\n"}
_UNIT = r"(?:[A-Z]{0,2}\$|[A-Z]{3}|kr\.?|zł|Kč|%)"
_DRESSED = re.compile(rf"([-+]?) ?{_UNIT}? ?([-+]?)([\d.,' ]*\d\.?)([eE][-+]?\d+)? ?{_UNIT}?(-?)")
# Digits are grouped in threes, or in India in twos before the last three.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d\d\d?)*[{other}' ]\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}


def readings(cells: Sequence[Any]) -> np.ndarray:
    """Return a row for each cell, with its value under each decimal mark."""
    cells = [cell if isinstance(cell, str | Real) else as_text(cell) for cell in cells]
    distinct = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    found = np.array(list(map(_read, distinct)), float).reshape(-1, len(MARKS))
    return found[list(map(distinct.__getitem__, cells))]


def _read(cell: Any) -> list[float]:
    if not isinstance(cell, str):
        return [float(cell) if not abs(cell) > 1e308 else inf] * len(MARKS)
    if cell.isdecimal():
        return [float(cell)] * len(MARKS)
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-").replace("’", "'")
    if not text.isascii():
        text = "".join("$" if unicodedata.category(char) == "Sc" else char for char in text)
    if text.strip("$ ").lower() in _MISSING:
        return [nan] * len(MARKS)
    is_bracketed = text.endswith(")") and text.lstrip("$ ").startswith("(")  # as accountants do
    if not (parts := _DRESSED.fullmatch(re.sub(r"[()]", "", text) if is_bracketed else text)):
        return [inf] * len(MARKS)
    sign = -1 if is_bracketed or "-" in parts[1] + parts[2] + parts[5] else 1
    return [_value(parts[3].strip(), parts[4] or "", mark, sign) for mark in MARKS]


def _value(digits: str, exponent: str, mark: str, sign: int) -> float:
    if not (parts := _DIGITS[mark].fullmatch(digits)):
        return inf
    value = float(re.sub(r"\D", "", parts[1]) + f".{parts[2] or 0}{exponent}")
    return sign * value if isfinite(value) else inf


def under_mark(cells: Sequence[Any], mark: str | None) -> np.ndarray:
    """Parse cells with a model's decimal mark. A cell that has only one valid reading takes that.

    An ambiguous cell such as 1,234 becomes infinite (no number) if other cells clearly use the
    other mark. So does an ambiguous cell with a comma, if neither the model nor these cells show a
    mark.
    """
    if mark != ",":
        with suppress(ValueError, TypeError, OverflowError):  # plain numbers need no pattern
            return np.fromiter(map(float, cells), float, len(cells))
    own, other = readings(cells).T[:: -1 if mark == "," else 1]
    differ = np.isfinite(own) & np.isfinite(other) & (own != other)
    is_other = np.isinf(own) & np.isfinite(other)
    is_open = mark is None and not (np.isinf(other) & np.isfinite(own)).any()
    is_doubted = is_other.any() | is_open & (abs(own) > abs(other))
    return np.where(differ & is_doubted, inf, np.where(is_other, other, own))


def settled_mark(both: np.ndarray, what: str, place: Callable[[int], str]) -> str | None:
    """Return the decimal mark that a column's readings show, or None if it makes no difference."""
    by_point, by_comma = both.T
    points, commas = np.flatnonzero(np.isinf(by_comma)), np.flatnonzero(np.isinf(by_point))
    if len(points) and len(commas):
        raise TextnnError(
            f"{what} has a decimal point at {place(points[0])}, and a decimal comma at "
            f"{place(commas[0])}. Write all of them one way"
        )
    if len(points) or len(commas):
        return "." if len(points) else ","
    filled = ~np.isnan(by_point)
    if not len(unclear := np.flatnonzero(filled & (by_point != by_comma))):
        return None
    if (abs(by_point) < abs(by_comma))[filled].all():  # all have a point and three decimals
        return "."
    row = unclear[0]
    raise TextnnError(
        f"{place(row)}: {what} could be {by_point[row]:g} or {by_comma[row]:g}, and no other row "
        f"shows which. Give {Option('decimal_mark', '.')} or {Option('decimal_mark', ',')}"
    )
