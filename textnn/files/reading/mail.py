"""One mail, as a mail program shows it. Real mail is often malformed, so no fault stops it."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header

import webencodings

from textnn.files.reading import charsets, mime
from textnn.files.reading.pages import declared_charset, visible_text

_ENCODED_WORD = r"=\?[\w*:.-]+\?[BbQq]\?[ ->@-~]*\?="
# A character may span two words. The bound keeps `decode_header` quick.
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD}){{,100}}", re.ASCII)
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BEYOND_TWO_BYTES = re.compile("[^\0-\u07ff]")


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
            message = mime.parsed(data.lstrip())
            body = "\n\n".join(filter(None, self._shown(message)))
        except (ValueError, TypeError, LookupError):  # parameters that defeat the parser
            message = mime.parsed(data.lstrip(), headers_only=True)
            body, self.is_malformed = self._decoded(message.content, None), True
        self._raw = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
        subject = self.header("subject")
        text = "\n\n".join(filter(None, (subject, body)))
        self.record = {"text": text, "subject": subject, "body": body}
        self.record |= {name: self.header(name) for name in ("from", "to", "date")}

    def has_header(self, name: str) -> bool:
        return name.lower() in self._raw

    def header(self, name: str) -> str:
        """The first header of this name, decoded and on one line, or an empty string."""
        text = self._raw.get(name.lower(), "")
        if not text.isascii() or "\x1b" in text:  # ISO 2022 has only escapes and ASCII
            data = text.encode("ascii", "surrogateescape")
            text = self._decoded(data, self._charset, is_raw=True)
        return " ".join(_ENCODED_WORDS.sub(self._words, text).split())

    def _shown(self, part: mime.Part) -> list[str]:
        """The texts that are no attachments."""
        kind, texts = part.get_content_type(), []
        if part.is_multipart():
            texts = self._shown_within(part, are_alternatives=kind == "multipart/alternative")
        elif kind in ("text/plain", "text/html") or kind.startswith("multipart/"):
            texts = [self._text(part, is_page=kind == "text/html")]
        self.is_malformed |= bool(part.defects) or part.is_past_limit
        return texts

    def _shown_within(self, whole: mime.Part, are_alternatives: bool) -> list[str]:
        """Of alternatives, the last with any text is the one to show."""
        texts: list[str] = []
        for part in whole.get_payload():
            if not isinstance(part, mime.Part) or (disposition := part.disposition) == "attachment":
                continue
            if are_alternatives:
                own = self._shown(part)
                texts = own if any(own) or not texts else texts
            # Some programs name the body, and others mark an attachment by its name alone.
            elif disposition or not (texts and part.get_filename()):
                texts += self._shown(part)
        return texts

    def _text(self, part: mime.Part, is_page: bool) -> str:
        data, parameters = part.content, part.parameters()
        charset = parameters.get("charset") or (declared_charset(data) if is_page else None)
        self._charset, text = self._charset or charset, self._decoded(data, charset)
        if is_page:
            return visible_text(text)
        text = text.replace("\r\n", "\n")
        if parameters.get("format") == "flowed":
            text = "".join(_unflowed(text, deletes_space=parameters.get("delsp") == "yes"))
        return text.strip()

    def _words(self, found: re.Match[str]) -> str:
        try:
            return "".join(self._decoded(*word) for word in decode_header(found[0]))
        except HeaderParseError:
            self.is_malformed = True
            return found[0]

    def _decoded(self, data: bytes, charset: str | None, is_raw: bool = False) -> str:
        declared = charsets.python_codec(charset) or "utf-8"
        if (text := _evident_utf8(data, declared)) is not None:
            self.is_malformed |= declared != "utf-8" and not is_raw
            return text
        # UTF-7 can hold half a character.
        text = charsets.decode(data, declared).encode(errors="replace").decode()
        if not (replaced := text.count("\ufffd")):
            return text
        self.is_malformed = True
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
        return text if replaced <= beyond_ascii / 2 else data.decode(self._last_resort, "replace")


def _evident_utf8(data: bytes, declared: str) -> str | None:
    """Other bytes are hardly ever valid UTF-8 by chance.

    The exception is a few East Asian characters, which may pass for letters of two bytes.
    """
    if not data.isascii():
        with suppress(UnicodeDecodeError):
            text = data.decode()
            if declared not in charsets.EAST_ASIAN or _BEYOND_TWO_BYTES.search(text):
                return text
    return None


def _unflowed(text: str, deletes_space: bool) -> Iterator[str]:
    """Join the lines that the sender wrapped, which end in a space (RFC 3676)."""
    flowing = None  # the quote marks of the line before, if it goes on
    for line in text.split("\n"):
        unquoted = line.lstrip(">")
        marks, words = line[: len(line) - len(unquoted)], unquoted.removeprefix(" ")
        is_signature = words == "-- "
        if marks != flowing or is_signature:
            yield f"\n{marks} " if marks else "\n"
        flowing = marks if words.endswith(" ") and not is_signature else None
        yield words[:-1] if deletes_space and flowing is not None else words
