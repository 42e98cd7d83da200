"""One open input: its bytes, and the way to report its faults."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textnn.errors import TextnnError
from textnn.files.opening import open_input, reading, shown
from textnn.files.paths import is_packed
from textnn.files.reading.options import ReadOptions
from textnn.files.scratch import scratch_file

BATCH_SIZE = 256 * 1024
_READ_SIZE = BATCH_SIZE  # tests shrink this one, which no other module copies as it is imported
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
    only_texts: bool = False  # no labels are wanted, so cells need not become strings
    delivered: int = 0
    damaged: bool = False  # bytes were met that the encoding does not allow

    def bad(self, line: int, cause: str, record: Any) -> None:
        self.reject(self.name, line, cause, record)

    def suits_kernels(self, block: str) -> bool:
        """Whether to try reading a block as bytes. The start is needed as strings, to judge it."""
        is_large = self.delivered > _READ_SIZE and len(block) > _READ_SIZE // 8
        return self.only_texts and is_large and not self.damaged

    def error(self, line: int, cause: str) -> TextnnError:
        return TextnnError(f"{self.name}, line {line}: {cause}")

    def chunks(self) -> Iterator[bytes]:
        read = self.stream.read1 if self.live else self.stream.read
        while True:
            with reading(self.name):
                chunk = read(_READ_SIZE)
            if not chunk:
                return
            self.delivered += len(chunk)
            yield chunk

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """The bytes with random access, which Parquet and xlsx need and pipes lack."""
        if self.stream.seekable() and not is_packed(self.name):
            yield self.stream
            return
        with scratch_file() as copy:
            copy.writelines(self.chunks())
            copy.seek(0)
            yield copy


@contextmanager
def open_source(
    path: str, options: ReadOptions, reject: Callable[[str, int, str, Any], None], eager: bool
) -> Iterator[Source]:
    """Open a file, a pipe, a URL or `-`. With `eager`, a pipe's lines pass as they arrive."""
    with open_input(path) as (stream, position):
        yield Source(
            shown(path), stream, options, reject, eager and not position, position, only_texts=eager
        )


def total_bytes(paths: Sequence[str]) -> int | None:
    """What `Reader.bytes_read` will reach, if every input is a local file."""
    if all(path != "-" and Path(path).is_file() for path in paths):
        return sum(Path(path).stat().st_size for path in paths)
    return None
