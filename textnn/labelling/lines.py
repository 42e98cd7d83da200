"""A record as the lines that a terminal shows: wrapped between words, and harmless."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wcwidth import wrap

from textnn.files.reading.names import ANY_TEXT_NAME, folded

_LONGEST_CELL = 300  # characters


class Line(NamedTuple):
    style: str
    text: str


def record_lines(text: str, context: Mapping[str, str], width: int) -> list[Line]:
    """A column such as a title goes above the text. Others go below, so as not to push it away."""
    shown = {name: f"{name}: {cell[:_LONGEST_CELL]}" for name, cell in context.items()}
    above = [shown.pop(name) for name in context if folded(name) in ANY_TEXT_NAME]
    parts = [("bold", above), ("", [text]), ("italic", shown.values())]
    return [Line(style, line) for style, own in parts for x in own for line in _wrapped(x, width)]


def _wrapped(text: str, width: int) -> Iterator[str]:
    for paragraph in filter(str.strip, text.split("\n")):
        yield from wrap(visible(paragraph), width, break_on_hyphens=False)


def visible(text: str) -> str:
    """Escape the control characters, which a terminal would otherwise act on."""
    return "".join(
        char.encode("unicode_escape").decode() if _is_command(char) else char
        for char in text.rstrip("\r").replace("\t", " ")
    )


def _is_command(char: str) -> bool:
    is_override = "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"  # bidi controls
    return is_override or unicodedata.category(char) in ("Cc", "Zl", "Zp")
