"""One mail, as a mail program shows it. Real mail is often malformed, so no fault stops it."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser

import webencodings

from textnn.files.reading.pages import declared_charset, python_codec, visible_text

_HEADERS = ("subject", "from", "to", "date")
_ENCODED_WORD = r"=\?[\w*:.-]+\?[BbQq]\?[ ->@-~]*\?="
# A character may span two words. The bound keeps `decode_header` quick.
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD}){{,100}}")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Mail:
    def __init__(self, data: bytes, encoding: str) -> None:
        """`encoding` is for bytes that are neither UTF-8 nor what the mail says."""
        self.is_malformed = False
        self._last_resort = "cp1252" if codecs.lookup(encoding).name == "utf-8" else encoding
        # The charset of the first text part, which is assumed for unencoded headers too.
        self._charset: str | None = None
        if data.startswith(_MARKS):
            data = webencodings.decode(data, "utf-8")[0].encode()
        try:
            message = BytesParser().parsebytes(data.lstrip())
            body = "\n\n".join(self._shown(message))
        except (ValueError, TypeError, LookupError, RecursionError):  # parts that defeat the parser
            message = BytesParser().parsebytes(data.lstrip(), headersonly=True)
            body, self.is_malformed = self._decoded(_content(message), None), True
        raw = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
        subject, *others = (self._header(raw.get(name, "")) for name in _HEADERS)
        text = "\n\n".join(filter(None, (subject, body)))
        self.record = {"text": text, "subject": subject, "body": body}
        self.record |= zip(_HEADERS[1:], others, strict=True)

    def _shown(self, part: Message, is_whole: bool = True) -> Iterator[str]:
        """The texts that are no attachments. Of alternatives, the last is the one to show."""
        disposition, kind = part.get_content_disposition(), part.get_content_type()
        is_file = disposition == "attachment" or (not disposition and part.get_filename())
        if is_file and not is_whole:
            return
        if part.is_multipart():
            parts = [inner for inner in part.get_payload() if isinstance(inner, Message)]
            shown = [list(self._shown(inner, is_whole=False)) for inner in parts]
            shown = list(filter(None, shown))
            for texts in shown[-1:] if kind == "multipart/alternative" else shown:
                yield from texts
        elif kind in ("text/plain", "text/html") or kind.startswith("multipart/"):
            data, is_page = _content(part), kind == "text/html"
            charset = part.get_content_charset() or (declared_charset(data) if is_page else None)
            self._charset, text = self._charset or charset, self._decoded(data, charset)
            if text := visible_text(text) if is_page else text.replace("\r\n", "\n").strip():
                yield text
        self.is_malformed |= bool(part.defects)

    def _header(self, value: str) -> str:
        text = self._decoded(value.encode("ascii", "surrogateescape"), self._charset, is_raw=True)
        return " ".join(_ENCODED_WORDS.sub(self._words, text).split())

    def _words(self, found: re.Match[str]) -> str:
        try:
            return "".join(self._decoded(*word) for word in decode_header(found[0]))
        except HeaderParseError:
            self.is_malformed = True
            return found[0]

    def _decoded(self, data: bytes, charset: str | None, is_raw: bool = False) -> str:
        """UTF-8 is tried first, since other bytes are hardly ever valid UTF-8 by chance."""
        if is_raw and data.isascii():
            return data.decode()
        declared = python_codec(charset) or "utf-8"
        for codec in ([] if data.isascii() else ["utf-8"]) + [declared]:
            with suppress(ValueError):
                text = data.decode(codec)
                self.is_malformed |= codec != declared and not is_raw
                return text.encode().decode()  # UTF-7 can hold half a character
        self.is_malformed = True
        text = data.decode(declared, "replace").encode(errors="replace").decode()
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
        is_mostly_valid = text.count("\ufffd") <= beyond_ascii / 2
        return text if is_mostly_valid else data.decode(self._last_resort, "replace")


def _content(part: Message) -> bytes:
    if transfer := part["Content-Transfer-Encoding"]:  # the parser knows it only without spaces
        part.replace_header("Content-Transfer-Encoding", str(transfer).strip(' \t\r\n";'))
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""
