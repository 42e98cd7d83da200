"""CSV and TSV, quoted as spreadsheets do it."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, count
from math import inf
from types import SimpleNamespace
from typing import Any, BinaryIO

import orjson

from textnn.files.reading.batch import Batch, is_guarded
from textnn.files.reading.cells import as_text, guard
from textnn.files.writing.tables import Added, FixedColumns, Sink

_MAY_NEED_GUARD = re.compile(r"\0['=+\-@\t\r]")


@contextmanager
def open_sink(stream: BinaryIO, format: str) -> Iterator[Sink]:
    fixed, (separator, ending) = FixedColumns(), (",", "\r\n") if format == "csv" else "\t\n"

    def write(batch: Batch, added: Added) -> None:
        columns = [_texts(list(cells)) for cells in fixed.columns(batch, added)]
        if is_guarded(separator, fixed.names or ()):
            columns = list(map(_guarded, columns))
        text = ending.join([*_lines(columns, separator), ""])
        stream.write(text.encode())
        stream.flush()

    yield write


def _texts(cells: list[Any]) -> list[str]:
    if (kinds := set(map(type, cells))) <= {str}:
        return cells
    if kinds - {type(None)} == {float} and inf not in cells and -inf not in cells:
        return orjson.dumps(cells)[1:-1].decode().replace("null", "").split(",")  # much quicker
    return list(map(as_text, cells))


def _guarded(cells: list[str]) -> list[str]:
    return list(map(guard, cells)) if _MAY_NEED_GUARD.search("\0".join(["", *cells])) else cells


def _lines(columns: Sequence[list[str]], separator: str) -> list[str]:
    """`csv` is slow, so it gets only the rows that have something to quote."""
    echo: Any = SimpleNamespace(write=str)  # so that `writerow` returns the line
    some, every = (
        csv.writer(echo, delimiter=separator, quoting=quoting).writerow
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    )
    rows = list(zip(*columns, strict=True))
    lines = list(map(separator.join, rows))
    special = set() if all(lines) else {at for at, line in enumerate(lines) if not line}
    for cells in columns:
        for mark in filter("".join(cells).__contains__, (separator, '"', "\r", "\n")):
            special.update(compress(count(), [mark in cell for cell in cells]))
    for at in special:
        # Tabs beside line breaks could pass for several raw rows, unless every cell is quoted.
        is_unclear = separator == "\t" and all(mark in "".join(rows[at]) for mark in "\t\n")
        lines[at] = (every if is_unclear else some)(rows[at]).removesuffix("\r\n")
    return lines
