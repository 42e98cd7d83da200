"""The Markdown fence around a table that was pasted from a chat or a page."""

import re
from collections.abc import Iterator
from itertools import chain

OPENING_FENCE = re.compile(r"\A(\s*)```+ ?\w*(?=[ \t\r]*\n)")
_CLOSING_FENCE = re.compile(rb"^```+\s*\Z", re.MULTILINE)


def unfenced(parts: Iterator[bytearray]) -> Iterator[bytearray]:
    """Remove the fences from runs of whole lines. The closing one has only blank lines after it."""
    held = bytearray()
    for part in chain([bytearray(re.sub(rb"```.*", b"", next(parts), count=1))], parts):
        part, held = held + part, bytearray()
        if fence := _CLOSING_FENCE.search(part):
            part, held = part[: fence.start()], part[fence.start() :]
        if part:
            yield part
