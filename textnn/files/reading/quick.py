"""Kernels that find the cells in a block of regular records, which then stay UTF-8 bytes.

They refuse a block with anything unusual in it. The general readers take that, and word any fault.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from textnn.compiled import Bytes, Longs, helper, kernel
from textnn.files.reading.batch import EncodedRows, EncodedTexts

_LF, _CR, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON = b'\n\r "\\,:'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST, _MINUS, _PLUS, _POINT, _ZERO, _E, _U = b"{}[]-+.0eu"
_NO_QUOTE = 0xFF  # never in UTF-8
_WIDEST = 100  # columns: each costs some NumPy calls, however few its rows
_DEEPEST, _LONGEST_NUMBER = 60, 100
_KEY, _AFTER_KEY, _VALUE, _AFTER_VALUE = range(4)  # what comes next in JSON
_LITERALS = tuple(int.from_bytes(word, "little") for word in (b"true", b"false", b"null"))
_ESCAPED, _HEX = np.zeros(256, np.uint8), np.full(256, -1 << 20)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_VISIBLE = ~np.isin(np.arange(256), [*range(33), 0xC2, 0xE1, 0xE2, 0xE3])  # start no white space
_PADDING = bytes(16)  # lets a kernel look past the last line


def delimited_rows(
    first: int, text: str, separator: str, quote: str
) -> tuple[Sequence[int], EncodedRows, str] | None:
    """Return each row's first line, the rows, and the text of one that goes on."""
    if not (separator + quote).isascii():
        return None
    data = np.frombuffer(bytearray(text, "utf-8"), np.uint8)
    out, ends, lines, done = _cells(data, ord(separator), ord(quote) if quote else _NO_QUOTE)
    if not 0 < len(ends) <= _WIDEST * len(lines):
        return None
    starts = np.append(0, ends[:-1])
    bounds = (np.ascontiguousarray(x.reshape(len(lines), -1).T) for x in (starts, ends))
    columns = [EncodedTexts(out, *pair) for pair in zip(*bounds, strict=True)]
    return (first + lines).tolist(), EncodedRows(columns), data[done:].tobytes().decode()


def are_filled_and_new(rows: EncodedRows, headers: list[list[str]]) -> bool:
    """Whether it is plain that no row is blank or one of the headers."""
    is_filled = np.zeros(len(rows), bool)
    for cells in rows.columns:
        is_filled |= _VISIBLE[cells.data[cells.starts]] & (cells.ends > cells.starts)
    for header in headers:
        alike = np.arange(len(rows))
        for name, cells in zip(map(str.encode, header), rows.columns, strict=True):
            alike = alike[cells.ends[alike] - cells.starts[alike] == len(name)]
            for place, byte in enumerate(name if len(alike) else b""):
                alike = alike[cells.data[cells.starts[alike] + place] == byte]
        is_filled[alike] = False
    return bool(is_filled.all())


def json_strings(block: bytes) -> tuple[int, dict[str, EncodedTexts | None]] | None:
    """If each line is an object with the same keys, count them, and give each key's strings.

    A key with any other value has None.
    """
    out, keys, starts, ends = _members(np.frombuffer(bytearray(block + _PADDING), np.uint8))
    names = EncodedTexts(out, *keys)
    if not 0 < len(names) == len(set(names)) <= _WIDEST:
        return None
    bounds = (np.ascontiguousarray(x.reshape(-1, len(names)).T) for x in (starts, ends))
    return len(starts) // len(names), {
        name: EncodedTexts(out, first, last) if first.min() >= 0 else None
        for name, first, last in zip(names, *bounds, strict=True)
    }


@kernel
def _cells(data: Bytes, separator: int, quote: int) -> tuple[Bytes, Longs, Longs, int]:
    """Return the unquoted cells end to end, where each ends, the rows' lines, and the bytes used.

    `data` ends in a line feed. There are no rows unless all are valid and equally wide.
    """
    out, ends = np.empty(len(data) + 1, np.uint8), np.empty(len(data), np.int64)
    lines = np.empty(len(data) + 1, np.int64)
    at = size = cells = rows = width = line = done = lines[0] = 0
    while at < len(data):
        if data[at] == quote:
            at += 1
            while at < len(data) and (data[at] != quote or data[at + 1] == quote):
                out[size], line = data[at], line + (data[at] == _LF)
                at, size = at + 1 + (data[at] == quote), size + 1
            at += 1
            if at > len(data):
                break
        else:
            byte = data[at]
            while byte != separator and byte != _LF and byte != _CR:
                out[np.uint64(size)], at, size = byte, at + 1, size + 1
                byte = data[np.uint64(at)]
        ends[cells], cells = size, cells + 1
        if data[at] != separator:
            at += data[at] == _CR
            width, rows, line = width or cells, rows + 1, line + 1
            if data[at] != _LF or cells != rows * width:
                return out, ends[:0], lines[:0], 0
            lines[rows], done = line, at + 1
        at += 1
    return out[: size + 1], ends[: rows * width], lines[:rows].copy(), done


@helper
def _after_digits(data: Bytes, at: int) -> int:
    """Pass one or more. Like the other helpers, it gives -1 for what is not valid JSON."""
    end = at
    while _ZERO <= data[end] <= _ZERO + 9:
        end += 1
    return end if end > at else -1


