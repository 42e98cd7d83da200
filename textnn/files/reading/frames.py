"""Records in Python: a pandas or Polars frame, an Arrow table, or dicts."""

from collections.abc import Mapping
from functools import partial
from math import isnan
from typing import Any

from textnn.files.reading.batch import Batch, Lazy
from textnn.support.errors import TextnnError

RECORDS = "the records"  # their name in messages
_SCALARS = {str, int, float, bool, type(None)}


def as_records(given: Any) -> Batch | None:
    """Return the records as a batch numbered from 0, or None if `given` holds something else."""
    if isinstance(given, list | tuple):
        return _of_dicts(given) if given and isinstance(given[0], Mapping) else None
    names = getattr(given, "column_names", None) or list(getattr(given, "columns", ()))
    # One column is just the texts, unless it holds lists such as chats.
    if len(names) < 2 and not (names and list in map(type, _plain(given[names[0]][:20]))):
        return None
    if len(set(map(str, names))) < len(names):
        raise TextnnError("the frame has two columns of one name: rename one")
    cells = {str(name): Lazy(len(given), partial(_cells, given, name)) for name in names}
    return Batch(RECORDS, range(len(given)), format="records", cells=cells)


def with_integers(values: list[Any]) -> list[Any]:
    """pandas makes floats of a column of integers that has a gap. Undo that."""
    if not all(isinstance(value, float) for value in values) or not any(map(isnan, values)):
        return values
    are_whole = all(isnan(value) or value.is_integer() for value in values)
    return [None if isnan(value) else int(value) for value in values] if are_whole else values


def _cells(frame: Any, name: Any) -> list[Any]:
    cells = with_integers(_plain(frame[name]))
    return (
        [None if cell != cell else cell for cell in cells] if float in map(type, cells) else cells
    )


def _of_dicts(records: Any) -> Batch:
    for at, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TextnnError(f"record number {at} is not a dict: {record!r:.60}")
    return Batch.of_dicts(RECORDS, range(len(records)), _plain(records), format="records")


def _plain(value: Any) -> Any:
    """Make lists of arrays and columns at any depth, and None of pandas' values for a gap."""
    if type(value) in _SCALARS:
        return value
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(value, method):
            return _plain(getattr(value, method)())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        is_flat = set(map(type, value)) <= _SCALARS
        return list(value) if is_flat else list(map(_plain, value))
    return None if type(value).__name__ in ("NAType", "NaTType") else value
