"""Parquet. Batches wait in a temporary file, since a column's type may show only in a late one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet

from textnn.files.reading.arrow import values
from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.files.scratch import scratch_file
from textnn.files.writing.parquet_notes import with_true_notes
from textnn.files.writing.tables import Added, Sink
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_GROUP_BYTES = 16 * 1024 * 1024
_promoted = partial(pa.unify_schemas, promote_options="permissive")


@contextmanager
def open_sink(stream: BinaryIO, format: str) -> Iterator[Sink]:
    with scratch_file() as spool:
        sizes: list[int] = []
        schema = pa.schema([])
        ours: list[str] = []

        def write(batch: Batch, added: Added) -> None:
            nonlocal schema, ours
            table, ours = _table(batch, added), list(added)
            with _same_types(batch.source):
                is_typed = batch.arrow is not None
                schema = _unified(schema, table.schema, is_typed) if sizes else table.schema
            start = spool.tell()
            with pa.ipc.new_stream(spool, table.schema) as spooler:
                spooler.write_table(table)
            sizes.append(spool.tell() - start)

        yield write
        spool.seek(0)
        schema = pa.schema(sorted(schema, key=lambda field: field.name in ours), schema.metadata)
        # Give our all-null columns a type, to match other shards.
        for at, field in enumerate(schema):
            if field.name in ours and pa.types.is_null(field.type):
                is_number = re.search("probability|score_", field.name.partition("prediction")[0])
                kind = pa.float64() if is_number else pa.string()
                schema = schema.set(at, field.with_type(kind))
        schema = with_true_notes(schema)
        with _same_types("the input"), pyarrow.parquet.ParquetWriter(stream, schema) as writer:
            group, held = [], 0
            for count, size in enumerate(sizes, 1):
                group.append(_conformed(pa.ipc.open_stream(spool.read(size)).read_all(), schema))
                if (held := held + size) >= _GROUP_BYTES or count == len(sizes):
                    writer.write_table(pa.concat_tables(group))
                    group, held = [], 0


@contextmanager
def _same_types(source: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        remedy = f"Use {Option('format', 'jsonl')}, where types may vary"
        raise TextnnError(f"{source} does not fit one Parquet table ({error}). {remedy}") from None


def _unified(old: Any, new: Any, is_typed: bool) -> Any:
    """Where the input declares no types, a column that turns out to be mixed becomes text."""
    for at, field in enumerate(new):
        if not is_typed and (place := old.get_field_index(field.name)) >= 0:
            try:
                _promoted([pa.schema([old.field(place)]), pa.schema([field])])
            except pa.ArrowException:
                text = field.with_type(pa.string())
                old, new = old.set(place, text), new.set(at, text)
    return _promoted([old, new])


def _table(batch: Batch, added: Added) -> Any:
    if batch.arrow is None:
        own = {name: _array(batch.column(name)) for name in batch.columns}
        return pa.table(own | {name: _array(cells) for name, cells in added.items()})
    table = pa.Table.from_batches([batch.arrow]).rename_columns(batch.columns)
    for name, cells in added.items():
        table = table.append_column(name, _array(cells))
    return table.replace_schema_metadata(batch.arrow.schema.metadata)


def _array(cells: list[Any]) -> Any:
    """Values of one type keep it. A mixed column, or one with a huge integer, becomes text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {date, datetime}:  # a workbook's midnight reads as a date
        return _array([datetime.combine(c, time()) if type(c) is date else c for c in cells])
    # pyarrow would take a number among dates for a date, and true among numbers for 1.
    if len(kinds) < 2 or kinds in ({int, float}, {list, tuple}):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    return _text_array(cells)


def _text_array(cells: list[Any]) -> Any:
    return pa.array([None if cell is None else as_text(cell) for cell in cells], pa.string())


def _conformed(table: Any, schema: Any) -> Any:
    present = set(table.column_names)
    columns = [table[name] if name in present else pa.nulls(len(table)) for name in schema.names]
    for at, (column, field) in enumerate(zip(columns, schema, strict=True)):
        if field.type == pa.string() != column.type:
            columns[at] = _text_array(values(column))
    return pa.table(columns, names=schema.names).cast(schema)
