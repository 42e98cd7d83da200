"""How the hot loops are compiled.

numba notices changes only in a kernel's own file, so a kernel calls no other file's code or
constants. Its cache is safe under parallel first runs only with one signature a kernel, so
callers always pass writable, contiguous arrays of the annotated types.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Codes = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN still spreads and shows divergence.
_SETTINGS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled: Any = numba.njit(**_SETTINGS)(function)
    with suppress(RuntimeError):  # no folder is writable: compile on every run
        compiled.enable_caching()
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    compiled: Any = numba.njit(**_SETTINGS, forceinline=True)(function)
    return compiled
