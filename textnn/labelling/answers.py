"""The table that a person's answers are added to, one row at a time."""

import csv
import fcntl
import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textnn.files.opening import explained
from textnn.files.reading.batch import LEAST_SURE
from textnn.files.reading.cells import unguard
from textnn.files.reading.names import folded
from textnn.files.writing import write_rows
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

LABEL = "label"


class AnswerTable:
    """A CSV or TSV file of answers, whose existing rows are preserved, whoever wrote them.

    Each change locks the file itself and is made in place, so anyone who may write to the table can
    add to it, and it keeps its owner.
    """

    def __init__(self, path: str, columns: Sequence[str]) -> None:
        """`columns` are those of the file of unlabelled texts."""
        self.name, self._path = path, Path(path).resolve()
        self._format = Path(path).suffix.lower().removeprefix(".")
        others = [name for name in columns if folded(name) not in (LABEL, LEAST_SURE)]
        self._columns = [LABEL, *others, LEAST_SURE]
        with explained(path):
            content = self._path.read_bytes() if self._path.exists() else b""
        header, _, rest = content.decode("utf-8-sig", "replace").lstrip().partition("\n")
        self.has_rows = bool(rest.strip())
        if header:
            self._columns = self._in_order_of(header)
        self._header = self._written([])

    def _in_order_of(self, header: str) -> list[str]:
        """Return the columns in the existing header's order, since the user may have edited it."""
        separator = "," if self._format == "csv" else "\t"
        names = map(unguard, next(csv.reader(header.splitlines(), delimiter=separator)))
        ours = {folded(name): name for name in self._columns}
        found = [ours.pop(folded(name), f" {at}") for at, name in enumerate(names)]
        if ours or "\r" in header.rstrip():
            raise TextnnError(
                f"{self.name} is there already, and its first line does not name all the columns "
                f"of the answers ({', '.join(map(repr, self._columns))}). To learn from it, give "
                f"{Option('from', self.name)} and another {Option('output')}"
            )
        return found

    def add(
        self, cells: dict[str, Any], labels: Sequence[str], as_list: bool, is_hard: bool
    ) -> bytes:
        """Append a row to the file, and return its bytes for `remove`."""
        label = json.dumps(labels, ensure_ascii=False) if as_list else "".join(labels)
        record = cells | {LABEL: label, LEAST_SURE: int(is_hard)}
        row = self._written([list(map(record.get, self._columns))]).removeprefix(self._header)
        with self._locked("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            whole = (self._header if not size else b"" if file.read(1) == b"\n" else b"\n") + row
            if file.write(whole) < len(whole):
                file.truncate(size)
                raise OSError("the disk is full")
        return row

    def remove(self, row: bytes) -> None:
        """Take back a row that `add` gave, even if others have followed it."""
        with self._locked("r+b") as file:
            before, found, after = file.read().rpartition(b"\n" + row)
            if not found:
                raise TextnnError(f"{self.name} was edited meanwhile: mend that answer there")
            file.seek(len(before) + 1)
            file.write(after)
            file.truncate()

    @contextmanager
    def _locked(self, mode: str) -> Iterator[Any]:
        with explained(self.name, "write"), self._path.open(mode, buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # until it is closed
            yield file
            os.fsync(file.fileno())

    def _written(self, rows: list[list[Any]]) -> bytes:
        stream = io.BytesIO()
        write_rows(stream, self._format, self._columns, rows)
        return stream.getvalue()
