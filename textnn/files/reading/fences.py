"""The Markdown fence around a table that was pasted from a chat or a page."""

import re
from collections.abc import Iterator

from textnn.files.reading.decoding import Block

OPENING_FENCE = re.compile(r"\s*```+ ?\w*[ \t\r]*\n")
_CLOSING_FENCE = re.compile(r"```+\s*")


def unfenced(blocks: Iterator[Block]) -> Iterator[Block]:
    """Leave out Markdown's fence, which is the first and the last line that are not blank."""
    is_inside = False
    held: list[Block] = []  # a fence, which is the closing one if only blank lines follow
    for line, text in blocks:
        if not is_inside and (fence := OPENING_FENCE.match(text)):
            is_inside, text = True, "\n" * fence[0].count("\n") + text[fence.end() :]
        if text.strip():
            yield from held
            start = text.rstrip().rfind("\n") + 1
            held = []
            if _CLOSING_FENCE.fullmatch(text, start):
                held, text = [(line + text.count("\n", 0, start), text[start:])], text[:start]
        elif held:
            held.append((line, text))
            continue
        if text:
            yield line, text
