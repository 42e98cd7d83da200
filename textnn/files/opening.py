"""The one way to open an input, and to word a failure."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from textnn.errors import TextnnError
from textnn.files.paths import compression_of, is_url
from textnn.files.urls import open_url


class Opened(NamedTuple):
    stream: Any  # the bytes, decompressed
    position: Callable[[], int] | None  # in the stored bytes; a pipe has none


def shown(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def explained(name: str, verb: str = "read") -> Iterator[None]:
    """Name the file in a library's failure. Codecs and object stores share no error class."""
    try:
        yield
    except (TextnnError, BrokenPipeError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise TextnnError(f"cannot {verb} {name}: {cause}") from error


@contextmanager
def open_input(path: str) -> Iterator[Opened]:
    """Open a file, a pipe, a URL or `-`."""
    with ExitStack() as stack:
        with explained(shown(path)):
            stream: Any
            if path == "-":
                stream = sys.stdin.buffer
            elif is_url(path):
                stream = stack.enter_context(open_url(path, "rb"))
            else:
                stream = stack.enter_context(Path(path).open("rb"))
            position = stream.tell if stream.seekable() else None
            if ending := compression_of(path):
                from smart_open.compression import compression_wrapper

                stream = stack.enter_context(compression_wrapper(stream, "rb", ending))
        yield Opened(stream, position)
