"""Opens every kind of input, and turns failures into messages that name the file."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from textnn.files.archives import unzipped
from textnn.files.paths import compression_of, format_of, is_packed, is_url
from textnn.files.urls import open_url
from textnn.support.errors import TextnnError, installed


class Opened(NamedTuple):
    stream: Any  # the bytes, decompressed
    position: Callable[[], int] | None  # the offset in the compressed file; None for a pipe


def shown(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def explained(name: str, verb: str = "read", if_damaged: str = "") -> Iterator[None]:
    """Turn any exception into a TextnnError that names the file.

    It catches them all because codecs and object stores share no error class.
    """
    try:
        with installed():
            yield
    except (TextnnError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None)
        cause = cause or (str(error).rstrip(".") or type(error).__name__) + if_damaged
        raise TextnnError(f"cannot {verb} {name}: {cause}") from error


def reading(name: str) -> AbstractContextManager[None]:
    """Explain a failure to read a file that did open."""
    advice = ". It is cut short, damaged, or not what its ending says: copy or make it again"
    return explained(name, if_damaged=advice if is_packed(name) else "")


@contextmanager
def open_input(path: str | os.PathLike[str]) -> Iterator[Opened]:
    """Open a file, a pipe, a URL or `-`. A failure in the block becomes a TextnnError."""
    path = os.fspath(path)
    with ExitStack() as stack:
        with explained(shown(path)):
            stream: Any
            if path == "-":
                if sys.stdin is None:
                    raise TextnnError("standard input is closed: name a file, or pipe texts in")
                stream = sys.stdin.buffer
            elif is_url(path):
                stream = stack.enter_context(open_url(path, "rb"))
            else:
                stream = stack.enter_context(Path(path).open("rb"))
            position = stream.tell if stream.seekable() else None
            if compression_of(path):
                stream = stack.enter_context(with_codec(stream, "rb", path))
            if format_of(path) == "zip":
                stream = stack.enter_context(unzipped(stream, path))
        with reading(shown(path)):
            yield Opened(stream, position)


def with_codec(stream: Any, mode: str, path: str) -> Any:
    """Compress or decompress as the path's ending says."""
    if (ending := compression_of(path)) == ".gz":
        from isal.igzip import GzipFile  # several times as fast as zlib, but packs less

        packed: Any = GzipFile("", mode, fileobj=stream, mtime=0)  # with no name or time in it
        return io.BufferedWriter(packed) if mode == "wb" else packed
    from smart_open.compression import compression_wrapper

    try:
        return compression_wrapper(stream, mode, ending)
    except ImportError as error:
        remedy = f"pip install 'smart_open[{ending[1:]}]'"
        raise TextnnError(f"{path}: {ending} files need one more package: {remedy}") from error
