"""Compiled kernels on disk."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite.binding import parse_assembly
from numba.core import caching
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

_CONFIG: Any = numba.config
# A change to either file invalidates every cached kernel.
_SHARED = (__file__, str(Path(__file__).with_name("__init__.py")))
_SOURCES: dict[str, bytes] = {}


class _SealedFiles(caching.IndexDataCacheFile):
    """Cache files with a checksum, so that a damaged or stale one is compiled again.

    numba trusts its cache, though a crash can empty a file, and a failed write can leave a new
    index pointing at old code.
    """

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


class Cache(caching.NullCache):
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
        (name, kind, (machine_code, _bitcode)), *rest, environments = cres._reduce()
        # Bitcode is slow to load, and is needed only for linking into other kernels. In its place
        # goes the one name that numba looks for there.
        entry = parse_assembly(f'@"{cres.fndesc.llvm_cpython_wrapper_name}" = global i8 0')
        # Each inlined function leaves an environment, whose module would be imported on loading.
        used = [environment for environment in environments if environment.consts]
        code = (name, kind, (machine_code, entry.as_bitcode())), *rest, used
        for files in self._places:
            with suppress(OSError):  # with no writable folder, the next run just compiles again
                Path(files._cache_path).mkdir(parents=True, exist_ok=True)
                files.save(self._key(sig, cres.codegen), code)
                return

    @staticmethod
    def _key(sig: Any, codegen: Any) -> tuple:
        return sig, codegen.magic_tuple(), _CONFIG.BOUNDSCHECK  # the tuple names the processor

    @cached_property
    def _places(self) -> list[_SealedFiles]:
        function, source = self._function, inspect.getfile(self._function)
        name = f"{Path(source).stem}.{function.__qualname__}.{sys.implementation.cache_tag}"
        stamp = hashlib.sha256(f"{llvmlite.__version__} {np.__version__}".encode())
        for ingredient in (
            *map(_source, _SHARED),
            *_ingredients(function, set()),
        ):
            stamp.update(ingredient)
        kinds: list[Any] = [caching.UserProvidedCacheLocator] if _CONFIG.CACHE_DIR else []
        kinds += [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        folders = (kind(function, source).get_cache_path() for kind in kinds)
        return [_SealedFiles(folder, name, stamp.digest()) for folder in folders]


def _ingredients(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """Yield the sources and constants that a value brings into compiled code. They hold no path or
    date, so a cache can move with its package."""
    assert not isinstance(getattr(value, "_cache", None), Cache), "a kernel may call only helpers"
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


def noted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hash a function's file on import, since an upgrade may replace it before compilation."""
    path = inspect.getfile(function)
    _SOURCES[path] = hashlib.sha256(Path(path).read_bytes()).digest()
    return function


def _source(path: str) -> bytes:
    return _SOURCES.get(path) or hashlib.sha256(Path(path).read_bytes()).digest()
