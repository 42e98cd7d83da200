"""The table that a person's answers are added to, one row at a time."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from textnn.errors import TextnnError
from textnn.files.opening import explained
from textnn.files.outputs import atomic
from textnn.files.reading.batch import LEAST_SURE
from textnn.files.writing import write_rows
from textnn.mentions import Option

LABEL = "label"


class AnswerTable:
    """Rows that are there stay as they are, whoever wrote them. Each change takes a lock, so that
    several people can add to one table."""

    def __init__(self, path: str, columns: Sequence[str]) -> None:
        """`columns` are the input's."""
        self.name, self._path = path, Path(path).resolve()
        self._format = Path(path).suffix.lower().removeprefix(".")
        others = [name for name in columns if name.casefold() not in (LABEL, LEAST_SURE)]
        self._columns = [LABEL, *others, LEAST_SURE]
        self._header = self._written([])
        self._lock = FileLock(self._path.with_name(f".{self._path.name}.lock"))

    def has_rows(self) -> bool:
        """Refuse a table that ours would not fit under."""
        with explained(self.name):
            content = self._path.read_bytes() if self._path.exists() else b""
        first, _, rest = content.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
        if first and first.translate(None, b'"\r') != self._header.translate(None, b'"\r\n'):
            raise TextnnError(
                f"{self.name} is there already, and its header is not "
                f"{self._header.decode().strip()!r}. To learn from it, give "
                f"{Option('from', self.name)} and another {Option('output')}"
            )
        return bool(rest.strip())

    def add(
        self, cells: dict[str, Any], labels: Sequence[str], as_list: bool, is_hard: bool
    ) -> bytes:
        """Put a row on disk, and return it."""
        label = json.dumps(labels, ensure_ascii=False) if as_list else "".join(labels)
        record = cells | {LABEL: label, LEAST_SURE: int(is_hard)}
        row = self._written([list(map(record.get, self._columns))]).removeprefix(self._header)
        with explained(self.name, "write"), self._lock, self._path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            whole = (self._header if not size else b"" if file.read(1) == b"\n" else b"\n") + row
            if file.write(whole) < len(whole):
                file.truncate(size)
                raise OSError("the disk is full")
            os.fsync(file.fileno())
        return row

    def remove(self, row: bytes) -> None:
        """Take back a row that `add` gave, even if others have followed it."""
        with explained(self.name, "write"), self._lock:
            before, found, after = self._path.read_bytes().rpartition(b"\n" + row)
            if not found:
                raise TextnnError(f"{self.name} was edited meanwhile: mend that answer there")
            with atomic(str(self._path)) as stream:
                stream.write(before + b"\n" + after)

    def _written(self, rows: list[list[Any]]) -> bytes:
        stream = io.BytesIO()
        write_rows(stream, self._format, self._columns, rows)
        return stream.getvalue()
