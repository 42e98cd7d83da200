"""Compiling kernels before their first call, with the types that their annotations give."""

import inspect
from functools import cache
from importlib import import_module
from itertools import product
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import numba
import numpy as np

from textnn.compiled import KERNELS

_PACKAGE = Path(__file__).parents[1]
_ONLY_FOR_TRAINING = ("data", "training")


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
                error.add_note(
                    f"{compiled.__name__} was compiled as annotated: see textnn.compiled"
                )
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
