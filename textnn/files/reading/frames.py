"""Records in Python: a pandas or Polars frame, an Arrow table, or dicts."""

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

from textnn.files.reading.batch import Batch, Lazy
from textnn.support.errors import TextnnError

RECORDS = "the records"  # their name in messages


def as_records(given: Any) -> Batch | None:
    """Return the records as a batch numbered from 0, or None if `given` holds something else."""
    if isinstance(given, list | tuple):
        return _of_dicts(given) if given and isinstance(given[0], Mapping) else None
    names = getattr(given, "column_names", None) or list(getattr(given, "columns", ()))
    if len(names) < 2:  # one column is just the texts
        return None
    if len(set(map(str, names))) < len(names):
        raise TextnnError("the frame has two columns of one name: rename one")
    cells = {str(name): Lazy(len(given), partial(_cells, given, name)) for name in names}
    return Batch(RECORDS, range(len(given)), format="records", cells=cells)


def _cells(frame: Any, name: Any) -> list[Any]:
    column = frame[name]
    if hasattr(column, "notna"):  # pandas has several values for a gap
        return column.astype(object).where(column.notna(), None).tolist()
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def _of_dicts(records: Any) -> Batch:
    for at, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TextnnError(f"record number {at} is not a dict: {record!r:.60}")

    def column(name: Any) -> list[Any]:
        return [None if _is_gap(cell := record.get(name)) else cell for record in records]

    names = dict.fromkeys(chain.from_iterable(records))
    cells = {str(name): Lazy(len(records), partial(column, name)) for name in names}
    return Batch(RECORDS, range(len(records)), format="records", cells=cells)


def _is_gap(cell: Any) -> bool:
    return type(cell).__name__ in ("NAType", "NaTType")
