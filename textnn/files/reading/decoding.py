"""Bytes to UTF-8, and that to numbered lines."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np
import webencodings

from textnn.files.reading.batch import EncodedTexts
from textnn.files.reading.refusals import refuse_foreign
from textnn.files.reading.scanning import scan
from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, TOO_LONG, Source
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_HEAD_SIZE = 64 * 1024  # bytes
_CR = ord("\r")
_UNDECODED = re.compile("[\ud800-\udfff]")
_CONTINUATION = bytes(range(0x80, 0xC0))
# Invalid bytes of other encodings become invalid UTF-8, so that one later check can report or
# reject their line.
codecs.register_error("textnn.invalid", lambda error: ("\udcff", error.end))


@dataclass(frozen=True)
class Block:
    """Some whole lines."""

    numbers: range
    data: bytearray  # UTF-8, in which each line ends in a line feed
    breaks: Any  # where those are

    @cached_property
    def text(self) -> str:
        return self.data.decode(errors="surrogateescape")

    def encoded(self) -> EncodedTexts:
        """The lines without their ends, as a model reads them."""
        data, ends = np.frombuffer(self.data, np.uint8), self.breaks.copy()
        with_cr = np.arange(len(ends) * (b"\r" in self.data))
        while len(with_cr := with_cr[data[ends[with_cr] - 1] == _CR]):
            ends[with_cr] -= 1
        return EncodedTexts(data, np.append(0, self.breaks[:-1] + 1), ends, are_lines=True)

    def strings(self) -> list[str]:
        lines = self.text.split("\n")[:-1]
        return [line.rstrip("\r") for line in lines] if "\r" in self.text else lines


def as_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Convert to UTF-8 whose lines end in line feeds. A byte-order mark overrides `encoding`."""
    start, named = next(chunks, b""), webencodings.Encoding(encoding, codecs.lookup(encoding))
    found = webencodings.decode(start[:3], named, "ignore")[1]
    if found.codec_info.name == "utf-8":
        return with_line_feeds(chain([start.removeprefix(codecs.BOM_UTF8)], chunks))
    texts, _ = webencodings.iter_decode(chain([start], chunks), found, "textnn.invalid")
    return with_line_feeds(text.encode(errors="surrogateescape") for text in texts)


def with_line_feeds(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Translate a file whose lines end in CR alone. In other files a lone CR is part of a text."""
    translate, held = None, b""
    for piece in pieces:
        data = held + piece
        data, held = (data[:-1], b"\r") if data.endswith(b"\r") else (data, b"")
        if translate is None and (b"\n" in data or b"\r" in data):
            has_lone_cr = b"\r" in data.partition(b"\n")[0].rstrip(b"\r") or b"\n" not in data
            translate = has_lone_cr and data.count(b"\r") > data.count(b"\n")
        yield data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if translate else data
    yield b"\n" * len(held)


def peeked(
    source: Source, pieces: Iterator[bytes], format: str | None = None
) -> tuple[str, Iterator[bytes]]:
    """Return the start as text, and all the pieces. On a live pipe, wait for just one line."""
    start, counts_blank = b"", source.live and format in (None, "text", "fasttext")
    for piece in pieces:
        start += piece
        has_line = b"\n" in (start if counts_blank else start.lstrip())
        if (has_line and (source.live or len(start) >= _HEAD_SIZE)) or len(start) > BATCH_SIZE:
            break
    head = start.decode(errors="surrogateescape")
    if head.startswith("SQLite format 3\0"):
        refuse_foreign("any.sqlite", source.name)
    if "\0" in head and head.count("\0") > (0 if is_damaged(head[:-3]) else max(8, len(head) // 4)):
        raise TextnnError(
            f"{source.name} is binary, not text. Give a compressed file, Parquet or a workbook its "
            f"usual ending or an {Option('input_format')}, and UTF-16 an encoding such as "
            f"{Option('encoding', 'utf-16-le')}"
        )
    return head, chain([start], pieces)


def line_blocks(source: Source, pieces: Iterable[bytes]) -> Iterator[Block]:
    held, size, line = bytearray(), 0, 1  # an unfinished line, its characters and its number
    for data in pieces:
        end = data.rfind(b"\n") + 1
        size += len(data[: data.find(b"\n") if end else None].translate(None, _CONTINUATION))
        if max(size, len(held) // 4) > RECORD_LIMIT:
            raise source.error(line, f"{TOO_LONG}. Split it into several lines")
        held += memoryview(data)[: end or None]
        if end:
            yield (block := _scanned(source, held, line))
            line, held = block.numbers.stop, bytearray(data[end:])
            size = len(held.translate(None, _CONTINUATION))
    if held:
        yield _scanned(source, held + b"\n", line)


def _scanned(source: Source, data: bytearray, first: int) -> Block:
    breaks, is_valid = scan(np.frombuffer(data, np.uint8))
    block = Block(range(first, first + len(breaks)), data, breaks)
    if not is_valid and not source.options.rejects:
        damaged = map(is_damaged, block.strings())
        source.bad(next(compress(block.numbers, damaged)), invalid(source), None)
    source.damaged |= not is_valid
    return block


def is_damaged(text: str) -> bool:
    return not text.isascii() and bool(_UNDECODED.search(text))


def invalid(source: Source) -> str:
    return (
        f"the bytes are not valid {source.options.encoding}. If the whole file is in another "
        f"encoding, name it, such as {Option('encoding', 'cp1252')} (Western Windows) or "
        f"{Option('encoding', 'latin-1')}"
    )


def undamaged(source: Source, lines: Sequence[int], records: Any) -> tuple[Sequence[int], Any]:
    """Set aside the lines, or rows of cells, that hold invalid bytes."""
    if not source.damaged:
        return lines, records
    sound = [not is_damaged(r if isinstance(r, str) else "".join(r)) for r in records]
    for line, record, is_sound in zip(lines, records, sound, strict=True):
        if not is_sound:
            source.bad(line, invalid(source), record)
    return list(compress(lines, sound)), list(compress(records, sound))
