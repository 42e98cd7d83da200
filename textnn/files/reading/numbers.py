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
_MISSING |= {"-nan", "+nan"}  # as `float` takes them
# Any other three capitals, as in JAN 2026 or ABC1234, make a date or a code.
_CURRENCIES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR"
    "|ISK|JPY|KES|KRW|KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|OMR|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB"
    "|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_UNIT = rf"(?:[A-Z]{{0,2}}\$|{_CURRENCIES}|kr\.?|zł|Kč|%)"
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
    """Parse each cell by itself, with a model's decimal mark. One that contradicts it is infinite.

    A model whose rows showed no mark takes a point, but not a comma that could be a decimal one.
    """
    kinds = set(map(type, cells))
    if kinds <= {int, float} or (kinds == {str} and mark != "," and "_" not in "".join(cells)):
        with suppress(ValueError, OverflowError):  # plain numbers need no pattern
            return np.fromiter(map(float, cells), float, len(cells))
    by_point, by_comma = readings(cells).T
    if mark is None:
        return np.where(abs(by_comma) < abs(by_point), inf, by_point)
    return by_comma if mark == "," else by_point


def settled_mark(
    both: np.ndarray, what: str, place: Callable[[int], str], given: str | None = None
) -> str | None:
    """Return the decimal mark that a column's readings show, or None if it makes no difference."""
    by_point, by_comma = both.T
    points, commas = np.flatnonzero(np.isinf(by_comma)), np.flatnonzero(np.isinf(by_point))
    if len(points) and len(commas):
        raise TextnnError(
            f"{what} has a decimal point at {place(points[0])}, and a decimal comma at "
            f"{place(commas[0])}. Write all of them one way"
        )
    shown = "." if len(points) else "," if len(commas) else given
    if given not in (None, shown):
        row = [*points, *commas][0]
        raise TextnnError(f"{place(row)}: {what} {has_other_mark(str(shown))}")
    if shown:
        return shown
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


def has_other_mark(mark: str) -> str:
    """The end of a message about a cell that contradicts the decimal mark in force."""
    other, flag = MARKS[mark == "."], Option("decimal_mark", mark)
    return f"has {mark!r} for its decimal mark. Write it with {other!r}, or give {flag}"
