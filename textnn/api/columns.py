"""Labels, weights and groups as Python callers give them."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.files.reading import NONE_APPLIES, Batch, LabelOptions
from textnn.files.reading.frames import as_records
from textnn.files.reading.labels import tagged
from textnn.support.errors import TextnnError
from textnn.tasks import MultiTarget
from textnn.text.strings import as_list, as_strings, is_missing

_LISTS = list | tuple | set | frozenset | np.ndarray


class Labels(NamedTuple):
    rows: list[tuple]  # () where there is no label, and NONE_APPLIES for an empty list
    are_lists: bool
    matrix_columns: int | None = None
    # The targets' names, if there are several. Each label is then a pair: its target's position,
    # and its value.
    targets: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any, task: str | None = None) -> "Labels":
        """Take a label or a list of them for each text, a 0/1 matrix, or a table of targets."""
        if isinstance(given, Labels):
            return given
        if given is None:
            raise TextnnError("texts in Python need their labels; to read a file, give a Path")
        if columns := _target_columns(given, task):
            parts = [cls.of(cells) for cells in columns.values()]
            rows = [tagged(row) for row in zip(*(part.rows for part in parts), strict=True)]
            return cls(rows, False, targets=tuple(columns))
        if len(getattr(given, "shape", ())) == 2 and given.shape[1] > 1:
            return cls._of_matrix(given if sparse.issparse(given) else np.asarray(given))
        values = as_list(given.toarray() if sparse.issparse(given) else given, "labels")
        if _is_matrix(values):
            return cls._of_matrix(np.array(values))
        rows = list(map(_row, values))
        if len({isinstance(label, str) for row in rows for label in row}) > 1:
            raise TextnnError("the labels mix strings and numbers: make them one type")
        return cls(rows, any(isinstance(value, _LISTS) for value in values))

    @classmethod
    def _of_matrix(cls, matrix: Any) -> "Labels":
        if not np.isin(matrix.tocsr().data if sparse.issparse(matrix) else matrix, (0, 1)).all():
            raise TextnnError("a matrix of labels must hold only 0 and 1; or give lists of labels")
        ones = sparse.csr_array(matrix == 1)
        rows = np.split(ones.indices, ones.indptr[1:-1])
        return cls([tuple(row.tolist()) or NONE_APPLIES for row in rows], True, ones.shape[1])


def _target_columns(given: Any, task: str | None) -> dict[str, list[Any]]:
    """Return a table of labels by column, or {} if it is a 0/1 matrix or has only one column.

    The columns of an array are named by their positions, from 1.
    """
    is_named = task == MultiTarget.name
    if not is_named and hasattr(given, "__array__") and _are_flags(np.asarray(given)):
        return {}
    if records := as_records(given):
        columns = {name: records.column(name) for name in records.columns}
    elif (isinstance(given, np.ndarray) and given.ndim == 2) or (
        is_named and isinstance(given, list)
    ):
        table = np.array(given, object)
        columns = {str(at): own for at, own in enumerate(table.T.tolist(), 1) if table.ndim == 2}
    else:
        return {}
    return columns if len(columns) > 1 else {}


def _are_flags(table: np.ndarray) -> bool:
    if table.dtype == object:
        return all(np.isscalar(cell) and cell in (0, 1) for cell in table.flat)
    return table.dtype.kind in "biuf" and bool(np.isin(table, (0, 1)).all())


def _is_matrix(values: list[Any]) -> bool:
    """Whether these are equally long rows of 0s and 1s, which are a matrix and not label lists."""
    if not values or not all(isinstance(row, list | tuple | np.ndarray) for row in values):
        return False
    widths = set(map(len, values))
    flags = (np.isscalar(cell) and cell in (0, 1) for row in values for cell in row)
    return len(widths) == 1 and min(widths) > 1 and all(flags)


def _row(value: Any) -> tuple:
    if isinstance(value, _LISTS):
        return tuple(map(_label, value)) or NONE_APPLIES
    return () if is_missing(value) or value == "" else (_label(value),)


def _label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value) or not isinstance(value, str | int | float):
        raise TextnnError(f"a label must be a string or a number, not {value!r:.60}")
    return value


def as_batch(
    texts: Any,
    labels: Any,
    labelling: LabelOptions,
    task: str | None = None,
    weights: Any = None,
    groups: Any = None,
    least_sure: Any = None,
) -> Batch:
    """Give texts, or a batch of records, their labels. Rows are numbered from 0."""
    if labelling.columns():
        raise TextnnError(
            "columns can be named only in a file, or in a table that holds its own labels: "
            "give a Path, or leave them out"
        )
    batch = texts if isinstance(texts, Batch) else None
    strings, (rows, _, _, targets) = (
        batch.texts if batch else as_strings(texts),
        Labels.of(labels, task),
    )
    are_targets = bool(targets) and task in (None, MultiTarget.name)
    if targets and not are_targets:
        rows = [tuple(label for _, label in row) for row in rows]
    if labelling.label_separator:
        rows = [row and (tuple(_parts(row, labelling.label_separator)) or row) for row in rows]
    batch = batch or Batch("the texts", range(len(strings)), strings)
    batch.labels, batch.are_targets, batch.label_columns = rows, are_targets, targets * are_targets
    if weights is not None:
        batch.weights = as_list(weights, "weights")
        if not all(isinstance(one, Real) and 0 <= float(one) < np.inf for one in batch.weights):
            raise TextnnError("weights must be finite numbers, and not negative")
    if groups is not None:
        batch.groups = ["" if is_missing(one) else str(one) for one in as_list(groups, "groups")]
    if least_sure is not None:
        batch.never_scored = [
            str(one) in ("1", "1.0", "True") for one in as_list(least_sure, "marks")
        ]
    given = {
        "labels": rows,
        "weights": batch.weights,
        "groups": batch.groups,
        "marks": batch.never_scored,
    }
    for name, column in given.items():
        if column is not None and len(column) != len(strings):
            raise TextnnError(
                f"the lengths are inconsistent: {len(strings):,} texts and {len(column):,} {name}"
            )
    if labelling.empty_label == "none-applies":
        batch.labels = batch.labels_or_none()
    return batch


def _parts(row: tuple, separator: str) -> Iterator[str]:
    return filter(None, (part.strip() for label in row for part in str(label).split(separator)))
