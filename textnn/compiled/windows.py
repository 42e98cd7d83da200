"""Kernels read text a window at a time, so that a comparison gives a bit for each of its bytes."""

from typing import Any

import numpy as np

from textnn.compiled import Bytes, helper, lanes

WINDOW = 64  # bytes


@helper
def window_at(data: Bytes, at: int, end: int) -> Any:
    """Return the bytes from a position on. Those past `end` are either the data's own, or zeros."""
    if at + WINDOW <= len(data):
        return lanes.load(data, at, WINDOW)
    return lanes.load_first(data, at, lanes.spread(np.uint8(0), WINDOW), end - at)
