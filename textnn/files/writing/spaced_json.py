"""JSON Lines spelled as `json.dumps` spells them, at nearly orjson's speed."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from textnn.compiled import Bytes, Longs, kernel

_QUOTE, _BACKSLASH, _COMMA, _COLON, _SPACE, _LF, _TILDE, _E, _ZERO, _NINE = b'"\\,: \n~e09'


def spaced_lines(records: Sequence[Any]) -> list[str]:
    """The records hold no NaN or infinity."""
    try:
        compact = bytearray(b"\n").join([*map(orjson.dumps, records), b""])
    except orjson.JSONEncodeError:  # it takes integers of up to 64 bits
        return list(map(json.dumps, records))
    out, others = _spaced(np.frombuffer(compact, np.uint8), len(records))
    lines = str(out.data, "utf-8").split("\n")[:-1]
    for at in others.nonzero()[0].tolist():
        lines[at] = json.dumps(records[at])
    return lines


@kernel
def _spaced(data: Bytes, lines: int) -> tuple[Bytes, Longs]:
    """Also mark the lines that may differ in more: outside ASCII, or with tiny or huge numbers."""
    out, others = np.empty(2 * len(data), np.uint8), np.zeros(lines + 1, np.int64)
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
        line += byte == _LF
    return out[:size], others
