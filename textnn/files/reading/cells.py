"""Cell values as text, what a column of them looks like, and the guard against CSV formulas."""

import re
from typing import Any

NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
# Numbers, dates and times; ASCII codes with a digit; addresses.
_CODE = re.compile(r"[\d\W_TZ]*\d[\d\W_TZ]*|(?=[!-~]*[\d@])[!-~]+|https?://\S+")
# A cell that a spreadsheet would run as a formula is written with an apostrophe in front. One that
# already has apostrophes there gets another, so that reading undoes writing exactly.
_FORMULA = re.compile(rf"'*+(?=[=+\-@\t\r])(?!{NUMBER.pattern}\Z)")
GUARDED = re.compile(r"'[=+\-@\t\r]")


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
