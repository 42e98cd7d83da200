"""One open input: its bytes, and the way to report its faults."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textnn.errors import TextnnError
from textnn.reading.options import ReadOptions
from textnn.reading.paths import compression_of, is_url

BATCH_SIZE = 256 * 1024
RECORD_LIMIT = 32_000_000  # characters
TOO_LONG = f"the record is longer than the limit of {RECORD_LIMIT:,} characters"


@dataclass
class Source:
    name: str
    stream: Any
    options: ReadOptions
    reject: Callable[[str, int, str, Any], None]  # file, line, cause, record: raises or sets aside
    live: bool  # someone may be waiting for each record's answer, so never read ahead
    position: Callable[[], int] | None  # in the stored bytes, where that is known
    part: str = ""  # which part of the file was chosen, for the user's information
    delivered: int = 0
    damaged: bool = False  # bytes were met that the encoding does not allow

    def bad(self, line: int, cause: str, record: Any) -> None:
        self.reject(self.name, line, cause, record)

    def error(self, line: int, cause: str) -> TextnnError:
        return TextnnError(f"{self.name}, line {line}: {cause}")

    def chunks(self) -> Iterator[bytes]:
        read = self.stream.read1 if self.live else self.stream.read
        while True:
            with explained(self.name):
                chunk = read(BATCH_SIZE)
            if not chunk:
                return
            self.delivered += len(chunk)
            yield chunk

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """The bytes with random access, which Parquet and xlsx need and pipes lack."""
        if self.stream.seekable() and not compression_of(self.name):
            yield self.stream
            return
        from tempfile import TemporaryFile

        with TemporaryFile() as copy:
            copy.writelines(self.chunks())
            copy.seek(0)
            yield copy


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
def open_source(
    path: str, options: ReadOptions, reject: Callable[[str, int, str, Any], None], eager: bool
) -> Iterator[Source]:
    """Open a file, a pipe, a URL or `-`. With `eager`, a pipe's lines pass as they arrive."""
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        with explained(name):
            stream: Any
            if path == "-":
                stream = sys.stdin.buffer
            elif is_url(path):
                from textnn.reading.urls import open_url

                stream = stack.enter_context(open_url(path, "rb"))
            else:
                stream = stack.enter_context(Path(path).open("rb"))
            position = stream.tell if stream.seekable() else None
            if ending := compression_of(path):
                from smart_open.compression import compression_wrapper

                stream = stack.enter_context(compression_wrapper(stream, "rb", ending))
        yield Source(name, stream, options, reject, eager and not position, position)


def total_bytes(paths: Sequence[str]) -> int | None:
    """What `Reader.bytes_read` will reach, if every input is a local file."""
    if all(path != "-" and Path(path).is_file() for path in paths):
        return sum(Path(path).stat().st_size for path in paths)
    return None
