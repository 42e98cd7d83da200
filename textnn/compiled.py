"""How the hot loops are compiled. All reliance on numba's internals is here, and is why setup.cfg
pins its version.

numba notices changes only in a kernel's own file, so a kernel calls no other file's code or
constants. Each new signature is compiled again, so callers always pass writable, contiguous arrays
of the annotated types.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import intrinsic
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
# map and clear fresh pages for every chunk's arrays: up to a fifth of a small model's time.
np.empty(30 << 20, np.uint8)


class _SealedFiles(IndexDataCacheFile):
    """numba trusts its cache, though a crash can empty a file, and a failed write leaves a new
    index pointing at old code. Here such a file is a miss, and is written again."""

    def _load_index(self) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            return dict(super()._load_index())
        return {}

    def save(self, key: Any, data: Any) -> None:
        code = self._dump(data)
        super().save(key, (self._seal(key, code), code))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            seal, code = super().load(key)
            if seal == self._seal(key, code):
                return pickle.loads(code)
        return None

    def _seal(self, key: Any, code: bytes) -> bytes:
        return hashlib.sha256(
            repr((self._version, self._source_stamp, key)).encode() + code
        ).digest()


class _QuickCache(FunctionCache):
    """numba readies its whole compiler before it loads a cached kernel, which is not needed and
    adds over a third to a short command."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _SealedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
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
    """Compile a function that only kernels call, into each of them."""
    compiled: Any = numba.njit(forceinline=True, **_SETTINGS)(function)
    return compiled


@intrinsic
def _prefetch(_typing_context: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, keep close, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *hints])

    return numba.void(array, position), generate


# prefetch(array, flat position) starts loading that item into the cache. Look-ups in large tables
# spend most of their time waiting for memory; as a mere hint, a stale copy of it does no harm.
prefetch: Any = _prefetch
