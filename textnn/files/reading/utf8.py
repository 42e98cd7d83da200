"""Plain lines that stay UTF-8 bytes, since strings would cost as much as a small model."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from textnn.compiled import Bytes, Longs, helper, kernel, lanes
from textnn.files.reading.batch import Batch, EncodedTexts, View
from textnn.files.reading.decoding import resumed, whole_lines
from textnn.files.reading.plain import read_plain
from textnn.files.reading.source import Source

_WINDOW = 64
_PADDING = bytes(2 * _WINDOW)  # lets the kernel look past the end
_LABEL = tuple(b"__label__")
_LONGEST_LINE = 1 << 22  # bytes: each read of a longer one would copy it again
_ONE = np.uint64(1)


def read_utf8(source: Source, chunks: Iterator[bytes]) -> Iterator[Batch]:
    """From the first bad byte, `__label__` or huge line on, the general reader takes over."""
    line, rest = 1, b""
    for chunk in chunks:
        buffer = bytearray().join([rest, chunk, _PADDING])
        data, size = np.frombuffer(buffer, np.uint8), buffer.rfind(b"\n") + 1
        starts, ends, is_plain = _lines(data, size)
        if not is_plain or len(rest) > _LONGEST_LINE:
            rest += chunk
            break
        rest = bytes(buffer[size : -len(_PADDING)])
        texts, numbers = EncodedTexts(data, starts, ends), range(line, line + len(starts))
        rows = View(texts, lambda text: [text])
        yield Batch(source.name, numbers, texts, raw=texts, columns=["text"], rows=rows)
        line += len(starts)
    pieces = resumed(source, chain([rest], chunks), line)
    yield from read_plain(source, whole_lines(source, pieces), labelled=False)


@helper
def _faults(data: Bytes, at: int, owed: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Mark a window's bytes that are not valid UTF-8. `owed` marks those that must continue a
    character of the window before, and the same is returned for the next."""
    first, second = lanes.load(data, at, _WINDOW), lanes.load(data, at + 1, _WINDOW)
    due, later = owed, np.uint64(0)
    for place, limit in enumerate((0xBF, 0xDF, 0xEF)):  # above these, a byte leads so many more
        due |= (first > limit) << np.uint64(place + 1)
        later |= (first > limit) >> np.uint64(_WINDOW - 1 - place)
    overlong = (first - 0xC0 <= 1) | (first == 0xE0) & (second <= 0x9F)
    overlong |= (first == 0xF0) & (second <= 0x8F)
    surrogate = (first == 0xED) & (second > 0x9F)
    too_high = (first > 0xF4) | (first == 0xF4) & (second > 0x8F)
    return due ^ (first - 0x80 <= 0x3F) | overlong | surrogate | too_high, later


@kernel
def _lines(data: Bytes, size: int) -> tuple[Longs, Longs, bool]:
    """Find the whole lines in the first `size` bytes, and whether all are valid and unlabelled."""
    count, unusual, owed = 0, np.uint64(0), np.uint64(0)
    for at in range(0, size, _WINDOW):
        count += lanes.bit_count(lanes.load(data, at, _WINDOW) == 10)
        faults, owed = _faults(data, at, owed)
        inside = labels = lanes.first_bits(size - at)
        for place, letter in enumerate(_LABEL):
            labels &= lanes.load(data, at + place, _WINDOW) == letter
        unusual |= faults & inside | labels
    starts, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    line = start = 0
    for at in range(0, size, _WINDOW):
        breaks = lanes.load(data, at, _WINDOW) == 10
        while breaks:
            end = stop = at + lanes.lowest_bit(breaks)
            while end > start and data[end - 1] == 13:
                end -= 1
            starts[line], ends[line] = start, end
            line, start, breaks = line + 1, stop + 1, breaks & breaks - _ONE
    return starts, ends, not unusual
