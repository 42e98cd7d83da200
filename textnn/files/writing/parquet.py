"""Parquet. Batches wait in a temporary file, since a column's type may show only in a late one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet

from textnn.errors import TextnnError
from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.files.scratch import scratch_file
from textnn.files.writing.tables import Added, Sink

_GROUP_BYTES = 16 * 1024 * 1024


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
                schemas = [schema, table.schema] if sizes else [table.schema]
                schema = pa.unify_schemas(schemas, promote_options="permissive")
            start = spool.tell()
            with pa.ipc.new_stream(spool, table.schema) as spooler:
                spooler.write_table(table)
            sizes.append(spool.tell() - start)

        yield write
        spool.seek(0)
        schema = pa.schema(sorted(schema, key=lambda field: field.name in ours), schema.metadata)
        for at, field in enumerate(schema):  # so that a shard with no prediction fits the others
            if field.name in ours and pa.types.is_null(field.type):
                kind = pa.float64() if "probability" in field.name else pa.string()
                schema = schema.set(at, field.with_type(kind))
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
        remedy = "Use --format jsonl, where types may vary"
        raise TextnnError(f"{source} does not fit one Parquet table ({error}). {remedy}") from None


def _table(batch: Batch, added: Added) -> Any:
    if batch.arrow is None:
        own = {name: _array(batch.column(name)) for name in batch.columns}
        return pa.table(own | {name: _array(values) for name, values in added.items()})
    table = pa.Table.from_batches([batch.arrow]).rename_columns(batch.columns)
    for name, values in added.items():
        table = table.append_column(name, _array(values))
    return table.replace_schema_metadata(batch.arrow.schema.metadata)


def _array(values: list[Any]) -> Any:
    """Values of one type keep it. A mixed column becomes text."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else as_text(value) for value in values])


def _conformed(table: Any, schema: Any) -> Any:
    present = set(table.column_names)
    columns = [table[name] if name in present else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, names=schema.names).cast(schema)
