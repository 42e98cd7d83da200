"""One open input: its bytes, and the way to report its faults."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textnn.files.opening import reading
from textnn.files.paths import is_packed
from textnn.files.reading.names import at_position, find
from textnn.files.reading.options import ReadOptions, Wanted
from textnn.files.scratch import scratch_file
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

BATCH_SIZE = 256 * 1024
# Small enough for a batch of long texts to fit one model chunk; tests shrink it.
_READ_SIZE = 240 * 1024
HEAD_ROWS = 200  # the rows by which a table is judged
HEAD_BATCHES = 16  # the most that are held for that, which bounds the memory if rows are huge
RECORD_LIMIT = 32_000_000  # characters
TOO_LONG = f"the record is longer than the limit of {RECORD_LIMIT:,} characters"

Reject = Callable[[str, int, str, Any], None]  # file, line, cause, record: raises or sets aside


@dataclass
class Source:
    name: str
    stream: Any
    position: Callable[[], int] | None  # the offset in the compressed file; None for a pipe
    options: ReadOptions
    wanted: Wanted
    reject: Reject
    part: str = ""  # which part of the file was chosen, for the user's information
    delivered: int = 0  # bytes
    damaged: bool = False  # bytes were met that the encoding does not allow
    has_more: bool = False  # another whole mail has been read already
    malformed: int = 0  # mails that could be read only by forgiving a fault
    deleted: int = 0  # mails that were skipped, being marked so

    @property
    def live(self) -> bool:
        """Whether this is a pipe of unlabelled texts, to be answered as they arrive."""
        return not self.position and not self.wanted.labels

    def may_wait(self) -> bool:
        """Whether the next mail may be long in coming, so that those in hand must go on now."""
        return self.live and not self.has_more

    @property
    def asked(self) -> set[str]:
        """The columns that the user or the model names, and the roots of their paths, folded."""
        names = [*(self.options.text_column or self.wanted.trained_text), *self.wanted.columns()]
        names += [name.partition(".")[0] for name in names if "." in name]
        return {name.strip().casefold() for name in names if not name.isdecimal()}

    def bad(self, line: int, cause: str, record: Any) -> None:
        self.reject(self.name, line, cause, record)

    def error(self, line: int, cause: str) -> TextnnError:
        return TextnnError(f"{self.name}, line {line}: {cause}")

    def sheet(self, names: list[str], likely: list[str], noun: str) -> str:
        """The part of a workbook or document that its option names, or else the one likely part."""
        if (wanted := self.options.sheet) is not None:
            likely = list(filter(None, [find(names, wanted) or at_position(names, wanted)]))
        if len(likely) != 1:
            has = f"nothing for {Option('sheet', wanted)} among its" if wanted else "several"
            listing = f"{', '.join(names[:50])}. Choose one with {Option('sheet')}"
            raise TextnnError(f"{self.name} has {has} {noun}s: {listing}")
        self.part = f", {noun} {likely[0]!r}" if names[1:] else ""
        return likely[0]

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
        """The bytes with random access, which Parquet and workbooks need and pipes lack."""
        if self.stream.seekable() and not is_packed(self.name):
            yield self.stream
            return
        with scratch_file() as copy:
            copy.writelines(self.chunks())
            copy.seek(0)
            yield copy


def total_bytes(paths: Sequence[str]) -> int | None:
    """What `Reader.bytes_read` will reach, if every input is a local file."""
    if all(path != "-" and Path(path).is_file() for path in paths):
        return sum(Path(path).stat().st_size for path in paths)
    return None
