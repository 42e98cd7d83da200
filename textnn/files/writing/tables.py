"""Writes tables: the input's columns, then the columns that textnn adds."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, BinaryIO

from textnn.files.paths import DOCUMENTS, WORKBOOKS, ending_of, format_of
from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.support.errors import TextnnError, installed
from textnn.support.mentions import Option

TABLE_FORMATS = ("tsv", "csv", "jsonl", "parquet", "xlsx")
_WITHOUT_LISTS = ("tsv", "csv", "xlsx")

Added = dict[str, list[Any]]
Choices = Mapping[str, Sequence[str]]  # for some columns, the values of a drop-down
Sink = Callable[[Batch, Added], None]

# Each module's `open_sink(stream, format)` is a context manager that gives a Sink.
_MODULES = {"tsv": "delimited", "csv": "delimited", "parquet": "parquet", "xlsx": "xlsx"}


def table_format(path: str) -> str | None:
    """The table format that the ending names, looking past compression."""
    if format_of(path) in WORKBOOKS and ending_of(path) != ".xlsx":
        raise TextnnError(f"{path}: textnn writes spreadsheets only as .xlsx or .csv")
    if format_of(path) == "zip":
        raise TextnnError(f"{path}: textnn writes no zip files. End the name in .gz to compress")
    return None if format_of(path) in DOCUMENTS else format_of(path)


def written_as(format: str | None) -> str | None:
    """Return the output format for an input format: TSV for documents, xlsx for any workbook."""
    if format in (*DOCUMENTS, "documents"):
        return "tsv"
    return "xlsx" if format in WORKBOOKS else format


def refuse_clash(batch: Batch, ours: Iterable[str]) -> None:
    if clash := [name for name in ours if name in batch.cells]:
        raise TextnnError(
            f"{batch.source} already has a column {clash[0]!r}. Rename ours with {Option('prefix')}"
        )


class TableWriter:
    def __init__(self, sink: Sink, adds_columns: bool) -> None:
        self._sink, self._adds_columns = sink, adds_columns

    def write(self, batch: Batch, added: Added, keep: Sequence[int] | None = None) -> None:
        """Write the batch's rows, or those at the positions in `keep`, with columns added."""
        if self._adds_columns:
            refuse_clash(batch, added)
        if keep is not None:
            batch = batch.select(keep)
            added = {name: [values[at] for at in keep] for name, values in added.items()}
        self._sink(batch, added)


@contextmanager
def open_table(
    stream: BinaryIO, format: str, choices: Choices | None = None
) -> Iterator[TableWriter]:
    with installed():
        module = import_module(f"textnn.files.writing.{_MODULES.get(format, 'lines')}")
    extras = {"choices": choices} if format == "xlsx" else {}
    with module.open_sink(stream, format, **extras) as sink:
        yield TableWriter(sink, adds_columns=format not in ("text", "fasttext"))


def write_rows(
    stream: BinaryIO,
    format: str,
    columns: list[str],
    rows: Iterable[Sequence[Any]],
    choices: Choices | None = None,
    joined: Collection[str] = (),
) -> None:
    """Write a small table of our own. Only xlsx shows `choices`.

    Where a format has no lists, those in the columns `joined` are written as a|b, others as JSON.
    """
    rows = list(rows)
    cells = {name: [row[at] for row in rows] for at, name in enumerate(columns)}
    cells |= {name: _joined(cells[name]) for name in joined if format in _WITHOUT_LISTS}
    with open_table(stream, format, choices) as table:
        table.write(Batch("", range(len(rows)), cells=cells), {})


class FixedColumns:
    """Keeps every batch to the first one's columns, for formats with a header and no lists."""

    def __init__(self) -> None:
        self.names: list[str] | None = None

    def columns(self, batch: Batch, added: Added) -> list[Sequence[Any]]:
        """The values column by column; the first time, each starts with its name."""
        given = dict(batch.cells)
        given |= {name: _joined(values) for name, values in added.items()}
        if self.names is None:
            self.names = list(given)
            return [[name, *values] for name, values in given.items()]
        if new := [name for name in given if name not in self.names]:
            raise TextnnError(
                f"{batch.source} has a column {new[0]!r} that the rows before it lack. "
                f"Use {Option('format', 'jsonl')} or parquet, or write one output per input"
            )
        return [given.get(name) or [None] * len(batch.lines) for name in self.names]


def _joined(values: list[Any]) -> list[Any]:
    if not {list, tuple} & set(map(type, values)):
        return values
    return ["|".join(map(as_text, v)) if isinstance(v, list | tuple) else v for v in values]
