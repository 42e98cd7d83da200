"""JSON Lines spelled as `json.dumps` spells them, at nearly orjson's speed."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from textnn.compiled import Bytes, Longs, kernel

_QUOTE, _BACKSLASH, _COMMA, _COLON, _SPACE, _LF, _TILDE, _E, _ZERO, _NINE = b'"\\,: \n~e09'


def spaced_lines(records: Sequence[Any]) -> bytes:
    """The records hold no NaN or infinity."""
    try:
        compact = bytearray(b"\n").join([*map(orjson.dumps, records), b""])
    except orjson.JSONEncodeError:  # it takes integers of up to 64 bits
        return "".join(f"{json.dumps(record)}\n" for record in records).encode()
    out, starts, others = _spaced(np.frombuffer(compact, np.uint8), len(records))
    pieces: list[Any] = []
    done = 0
    for at in others.nonzero()[0].tolist():
        pieces += out[done : starts[at]].data, f"{json.dumps(records[at])}\n".encode()
        done = starts[at + 1]
    return b"".join([*pieces, out[done:].data])


@kernel
def _spaced(data: Bytes, lines: int) -> tuple[Bytes, Longs, Longs]:
    """Also return where each line starts, and mark those that may differ in more: outside ASCII,
    or with tiny or huge numbers."""
    out, others = np.empty(2 * len(data), np.uint8), np.zeros(lines + 1, np.int64)
    starts = np.zeros(lines + 1, np.int64)
    size = line = zeros = previous = 0
    inside = escaped = False
    for byte in data:
        out[np.uint64(size)], out[np.uint64(size + 1)] = byte, _SPACE
        size += 1 + ((not inside) & ((byte == _COMMA) | (byte == _COLON)))
        zeros = (zeros + 1) * (byte == _ZERO)
        is_exponent = (byte == _E) & (previous >= _ZERO) & (previous <= _NINE)
        if (byte > _TILDE) | ((not inside) & (is_exponent | (zeros == 4))):
            others[line] = 1
        inside ^= (byte == _QUOTE) & (not escaped)
        escaped, previous = (byte == _BACKSLASH) & (not escaped), byte
        if byte == _LF:
            line += 1
            starts[line] = size
    return out[:size], starts, others
