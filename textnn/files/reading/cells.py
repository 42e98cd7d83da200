"""Cell values as text, what a column of them looks like, and the guard against formulas."""

import re
from collections import Counter
from typing import Any

NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
# Numbers, dates and times; ASCII codes with a digit; addresses.
_CODE = re.compile(r"[\d\W_TZ]*\d[\d\W_TZ]*|(?=[!-~]*[\d@])[!-~]+|https?://\S+")
# A cell that a spreadsheet would run as a formula is written with an apostrophe in front. One that
# already has apostrophes there gets another, so that reading undoes writing exactly.
_FORMULA = re.compile(rf"'*+(?=[=+\-@\t\r])(?!{NUMBER.pattern}\Z)")
GUARDED = re.compile(r"'[=+\-@\t\r]")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓", "✔"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
# As Excel saves them in other languages.
_FLAGS |= dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), True)
_FLAGS |= dict.fromkeys(("falsch", "faux", "falso", "onwaar"), False)
_NOT_JUDGED = ("-1", "-1.0")  # as Hugging Face and Kaggle mark their test rows


def guard(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def as_text(value: Any) -> str:
    """Any cell as text. A missing value is empty, and a nested one is JSON."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        import json

        return json.dumps(value, ensure_ascii=False, default=as_text)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def as_texts(values: list[Any]) -> list[str]:
    return values if set(map(type, values)) <= {str} else list(map(as_text, values))


def is_blank(row: Any) -> bool:
    return not any(as_text(cell).strip() for cell in row)


def flag(value: Any) -> bool | None:
    """Whether the value says yes or no; None if it says neither."""
    return _FLAGS.get(as_text(value).strip().lower())


def are_flags(cells: Counter[str]) -> bool:
    """Whether at least 95% of a column's non-empty cells are flags, such as 1 and 0."""
    others = (
        rows for cell, rows in cells.items() if flag(cell) is None and cell not in _NOT_JUDGED
    )
    return sum(others) <= cells.total() / 20


def is_code(cell: str) -> bool:
    return len(cell) < 300 and bool(_CODE.fullmatch(cell))


def are_codes(cells: list[str]) -> bool:
    """Whether nearly all of a column's non-empty cells are numbers, dates, ids or addresses."""
    return sum(map(is_code, cells)) >= 0.9 * len(cells)


def are_classes(cells: list[str]) -> bool:
    """Whether a column's non-empty cells repeat, as labels do."""
    return 0 < len(set(cells)) <= len(cells) / 2


def is_prose(cells: list[str]) -> bool:
    """Whether most non-empty cells have several words, or are long in a script without spaces."""
    return sum(" " in cell or len(cell.encode()) > 40 for cell in cells) > len(cells) / 2
