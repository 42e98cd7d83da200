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
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Codes = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN still spreads and shows divergence.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}


# Once glibc has freed a block this large, it recycles smaller ones instead of having the system
# map and clear fresh pages for every chunk's arrays: a quarter of prediction's time.
np.empty(30 << 20, np.uint8)


class _QuickCache(FunctionCache):
    """numba readies its whole compiler before it loads a cached kernel, which takes 0.3 s and is
    not needed. This relies on its internals, so setup.cfg pins its version."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled: Any = numba.njit(**_SETTINGS)(function)
    with suppress(RuntimeError):  # no folder is writable: compile on every run
        compiled._cache = _QuickCache(function)
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, nor counts references."""
    settings: dict[str, Any] = _SETTINGS | {"forceinline": True, "_nrt": False}
    compiled: Any = numba.njit(**settings)(function)
    return compiled