@helper
def _after_scalar(data: Bytes, start: int) -> int:
    """Pass a number, true, false or null."""
    at = start + (data[start] == _MINUS)
    at = at + 1 if data[at] == _ZERO else _after_digits(data, at)
    if at > 0 and data[at] == _POINT:
        at = _after_digits(data, at + 1)
    if at > 0 and data[at] | 0x20 == _E:
        at = _after_digits(data, at + 1 + (data[at + 1] == _PLUS or data[at + 1] == _MINUS))
    if at > 0:
        return at if at - start <= _LONGEST_NUMBER else -1
    word = 0
    for place in range(5):
        word |= int(np.int64(data[start + place])) << 8 * place
        if word in _LITERALS:
            return start + place + 1
    return -1


@helper
def _code_unit(data: Bytes, at: int) -> int:
    """Read `\\uXXXX`; anything else is negative."""
    code = 0 if data[at] == _BACKSLASH and data[at + 1] == _U else -1
    for place in range(at + 2, at + 6):
        code = code * 16 + _HEX[data[place]]
    return code


@helper
def _after_string(data: Bytes, at: int, out: Bytes, size: int) -> tuple[int, int]:
    """Add the characters from `at` to the closing quote mark to `out`, and give its new size."""
    while True:
        byte = data[at]
        while byte != _QUOTE and byte != _BACKSLASH and byte >= _SPACE:
            out[np.uint64(size)], at, size = byte, at + 1, size + 1
            byte = data[np.uint64(at)]
        if byte != _BACKSLASH:
            return at + 1 if byte == _QUOTE else -1, size
        if _ESCAPED[data[at + 1]]:
            out[size], at, size = _ESCAPED[data[at + 1]], at + 2, size + 1
            continue
        code, at = _code_unit(data, at), at + 6
        low = _code_unit(data, at)
        if 0xD800 <= code < 0xDC00 and 0xDC00 <= low < 0xE000:
            code, at = 0x10000 + (code - 0xD800 << 10) + low - 0xDC00, at + 6
        if code < 0 or 0xD800 <= code < 0xE000:
            return -1, size
        more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        out[size] = (0xFF80 >> more & 0xFF if more else 0) | code >> 6 * more
        for place in range(1, more + 1):
            out[size + place] = 0x80 | code >> 6 * (more - place) & 0x3F
        size += more + 1


@kernel
def _members(data: Bytes) -> tuple[Bytes, Annotated[Longs, 2], Longs, Longs]:
    """Return all strings end to end, and the bounds of the first line's keys and of each value.

    A value that is no string starts at -1. There are no keys unless every line is exactly one
    valid object, with the same keys in the same order.
    """
    out, most = np.empty(len(data), np.uint8), len(data) // 4
    keys, values = np.empty((2, most), np.int64), np.empty((2, most), np.int64)
    at = size = count = width = member = depth = lists = 0  # `lists` has a bit for each depth
    expected, may_close, last = _VALUE, False, len(data) - len(_PADDING)
    while 0 <= at < last:
        byte, at, start, is_list = data[at], at + 1, size, lists >> depth & 1
        if byte == _SPACE and depth:
            continue
        if depth and may_close and byte == (_CLOSE_LIST if is_list else _CLOSE):
            depth, expected = depth - 1, _AFTER_VALUE
            if not depth:
                width = width or member
                at = at + 1 if data[at] == _LF and 0 < member == width else -1
                member, expected = 0, _VALUE
        elif expected == _AFTER_VALUE and byte == _COMMA:
            expected, may_close = _VALUE if is_list else _KEY, False
        elif expected == _AFTER_KEY and byte == _COLON:
            expected = _VALUE
        elif expected == _VALUE and (byte == _OPEN or (byte == _OPEN_LIST and depth)):
            depth, may_close = depth + 1, True
            lists = lists & ~(1 << depth) | (byte == _OPEN_LIST) << depth
            expected, at = _KEY if byte == _OPEN else _VALUE, at if depth < _DEEPEST else -1
        elif expected == _KEY and byte == _QUOTE:
            at, size = _after_string(data, at, out, size)
            expected, may_close = _AFTER_KEY, False
            if depth == 1:
                if not width:
                    keys[0, member], keys[1, member] = start, size
                elif member == width or not _is_at(out, start, size, keys, member):
                    at = -1
                values[0, count], count, member = -1, count + 1, member + 1
        elif expected == _VALUE and depth:
            if byte == _QUOTE:
                at, size = _after_string(data, at, out, size)
                if depth == 1:
                    values[0, count - 1], values[1, count - 1] = start, size
            else:
                at = _after_scalar(data, at - 1)
            expected, may_close = _AFTER_VALUE, True
        else:
            at = -1
    return out[: size + 1], keys[:, : width * (at == last)], values[0, :count], values[1, :count]


@helper
def _is_at(out: Bytes, start: int, end: int, keys: Longs, member: int) -> bool:
    same = end - start == keys[1, member] - keys[0, member]
    for place in range((end - start) * same):
        same &= out[start + place] == out[keys[0, member] + place]
    return same
