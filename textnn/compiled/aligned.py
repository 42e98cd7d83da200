"""Arrays that start on a cache line, so that their rows straddle as few lines as they can."""

from math import prod
from typing import Any

import numpy as np

LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + LINE_BYTES, np.uint8)
    return spare[-spare.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(shape)
