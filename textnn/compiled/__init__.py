"""How the hot loops are compiled. All reliance on numba's internals is here, and is why setup.cfg
pins its version.

A kernel's annotations are its signature, so that it can be compiled before its first call. An array
has one axis unless it is `Annotated` with more, as `Matrix` is; a union gives a signature for each
member. Anything else would be compiled again, so callers always pass writable, contiguous arrays
of the annotated types.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from itertools import product
from pathlib import Path
from types import CodeType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import llvmlite
import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from numpy.typing import NDArray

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
_CONFIG: Any = numba.config
_PACKAGE = Path(__file__).parents[1]
_ONLY_FOR_TRAINING = ("data", "training")
_SOURCES: dict[str, bytes] = {}
KERNELS: list[Any] = []  # of the modules imported so far


# Once glibc has freed a block this large, it recycles smaller ones instead of having the system
# map and clear fresh pages for every chunk's arrays: up to a fifth of a small model's time.
np.empty(30 << 20, np.uint8)


class _SealedFiles(caching.IndexDataCacheFile):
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


class _Cache(caching.NullCache):
    """Unlike numba's cache, this one reads folders that it cannot write, notices changes outside a
    kernel's own file, and loads code without readying the whole compiler, which would add over a
    third to a short command."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        for files in self._places:
            if code := files.load(self._key(sig, target_context.codegen())):
                return CompileResult._rebuild(target_context, *code)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        assert not cres.library.has_dynamic_globals, "pass a large array as an argument"
        for files in self._places:
            with suppress(OSError):  # with nowhere to write, only the next start suffers
                Path(files._cache_path).mkdir(parents=True, exist_ok=True)
                files.save(self._key(sig, cres.codegen), cres._reduce())
                return

    @staticmethod
    def _key(sig: Any, codegen: Any) -> tuple:
        return sig, codegen.magic_tuple(), _CONFIG.BOUNDSCHECK  # the tuple names the processor

    @cached_property
    def _places(self) -> list[_SealedFiles]:
        function, source = self._function, inspect.getfile(self._function)
        name = f"{Path(source).stem}.{function.__qualname__}.{sys.implementation.cache_tag}"
        stamp = hashlib.sha256(f"{llvmlite.__version__} {np.__version__}".encode())
        for ingredient in (_source(__file__), *_ingredients(function, set())):
            stamp.update(ingredient)
        kinds: list[Any] = [caching.UserProvidedCacheLocator] if _CONFIG.CACHE_DIR else []
        kinds += [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        folders = (kind(function, source).get_cache_path() for kind in kinds)
        return [_SealedFiles(folder, name, stamp.digest()) for folder in folders]


def _ingredients(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """Yield the sources and constants that a value brings into compiled code. They hold no path or
    date, so a cache can move with its package."""
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)  # helper or intrinsic
    if not (callable(value) or inspect.ismodule(value)):
        yield pickle.dumps(value)
    elif inspect.isfunction(value) and inspect.getfile(value) in _SOURCES:
        if value not in seen:
            seen.add(value)
            yield _source(inspect.getfile(value))
            used = [value.__globals__.get(name) for name in _names(value.__code__)]
            for one in used + [cell.cell_contents for cell in value.__closure__ or ()]:
                yield from _ingredients(one, seen)
    elif (home := inspect.getmodule(value)) and home.__name__.startswith("textnn."):
        yield _source(inspect.getfile(home))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _noted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hash a function's file as it is imported: it may be upgraded before anything is compiled."""
    path = inspect.getfile(function)
    _SOURCES[path] = hashlib.sha256(Path(path).read_bytes()).digest()
    return function


def _source(path: str) -> bytes:
    return _SOURCES.get(path) or hashlib.sha256(Path(path).read_bytes()).digest()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled: Any = numba.njit(**_SETTINGS)(_noted(function))
    compiled._cache = _Cache(function)
    KERNELS.append(compiled)
    return compiled


@cache
def compile_ahead() -> None:
    """Compile, or load from the cache, every kernel that a trained model may need."""
    modules = set()
    for path in _PACKAGE.rglob("*.py"):
        parts = path.relative_to(_PACKAGE).with_suffix("").parts
        if parts[0] not in _ONLY_FOR_TRAINING and b"\n@kernel" in path.read_bytes():
            modules.add(import_module(".".join(["textnn", *parts]).removesuffix(".__init__")))
    for compiled in KERNELS[:]:
        if inspect.getmodule(compiled.py_func) in modules:
            try:
                for signature in signatures(compiled):
                    compiled.compile(signature)
            except Exception as error:
                error.add_note(f"{compiled.__name__} was compiled as annotated: see {__file__}")
                raise


def signatures(compiled: Any) -> list[tuple]:
    parameters = inspect.signature(compiled.py_func).parameters.values()
    return list(product(*(_types(parameter.annotation) for parameter in parameters)))


def _types(annotation: Any, axes: int = 1) -> list[Any]:
    """Return numba's types for an annotation."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _types(*parts)
    if origin in (Union, UnionType):
        return [one for part in parts for one in _types(part, axes)]
    if origin is tuple:
        return [numba.types.Tuple(members) for members in product(*map(_types, parts))]
    if hasattr(annotation, "_fields"):
        fields = product(*map(_types, annotation.__annotations__.values()))
        return [numba.types.BaseTuple.from_types(members, annotation) for members in fields]
    if parts:  # of NDArray, which NumPy spells in more than one way
        (item,) = get_args(parts[-1]) or parts
        return [numba.types.Array(numba.from_dtype(np.dtype(item)), axes, "C")]
    if annotation in (tuple, np.ndarray):
        raise TypeError(f"a kernel's annotation must say what its {annotation.__name__} holds")
    return [numba.typeof(annotation())]


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them."""
    compiled: Any = numba.njit(forceinline=True, **_SETTINGS)(_noted(function))
    return compiled


@intrinsic
@_noted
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
# spend most of their time waiting for memory.
prefetch: Any = _prefetch
