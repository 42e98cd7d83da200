"""Lists and records inside a cell, and the dotted paths that reach into them."""

import re
from collections.abc import Iterator
from typing import Any

from textnn.files.reading.cells import as_text
from textnn.files.reading.chats import Turns, is_chat, role_of, spoken
from textnn.files.reading.names import find

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?+\d*+|True|False""")
# NumPy prints ['a' 'b'], which Python would read as the one string 'ab'.
_WITHOUT_COMMAS = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:\s++|(?=\])))++\]")
# NumPy 2 prints np.str_('a') within a list, and array([...], dtype=object) around one.
_NUMPY_ITEM = re.compile(rf"np\.(?:True|False)_|np\.\w+\(({_ITEM.pattern})\)")
_CALL = re.compile(r"array\(\[(.*)\](?:,\s*dtype=[^()]*)?\)|c\(([\"\d].*,.*)\)", re.DOTALL)
LIST_START = re.compile(r"""\[\s*+[{"'\]]""")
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
    if cell.startswith('{"') and '}|{"' in cell:  # a chat, in a table that 0.5 wrote to be labelled
        cell = "[" + cell.replace('}|{"', '},{"') + "]"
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


def text_of(cell: Any) -> str:
    """A cell's text. Pieces are joined, and of a chat only the user's turns count."""
    if isinstance(cell, tuple):  # what a path has gathered from a list's items
        return " ".join(map(text_of, cell))
    if isinstance(cell, str) and not LIST_START.match(cell):
        return cell
    if is_chat(value := unpacked(cell)):
        return text_of(spoken(value, "user"))
    if not are_pieces(value):
        return as_text(cell)
    texts = [piece.get("text") or "" if isinstance(piece, dict) else piece for piece in value]
    if dict not in map(type, value):  # tokens or sentences
        return ("\n" if any(" " in text for text in texts) else " ").join(texts)
    # Styled pieces bring their own spaces. A message's parts, each of the type "text", do not.
    are_parts = str not in map(type, value) and str(value[0].get("type", "text")).endswith("text")
    return (" " if are_parts else "").join(filter(None, texts))


def are_pieces(value: Any) -> bool:
    """Whether this is a list of strings, which may be styled as {"type": "bold", "text": ...}."""
    if not isinstance(value, list) or not set(map(type, value)) <= {str, dict}:
        return False
    kinds = {type(piece.get("text")) for piece in value if isinstance(piece, dict)}
    return not kinds or kinds - {type(None)} == {str}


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
        inner = value.get(step if step in value else find(list(map(str, value)), step))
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
        roles = filter(None, map(role_of, value)) if is_chat(value) else ()
        yield from (f"{path}.{role}" for role in roles)
        for item in value:
            yield from leaves(item, path)
    else:
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
