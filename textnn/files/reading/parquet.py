"""Parquet files, in batches of bounded size."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from textnn.files.opening import explained
from textnn.files.reading.arrow import values, without_views
from textnn.files.reading.batch import Batch, EncodedTexts, Lazy
from textnn.files.reading.names import distinct
from textnn.files.reading.scanning import scan
from textnn.files.reading.source import BATCH_SIZE, Source

_MOST_ROWS = 4096  # in a batch
# A file does not say how large its rows are once decoded, so they are decoded a few at a time.
_STEP_ROWS = 64


def read_parquet(source: Source) -> Iterator[Batch]:
    with explained(f"{source.name} as Parquet"), source.seekable() as stream:
        file = _opened(stream)
        names, first = _class_names(schema := file.schema_arrow), 1
        has_rows = file.metadata.num_rows  # if not, one batch still gives the columns
        for arrow in _sized(file) if has_rows else [pa.RecordBatch.from_pylist([], schema)]:
            columns = zip(distinct(arrow.schema.names), arrow.columns, strict=True)
            cells = {name: _cells(column) for name, column in columns}
            lines = range(first, first := first + len(arrow))
            yield Batch(
                source.name, lines, format="parquet", cells=cells, arrow=arrow, class_names=names
            )


def _cells(column: Any) -> Lazy:
    """Strings stay in UTF-8, as a model reads them. Decoding would take a fifth of its time."""
    offset_type = {pa.string(): np.int32, pa.large_string(): np.int64}.get(column.type)
    if offset_type and len(column) and not column.null_count:
        _, offsets, data = column.buffers()
        bounds = np.frombuffer(offsets, offset_type)[column.offset :][: len(column) + 1]
        own = np.append(np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], np.uint8(ord("\n")))
        bounds = (bounds - bounds[0]).astype(np.int64)
        splits_character = (own[bounds] & 0xC0 == 0x80).any()
        if scan(own)[1] and not splits_character:
            return EncodedTexts(own, bounds[:-1], bounds[1:], are_lines=False)
    return Lazy(len(column), partial(values, column))


def _opened(stream: Any) -> Any:
    metadata = pyarrow.parquet.read_metadata(stream)
    # Spark's times are microseconds. As nanoseconds, its year 9999 would wrap round to 1816.
    by_spark = any(key.startswith(b"org.apache.spark") for key in metadata.metadata or ())
    return pyarrow.parquet.ParquetFile(
        stream,
        metadata=metadata,
        buffer_size=BATCH_SIZE,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us" if by_spark else None,
    )


def _gathered(file: Any) -> Iterator[Any]:
    """The rows, in runs that are just large enough for a batch."""
    categorical = {f.name for f in file.schema_arrow if _has_dictionary(f.type)}
    pieces: list[Any] = []
    rows = size = 0
    for group in range(file.num_row_groups):
        step = _step(file.metadata.row_group(group), categorical)
        for piece in file.iter_batches(step, [group], use_threads=False):
            pieces.append(piece)
            rows, size = rows + len(piece), size + piece.get_total_buffer_size()
            if rows >= _MOST_ROWS or size >= BATCH_SIZE:
                yield _drained(pieces)
                rows = size = 0
        # Each row group has dictionaries of its own, which may not fit into one.
        if pieces and (categorical or group == file.num_row_groups - 1):
            yield _drained(pieces)
            rows = size = 0


def _drained(pieces: list[Any]) -> Any:
    whole = pa.concat_batches(pieces) if len(pieces) > 1 else pieces[0]
    pieces.clear()
    return whole


def _has_dictionary(kind: Any) -> bool:
    return "dictionary<" in str(kind)


def _step(group: Any, categorical: set[str]) -> int:
    step = _STEP_ROWS
    # Each step copies a categorical column's whole dictionary, so large ones need long steps.
    for column in map(group.column, range(group.num_columns)) if categorical else ():
        if column.path_in_schema in categorical and column.has_dictionary_page:
            step += (column.data_page_offset - column.dictionary_page_offset) // 16
    by_stored_size = BATCH_SIZE * group.num_rows // max(group.total_byte_size, 1) + 1
    return min(step, by_stored_size, _MOST_ROWS)


def _sized(file: Any) -> Iterator[Any]:
    for run in _gathered(file):
        plain = without_views(run)
        for part in _cut(plain):
            # Copy the part, so that its string views do not keep the whole run's buffers.
            yield part if plain is run else pa.concat_batches([part]).cast(run.schema)


def _cut(arrow: Any) -> Iterator[Any]:
    """Halve a run whose values turn out to be large, until each part fits."""
    if len(arrow) > 1 and sum(map(_decoded_size, arrow.columns)) > 2 * BATCH_SIZE:
        yield from _cut(arrow[: len(arrow) // 2])
        yield from _cut(arrow[len(arrow) // 2 :])
    else:
        yield pa.RecordBatch.from_arrays(list(map(_compact, arrow.columns)), schema=arrow.schema)


def _decoded_size(column: Any) -> int:
    if pa.types.is_dictionary(column.type):
        from pyarrow.compute import binary_length

        return binary_length(column.dictionary).take(column.indices).sum().as_py() or 0
    # A nested dictionary stays whole however the rows are cut.
    return 0 if _has_dictionary(column.type) else column.nbytes


def _compact(column: Any) -> Any:
    """Drop a large dictionary's unused values, which a writer would store with each batch."""
    is_category = pa.types.is_dictionary(column.type) and not column.type.ordered
    if is_category and column.dictionary.nbytes > BATCH_SIZE:
        return column.dictionary_decode().dictionary_encode().cast(column.type)
    return column


def _class_names(schema: Any) -> dict[str, list[str]]:
    """What the numbers stand for in a Hugging Face file's ClassLabel columns, and lists of them."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
    except (KeyError, TypeError, ValueError):
        return {}
    return dict(_named_features(features, ""))


def _named_features(feature: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(feature, list):
        for item in feature:
            yield from _named_features(item, path)
    elif isinstance(feature, dict):
        kind = feature.get("_type")
        if kind == "ClassLabel" and feature.get("names"):
            yield path, list(map(str, feature["names"]))
        elif isinstance(kind, str):
            yield from _named_features(feature.get("feature"), path)  # a list's items
        else:
            for name, inner in feature.items():
                yield from _named_features(inner, f"{path}.{name}" if path else name)
