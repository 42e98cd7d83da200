"""Checks the texts that Python callers pass, and converts them to lists."""

from collections.abc import Iterable, Mapping, Set
from os import PathLike
from typing import Any

import numpy as np

from textnn.support.errors import TextnnError


def as_list(column: Any, noun: str) -> list[Any]:
    """Return the items of a list, an array, a pandas, Polars or Arrow column, or a table of one."""
    if isinstance(column, PathLike):
        raise TextnnError(f"expected {noun}, not a path: read the file, or use `textnn predict`")
    if isinstance(column, str | bytes):
        raise TextnnError(
            f"expected several {noun}, not the one string {column!r:.60}: put it in a list. "
            "Where a function reads files, give a Path"
        )
    if not isinstance(column, Iterable) and hasattr(column, "__array__"):
        column = np.asarray(column)
    if isinstance(column, Mapping | Set) or not isinstance(column, Iterable):
        raise TextnnError(
            f"expected a list or column of {noun}, not a {type(column).__name__}: "
            f"take the {noun} out of it, in order"
        )
    if len(shape := getattr(column, "shape", (0,))) != 1:
        if shape[1:] != (1,):
            raise TextnnError(f"expected one column of {noun}: select it, or join the columns")
        column = np.asarray(column)[:, 0]
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return getattr(column, method)()
    return list(column)


def as_strings(texts: Iterable[Any]) -> list[str]:
    """Check texts given in Python. Missing ones (None, NaN) count as empty."""
    strings = list(texts) if type(texts) is list else as_list(texts, "texts")
    if not set(map(type, strings)) <= {str}:
        for row, text in enumerate(strings):
            if not isinstance(text, str):
                if not is_missing(text):
                    raise TextnnError(f"text number {row} is not a string: {text!r:.60}")
                strings[row] = ""
    return strings


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or pandas' NA."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))
