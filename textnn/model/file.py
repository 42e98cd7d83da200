"""The model file: safetensors arrays with JSON facts, and nothing that runs on load.

Each average's arrays are under `averages.N.` and the MLP's under `mlp.`. A reader ignores facts and
arrays that it does not know, so `FORMAT` rises whenever ignoring one would change an answer, or a
stored part changes its meaning. `old_formats.py` then converts the files of before.
"""

import json
import zlib
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from textnn.averages.base import Arrays
from textnn.files.opening import open_input
from textnn.model.old_formats import convert
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command
from textnn.text import tokens

FORMAT = 5
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, safetensors.SafetensorError)


class Contents(NamedTuple):
    """A file's facts and arrays, in the current layout even if it was saved in an older format."""

    facts: dict[str, Any]
    arrays: Arrays

    def under(self, prefix: str) -> Arrays:
        named = self.arrays.items()
        return {name.removeprefix(prefix): a for name, a in named if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def looks_like_one(start: bytes) -> bool:
    """Whether a file's first ten bytes are those of a safetensors header."""
    return start[8:10] == b'{"'


def read(path: str) -> bytes:
    try:
        with open_input(path) as opened:
            return opened.stream.read()
    except TextnnError as error:
        if not isinstance(error.__cause__, FileNotFoundError):
            raise
        raise TextnnError(
            f"{path}: no such model. Check the path, or make one with {Command('train')}"
        ) from error


def packed(contents: Contents) -> bytes:
    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    facts = {"format": FORMAT, "tokenizer": tokens.VERSION, **contents.facts}
    facts["checksum"] = _checksum(facts, arrays)
    return safetensors.numpy.save(arrays, {"textnn": json.dumps(facts)})


def unpacked(data: bytes, name: str) -> Contents:
    try:
        size = min(int.from_bytes(data[:8], "little"), _MAX_HEADER_BYTES)
        facts = json.loads(json.loads(data[8 : 8 + size])["__metadata__"]["textnn"])
        _check_versions(facts, name)
        arrays = safetensors.numpy.load(data)
        if facts.pop("checksum") != _checksum(facts, arrays):
            raise ValueError("wrong checksum")
        convert(facts, arrays)
        return Contents(facts, arrays)
    except TextnnError:
        raise
    except DAMAGE as error:
        raise damaged(name) from error


def damaged(name: str) -> TextnnError:
    return TextnnError(
        f"{name} is not a textnn model, or is truncated or altered. Copy or train it again"
    )


def _check_versions(facts: dict[str, Any], name: str) -> None:
    if facts["format"] > FORMAT:
        raise TextnnError(f"{name} is in a newer format ({facts['format']}): upgrade textnn")
    if (version := facts["tokenizer"]) != tokens.VERSION:  # its terms' keys would mean other words
        remedy = "upgrade textnn" if version > tokens.VERSION else "train it again"
        raise TextnnError(
            f"{name} needs tokeniser {version}, and this textnn has {tokens.VERSION}: {remedy}"
        )


def _checksum(facts: dict[str, Any], arrays: Arrays) -> int:
    checksum = zlib.crc32(json.dumps(facts).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.ravel().data, checksum)
    return checksum
