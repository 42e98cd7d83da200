"""A mail's parts, from Python's parser, which is kept from the input that it is slow on."""

import re
from email.message import Message
from email.parser import BytesParser
from typing import Any

DEEPEST = 32  # parts within parts; the parser tests each line against every open boundary
# Splitting a header into parameters takes time in proportion to their number times its length.
MOST_PARAMETERS, LONGEST_WITH_PARAMETERS = 64, 8000
_FIRST_WORD = re.compile(r'(?:[\s"]|\([^)]*+\))*+([^\s;"(]*)')


class Part(Message):
    """Knows its depth, and reads the values that describe it without their comments."""

    depth = 0
    is_past_limit = False
    _content_type = ""

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1  # the parser attaches a part before it reads it
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if (key := name.lower()) == "content-transfer-encoding":
            value = _first_word(value)
        elif key in ("content-type", "content-disposition"):
            kept = ";".join(value[:LONGEST_WITH_PARAMETERS].split(";")[: MOST_PARAMETERS + 1])
            self.is_past_limit |= kept != value
            value = kept
        super().set_raw(name, value)

    def get_content_type(self) -> str:
        """The parser asks again for each inner part, so the headers are searched only once."""
        self._content_type = self._content_type or self._declared_type()
        return self._content_type

    def _declared_type(self) -> str:
        kind = _first_word(str(self.get("content-type", self.get_default_type())))
        if self.depth >= DEEPEST and kind.startswith(("multipart/", "message/")):
            self.is_past_limit = True
            return "text/plain"
        return kind if kind.count("/") == 1 else "text/plain"

    @property
    def disposition(self) -> str:
        return _first_word(str(self.get("content-disposition", "")))

    def parameters(self) -> dict[str, str]:
        """The first word of each parameter of Content-Type. RFC 2231's come as tuples."""
        return {
            name: _first_word(value if isinstance(value, str) else value[2])
            for name, value in reversed(self.get_params([])[1:])
        }

    @property
    def content(self) -> bytes:
        content = self.get_payload(decode=True)
        return content if isinstance(content, bytes) else b""


def parsed(data: bytes, headers_only: bool = False) -> Part:
    return BytesParser(Part).parsebytes(data, headers_only)


def _first_word(value: str) -> str:
    found = _FIRST_WORD.match(value)
    return found[1].lower() if found else ""
