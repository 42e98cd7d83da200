"""Bytes to blocks of whole lines."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, TypeVar

import webencodings

from textnn.errors import TextnnError
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG, Source

Block = tuple[int, str]  # the first line's number, and lines that each end in "\n"
Records = TypeVar("Records", bound=Sequence[Any])

UNDECODED = re.compile("[\ud800-\udfff]")


def is_damaged(text: str) -> bool:
    if text.isascii():
        return False
    try:
        text.encode()  # far quicker than a search
    except UnicodeEncodeError:
        return True
    return False


def invalid_bytes(source: Source) -> str:
    return (
        f"the bytes are not valid {source.options.encoding}. Name the file's encoding, such as "
        "--encoding cp1252 (Western Windows) or --encoding latin-1"
    )


def _characters(source: Source, chunks: Iterator[bytes]) -> Iterator[str]:
    """Invalid bytes come as lone surrogates, so that their line can be named or set aside."""
    name, start = source.options.encoding, next(chunks, b"")
    "".encode(name)  # refuses codecs that are not for text
    _, encoding = webencodings.decode(start[:3], webencodings.Encoding(name, codecs.lookup(name)))
    is_wide = encoding.codec_info.name.startswith(("utf-16", "utf-32"))
    errors = "surrogatepass" if is_wide else "surrogateescape"
    decoder = webencodings.IncrementalDecoder(encoding, errors)
    for chunk in chain([start], chunks):
        # The decoder would wait for a third byte, to rule out a byte-order mark.
        yield decoder.decode(chunk, final=source.delivered < 3 and chunk.endswith(b"\n"))
    try:
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError:  # the file ends within a wide character
        yield "\udc00"


def _line_feeds(pieces: Iterable[str]) -> Iterator[str]:
    """Translate a file whose lines end in CR alone. In other files a lone CR is part of a text."""
    translate, held = None, ""
    for piece in pieces:
        text = held + piece
        text, held = (text[:-1], "\r") if text.endswith("\r") else (text, "")
        if translate is None and (first := re.search(r"\r*+\n|\r+", text)):
            translate = "\n" not in first[0] and text.count("\r") > text.count("\n")
        yield text.replace("\r\n", "\n").replace("\r", "\n") if translate else text
    yield "\n" if held else ""


def decoded(source: Source, chunks: Iterator[bytes] | None = None) -> Iterator[Block]:
    """The file's characters as they arrive, each piece with the number of the line it starts in."""
    pieces = _line_feeds(_characters(source, chunks or source.chunks()))
    return _numbered(source, pieces, 1, is_start=True)


def is_utf8_with_line_feeds(source: Source, start: bytes) -> bool:
    """Whether a file's first bytes show that `resumed` can read it from any line on."""
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_utf8 = codecs.lookup(source.options.encoding).name == "utf-8" and not is_wide
    return is_utf8 and bool(re.match(rb"[^\r\n]*+\r*+\n", start))


def resumed(source: Source, chunks: Iterable[bytes], line: int) -> Iterator[Block]:
    pieces = codecs.iterdecode(chunks, "utf-8", "surrogateescape")
    return _numbered(source, pieces, line, is_start=False)


def _numbered(source: Source, pieces: Iterable[str], line: int, is_start: bool) -> Iterator[Block]:
    try:
        for index, text in enumerate(filter(None, pieces)):
            _check(source, line, text, is_first=is_start and index == 0)
            yield line, text
            line += text.count("\n")
    except UnicodeDecodeError as error:  # UTF-32 and ISO 2022 cannot go on after every fault
        line += error.object.count(b"\n", 0, error.start)
        raise source.error(line, invalid_bytes(source)) from None
    except (LookupError, UnicodeError) as error:
        name = source.options.encoding
        raise TextnnError(f"cannot read {source.name} with --encoding {name}: {error}") from None


def _check(source: Source, line: int, text: str, is_first: bool) -> None:
    damaged = is_damaged(text)
    if is_first and text.count("\0") > (0 if damaged else max(8, len(text) // 4)):
        raise TextnnError(
            f"{source.name} is binary, not text. Give a compressed, Parquet or xlsx file its "
            "usual ending or an --input-format, and UTF-16 an --encoding such as utf-16-le"
        )
    if damaged and not source.options.rejects:
        before = UNDECODED.split(text, maxsplit=1)[0]
        raise source.error(line + before.count("\n"), invalid_bytes(source))
    source.damaged |= damaged


def whole_lines(source: Source, pieces: Iterable[Block]) -> Iterator[Block]:
    parts: list[str] = []
    size, line, text = 0, 0, ""
    for line, text in pieces:
        end = text.rfind("\n") + 1
        size += text.find("\n") if end else len(text)
        if size > RECORD_LIMIT:
            raise source.error(line, f"{TOO_LONG}. Split it into several lines")
        if end:
            yield line, "".join([*parts, text[:end]])
            parts, size = [], len(text) - end
        parts.append(text[end:])
    if size:
        yield line + text.count("\n"), "".join([*parts, "\n"])


def split_lines(text: str) -> list[str]:
    lines = text.split("\n")
    lines.pop()
    return [line.rstrip("\r") for line in lines] if "\r" in text else lines


def undamaged(
    source: Source, lines: Sequence[int], records: Records
) -> tuple[Sequence[int], Records | list[Any]]:
    """Set aside the lines, or rows of cells, that hold invalid bytes."""
    if not source.damaged:
        return lines, records
    sound = [not is_damaged(r if isinstance(r, str) else "".join(r)) for r in records]
    for line, record, is_sound in zip(lines, records, sound, strict=True):
        if not is_sound:
            source.bad(line, invalid_bytes(source), record)
    return list(compress(lines, sound)), list(compress(records, sound))
