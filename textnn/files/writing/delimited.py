"""CSV and TSV, quoted as spreadsheets do it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_texts
from textnn.files.writing.tables import Added, Layout, Sink


@contextmanager
def open_sink(stream: BinaryIO, format: str) -> Iterator[Sink]:
    layout = Layout()

    def write(batch: Batch, added: Added) -> None:
        columns = layout.columns(batch, added)
        if format == "csv":
            from textnn.files.writing.csvs import csv_rows  # spares TSV the import of numba

            stream.write(csv_rows(columns))
        else:
            stream.write(_tsv([as_texts(list(cells)) for cells in columns]).encode())
        stream.flush()

    yield write


def _tsv(columns: list[list[str]]) -> str:
    special = any(_needs_quotes("".join(cells)) for cells in columns)
    lines = map(_tsv_line if special else "\t".join, zip(*columns, strict=True))
    return "\n".join([*lines, ""])


def _needs_quotes(text: str) -> bool:
    return '"' in text or "\t" in text or "\n" in text or "\r" in text


def _tsv_line(row: tuple[str, ...]) -> str:
    whole = "".join(row)
    if not _needs_quotes(whole):
        return "\t".join(row)
    # Tabs beside line breaks could pass for several raw rows, unless every cell is quoted.
    every = "\t" in whole and "\n" in whole
    return "\t".join(
        '"' + c.replace('"', '""') + '"' if every or _needs_quotes(c) else c for c in row
    )
