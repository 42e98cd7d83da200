"""How the hot loops are compiled. All reliance on numba's internals is here, and is why setup.cfg
pins its version.

A kernel's annotations are its signature, so that it can be compiled before its first call. An array
has one axis unless it is `Annotated` with more, as `Matrix` is; a union gives a signature for each
member. Anything else would be compiled again, so callers always pass writable, contiguous arrays
of the annotated types.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from textnn.compiled.cache import Cache, noted

Bytes = NDArray[np.uint8]
Codes = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Matrix = Annotated[Floats, 2]
CodeMatrix = Annotated[NDArray[np.int8], 2]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN still spreads and shows divergence.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}
KERNELS: list[Any] = []  # of the modules imported so far


# Allocate and free one large block. That raises glibc's mmap threshold, so it reuses memory for
# each chunk's arrays instead of mapping fresh pages, which takes up to a fifth of a small model's
# time.
np.empty(30 << 20, np.uint8)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled: Any = numba.njit(**_SETTINGS)(noted(function))
    compiled._cache = Cache(function)
    KERNELS.append(compiled)
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into each of them."""
    compiled: Any = numba.njit(forceinline=True, **_SETTINGS)(noted(function))
    return compiled
