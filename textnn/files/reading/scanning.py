"""Finds the line feeds in bytes, and whether they are valid UTF-8.

Decoding would tell that too. But outside ASCII it takes a quarter of a prediction's time, and holds
the GIL.
"""

import numpy as np

from textnn.compiled import Bytes, kernel, lanes
from textnn.compiled.windows import WINDOW, window_at

_ONE = np.uint64(1)


@kernel
def scan(data: Bytes) -> tuple:
    """Return the line feeds' positions, and whether all is valid. `data` ends in a line feed."""
    breaks, count = np.empty(len(data), np.int64), 0
    faults = awaited = np.uint64(0)
    for at in range(0, len(data), WINDOW):
        window, following = window_at(data, at, len(data)), window_at(data, at + 1, len(data))
        feeds = window == 10
        while feeds:
            breaks[np.uint64(count)], count = at + lanes.lowest_bit(feeds), count + 1
            feeds &= feeds - _ONE
        expected, awaited = awaited, np.uint64(0)
        for distance, lead in (1, 0xC0), (2, 0xE0), (3, 0xF0):
            expected |= (window > lead - 1) << np.uint64(distance)
            awaited |= (window > lead - 1) >> np.uint64(WINDOW - distance)
        faults |= expected ^ (window - 0x80 <= 0x3F)  # those that continue a character
        # Forms that are longer than they need be, surrogates, and what lies past U+10FFFF.
        faults |= (window - 0xC0 <= 1) | (window > 0xF4)
        faults |= (window == 0xE0) & (following <= 0x9F) | (window == 0xED) & (following > 0x9F)
        faults |= (window == 0xF0) & (following <= 0x8F) | (window == 0xF4) & (following > 0x8F)
    return breaks[:count].copy(), not faults
