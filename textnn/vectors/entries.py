"""Parses word vector files: word2vec binary and text, GloVe, and fastText's .vec.

A damaged file raises ValueError.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from textnn.compiled import Floats

# Readers of binary files stop after the last vector, so a note can follow it.
NOTE = b"#textnn "
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_MAX_LINE_BYTES = 1 << 20
_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_WIDTH_LINES = 10
_MAX_BINARY_NUMBER = 1e9  # larger numbers suggest that the bytes are misaligned
_CHECKED_WORDS = 1000

Pair = tuple[bytes, bytes]


class Entries(NamedTuple):
    width: int
    pairs: Iterator[tuple[str, Any]]  # each word, and its numbers still unparsed
    numbers: Callable[[Any], Floats]  # parses them
    made: dict[str, Any]  # complete only once the pairs are used up


def parse(stream: BinaryIO) -> Entries:
    first = stream.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    if first.startswith(_FASTTEXT_MAGIC):
        raise ValueError("it is a fastText .bin model; use the .vec file that goes with it")
    header = first.split()
    if len(header) != 2 or not all(part.isdigit() for part in header):
        if not _trailing_numbers(first):
            raise ValueError("line 1 is neither a header nor a word with its numbers")
        lines = [first, *islice(stream, _WIDTH_LINES)]
        widths = [_trailing_numbers(line) for line in lines if line.strip()]
        width = max(widths, key=widths.count)  # a word may end in a number
        return _text(chain(lines, stream), width, 0, "GloVe")
    count, width = map(int, header)
    second = stream.readline(_MAX_LINE_BYTES)
    # Raw bytes never spell several numbers, so even a damaged line shows a file to be text.
    if sum(bool(_NUMBER.fullmatch(part)) for part in second.split()[1:]) >= min(width, 3):
        return _text(chain([second], stream), width, count, "word2vec text")
    made = {"format": "word2vec binary"}
    pairs = _checked(_binary_pairs(stream, second, width, count, made))
    return Entries(width, _decoded(pairs), lambda raw: np.frombuffer(raw, "<f4"), made)


def _decoded(pairs: Iterable[Pair]) -> Iterator[tuple[str, bytes]]:
    return ((word.decode(errors="replace"), numbers) for word, numbers in pairs)


def _trailing_numbers(line: bytes) -> int:
    return len(list(takewhile(_NUMBER.fullmatch, reversed(line.split()[1:]))))


def _text(lines: Iterable[bytes], width: int, count: int, format: str) -> Entries:
    def numbers(raw: bytes) -> Floats:
        row = np.array(raw.split(), np.float32)
        if len(row) != width:
            raise ValueError(f"a word has {len(row)} numbers where others have {width}")
        return row

    return Entries(width, _decoded(_text_pairs(lines, width, count)), numbers, {"format": format})


def _text_pairs(lines: Iterable[bytes], width: int, count: int) -> Iterator[Pair]:
    seen, first, whole = 0, b"", b""
    for whole in lines:
        if not (line := whole.rstrip()):
            continue
        seen, first = seen + 1, first or line
        word, _, numbers = line.partition(b" ")
        if numbers.count(b" ") != width - 1 or b"\t" in word:
            parts = line.split()
            word, numbers = b" ".join(parts[:-width]), b" ".join(parts[-width:])
            # A word may hold spaces, but one that holds several decimals is a broken line.
            decimals = [
                part for part in parts[1:-width] if b"." in part and _NUMBER.fullmatch(part)
            ]
            if len(parts) < width + (not line[:1].isspace()) or len(decimals) > 1:
                raise ValueError(f"word {seen:,} is damaged: it does not have {width} numbers")
        yield word, numbers
    if seen < count:
        raise ValueError(f"it is cut short after {seen:,} of {count:,} words")
    if _ends_mid_number(first, whole, width):
        raise ValueError("it is cut short in its last number")


def _ends_mid_number(first: bytes, last: bytes, width: int) -> bool:
    """Whether the file is cut inside its last number.

    A missing last newline does not show that, since some writers omit it. The sign is that only the
    last number has fewer decimals.
    """
    numbers = first.split()[-width:] + last.split()[-width:]
    *others, final = [len(number.partition(b".")[2]) for number in numbers] or [0]
    return last == last.rstrip() and len(set(others)) == 1 and others[0] > max(final, 2)


def _binary_pairs(
    stream: BinaryIO, buffer: bytes, width: int, count: int, made: dict[str, Any]
) -> Iterator[Pair]:
    at, newlines = 0, False  # some writers end every vector with a newline, and others none
    for seen in range(count):
        while (space := buffer.find(b" ", at)) < 0 or space + 1 + 4 * width > len(buffer):
            more = stream.read(_MAX_LINE_BYTES)
            if not more or len(buffer) - at > _MAX_LINE_BYTES:
                raise ValueError(f"it is cut short or damaged after {seen:,} of {count:,} words")
            buffer, at = buffer[at:] + more, 0
        word, at = buffer[at:space], space + 1 + 4 * width
        if seen > 1 and word.startswith(b"\n") != newlines:
            raise ValueError(f"bytes are missing near word {seen:,}")
        newlines = word.startswith(b"\n")
        yield word.lstrip(), buffer[space + 1 : at]
    rest = buffer[at:] + stream.read(_MAX_LINE_BYTES)
    if newlines and not rest.startswith(b"\n"):
        raise ValueError("bytes are missing at its end")
    if rest.lstrip().startswith(NOTE):
        try:
            made.update(json.loads(rest.lstrip().removeprefix(NOTE)), format=made["format"])
        except ValueError:
            raise ValueError("it is cut short or damaged after its last word") from None


def _checked(pairs: Iterator[Pair]) -> Iterator[Pair]:
    """Refuse huge numbers, which are the only sign of missing bytes in a file with no newlines."""
    while piece := list(islice(pairs, _CHECKED_WORDS)):
        numbers = np.frombuffer(b"".join(raw for _, raw in piece), "<f4")
        if not (np.abs(numbers) < _MAX_BINARY_NUMBER).all():
            raise ValueError("it is damaged, or has numbers that are not finite")
        yield from piece
