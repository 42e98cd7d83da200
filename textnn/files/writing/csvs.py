"""CSV from columns of UTF-8 bytes, which cells that were read as bytes never leave."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from textnn.compiled import Bytes, Longs, kernel
from textnn.files.reading.batch import EncodedTexts
from textnn.files.reading.cells import FORMULA_STARTS, as_texts, guard

_CR, _LF, _COMMA, _QUOTE, _APOSTROPHE = b"\r\n,\"'"
_NEEDS_QUOTES, _MAY_NEED_GUARD = (
    np.isin(np.arange(256), list(marks)) for marks in (b'\r\n,"', FORMULA_STARTS.encode())
)


def csv_rows(columns: Sequence[Sequence[Any]]) -> Any:
    """Return the bytes that `csv.writer` would give for the guarded cells."""
    if not columns:
        return b""
    cells = list(map(_encoded, columns))
    buffers = {id(column.data): column.data for column in cells}  # columns may share one
    offsets = dict(zip(buffers, np.cumsum([0, *map(len, buffers.values())]), strict=False))
    data = np.concatenate([*buffers.values(), np.zeros(1, np.uint8)])
    starts = np.array([column.starts + offsets[id(column.data)] for column in cells])
    ends = np.array([column.ends + offsets[id(column.data)] for column in cells])
    guarded = _MAY_NEED_GUARD[data[starts]] & (ends > starts)
    suspects = EncodedTexts(data, starts[guarded], ends[guarded])
    guarded[guarded.nonzero()] = [guard(cell) != cell for cell in suspects]
    return _rows(data, starts, ends, guarded).data


def _encoded(values: Sequence[Any]) -> EncodedTexts:
    if isinstance(values, EncodedTexts):
        return values
    if set(map(type, values)) <= {float, type(None)} and not (inf in values or -inf in values):
        listing = orjson.dumps(values).replace(b"null", b"")
        if b"e" not in listing and b"0.0000" not in listing:  # else Python spells it otherwise
            return _cut(listing[1:-1] + b",", _COMMA, len(values))
    texts = as_texts(list(values))
    if (joined := "\0".join([*texts, ""])).count("\0") == len(texts):
        return _cut(joined.encode(), 0, len(texts))
    sizes = np.array([len(text.encode()) for text in texts])
    data = np.frombuffer("".join(texts).encode(), np.uint8)
    return EncodedTexts(data, sizes.cumsum() - sizes, sizes.cumsum())


def _cut(joined: bytes, ending: int, count: int) -> EncodedTexts:
    data = np.frombuffer(joined, np.uint8)
    ends = np.flatnonzero(data == ending)[:count]
    return EncodedTexts(data, np.append(0, ends + 1)[:-1], ends)


@kernel
def _rows(
    data: Bytes,
    starts: Annotated[Longs, 2],
    ends: Annotated[Longs, 2],
    guarded: Annotated[NDArray[np.bool_], 2],
) -> Bytes:
    width, rows = starts.shape
    room = 2 * rows
    for column in range(width):
        for row in range(rows):
            room += 2 * (ends[column, row] - starts[column, row]) + 4
    out, at = np.empty(room, np.uint8), 0
    for row in range(rows):
        for column in range(width):
            start, end = starts[column, row], ends[column, row]
            out[at], first = _APOSTROPHE, at + guarded[column, row]
            quoted = width == 1 and start == end  # else the row would be a blank line
            for place in range(end - start):
                byte = out[np.uint64(first + place)] = data[np.uint64(start + place)]
                quoted |= _NEEDS_QUOTES[byte]
            if quoted:
                out[at], out[at + 1], at = _QUOTE, _APOSTROPHE, first + 1
                for byte in data[start:end]:
                    out[at], out[at + 1], at = byte, _QUOTE, at + 1 + (byte == _QUOTE)
                out[at], at = _QUOTE, at + 1
            else:
                at = first + end - start
            out[at], at = _COMMA, at + 1
        out[at - 1], out[at], at = _CR, _LF, at + 1
    return out[:at]
