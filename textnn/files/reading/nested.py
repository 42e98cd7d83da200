"""Lists and records inside a cell, and the dotted paths that reach into them."""

import re
from collections.abc import Iterator
from typing import Any

from textnn.files.reading.chats import Turns, is_chat, role_of, spoken

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?+\d*+|True|False""")
# NumPy prints ['a' 'b'], which Python would read as the one string 'ab'.
_WITHOUT_COMMAS = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:\s++|(?=\])))++\]")
# NumPy 2 prints np.str_('a') within a list, and array([...], dtype=object) around one.
_NUMPY_ITEM = re.compile(rf"np\.(?:True|False)_|np\.\w+\(({_ITEM.pattern})\)")
_CALL = re.compile(r"array\(\[(.*)\](?:,\s*dtype=[^()]*)?\)|c\(([\"\d].*,.*)\)", re.DOTALL)
_DEEPEST = 8


def unpacked(value: Any) -> Any:
    """The list or mapping that a cell spells as JSON, Python, NumPy or R would, or the value."""
    if not isinstance(value, str):
        return value
    cell = value.strip()
    if cell in ("set()", "character(0)"):
        return []
    if call := _CALL.fullmatch(cell):
        cell = f"[{call[1] or call[2] or ''}]"
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return value
    import ast
    import json

    cell = _NUMPY_ITEM.sub(lambda item: item[1] or item[0][3:-1], cell)
    if _WITHOUT_COMMAS.fullmatch(cell):
        cell = f"[{','.join(_ITEM.findall(cell))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            found = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(found, set):
            return sorted(found, key=str)
        if isinstance(found, tuple):  # (0, 10) is more likely a range's name than two labels
            return list(found) if all(isinstance(item, str) for item in found) else value
        return found if isinstance(found, list | dict) else value
    return value


def is_record(value: Any) -> bool:
    """Whether the value is a mapping, or a list of them."""
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def follow(value: Any, path: str) -> Any:
    """What lies at the path, or None. Values gathered from a list's items come as a tuple."""
    found = tuple(_reached(unpacked(value), path))
    return found if len(found) > 1 else next(iter(found), None)


def _reached(value: Any, path: str) -> Iterator[Any]:
    step, _, rest = path.partition(".")
    if is_chat(value) and (turns := spoken(value, step)):
        yield Turns([follow(t, rest) for t in turns], turns.is_over) if rest else turns
        return
    if isinstance(value, list) and not step.isdecimal():
        for item in value:
            yield from _reached(item, path)
        return
    inner = None
    if isinstance(value, dict):
        step, rest = (path, "") if path in value else (step, rest)
        inner = value.get(step)
    elif isinstance(value, list) and int(step) < len(value):
        inner = value[int(step)]
    if rest:
        yield from _reached(inner, rest)
    elif inner is not None:
        yield inner


def leaves(value: Any, path: str) -> Iterator[str]:
    """The paths to a value's innermost parts, with repeats."""
    if not is_record(value) or path.count(".") >= _DEEPEST:
        yield path
    elif isinstance(value, list):
        yield from (f"{path}.{role_of(turn)}" for turn in (value if is_chat(value) else ()))
        for item in value:
            yield from leaves(item, path)
    else:
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
