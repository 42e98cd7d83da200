"""Cell values as text, and the guard that keeps CSV cells from running as formulas."""

import re
from typing import Any

NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
# Apostrophes that a text already has are guarded too, so that reading undoes writing exactly.
_FORMULA = re.compile(rf"'*+(?=[=+\-@\t\r])(?!{NUMBER.pattern}\Z)")
FORMULA_STARTS = "'=+-@\t\r"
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
