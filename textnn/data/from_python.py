"""Labels, weights and groups as Python callers give them, made into a batch's columns."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.data.votes import are_one_hot
from textnn.files.reading import Batch, LabelNames
from textnn.files.reading.batch import GIVEN, LEAST_SURE
from textnn.files.reading.frames import as_records, with_integers
from textnn.support.errors import TextnnError
from textnn.tasks import TASKS, MultiClass, MultiTarget
from textnn.text.strings import as_list, is_missing

_LISTS = list | tuple | set | frozenset | np.ndarray


class Labels(NamedTuple):
    columns: dict[str, list[LabelNames | None]]  # one, or one for each target
    are_lists: bool
    matrix_columns: int | None = None

    @classmethod
    def of(cls, given: Any, task: str | None = None) -> "Labels":
        """Take a label or a list of them for each text, a 0/1 matrix, or a table of targets."""
        if isinstance(given, Labels):
            return given
        if given is None:
            raise TextnnError("texts in Python need their labels; to read a file, give a Path")
        if TASKS.get(task or "") is MultiClass and _are_raters_flags(given):
            given = [LabelNames(row) for row in np.asarray(given, int).tolist()]
            return cls({GIVEN["labels"]: given}, True)
        if columns := _target_columns(given, task):
            return cls({name: _cells(values) for name, values in columns.items()}, False)
        if len(getattr(given, "shape", ())) == 2 and given.shape[1] > 1:
            return cls._of_matrix(given if sparse.issparse(given) else np.asarray(given))
        values = as_list(given.toarray() if sparse.issparse(given) else given, "labels")
        if _is_matrix(values):
            return cls._of_matrix(np.array(values))
        return cls({GIVEN["labels"]: _cells(values)}, any(isinstance(x, _LISTS) for x in values))

    @classmethod
    def _of_matrix(cls, matrix: Any) -> "Labels":
        if not np.isin(matrix.tocsr().data if sparse.issparse(matrix) else matrix, (0, 1)).all():
            raise TextnnError("a matrix of labels must hold only 0 and 1; or give lists of labels")
        ones = sparse.csr_array(matrix == 1)
        rows = np.split(ones.indices, ones.indptr[1:-1])
        return cls({GIVEN["labels"]: [LabelNames(r.tolist()) for r in rows]}, True, ones.shape[1])

    @property
    def targets(self) -> tuple[str, ...]:
        """The targets' names, if there are several."""
        return tuple(self.columns) if len(self.columns) > 1 else ()

    @property
    def rows(self) -> list[tuple]:
        """Each row's labels. With several targets, each comes in a pair after its position."""
        rows = zip(*self.columns.values(), strict=True)
        if not self.targets:
            return [own or () for (own,) in rows]
        return [tuple((at, x) for at, own in enumerate(row) for x in own or ()) for row in rows]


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


def _are_raters_flags(given: Any) -> bool:
    is_table = len(getattr(given, "shape", ())) == 2 and hasattr(given, "__array__")
    if not (
        _are_flags(np.asarray(given)) if is_table else isinstance(given, list) and _is_matrix(given)
    ):
        return False
    return not are_one_hot(np.asarray(given, int).sum(1))


def _is_matrix(values: list[Any]) -> bool:
    """Whether these are equally long rows of 0s and 1s, which are a matrix and not label lists."""
    if not values or not all(isinstance(row, list | tuple | np.ndarray) for row in values):
        return False
    widths = set(map(len, values))
    flags = (np.isscalar(cell) and cell in (0, 1) for row in values for cell in row)
    return len(widths) == 1 and min(widths) > 1 and all(flags)


def _cells(values: list[Any]) -> list[LabelNames | None]:
    return list(map(_cell, with_integers(values)))


def _cell(value: Any) -> LabelNames | None:
    if isinstance(value, _LISTS):
        return LabelNames(map(_label, value))
    return None if is_missing(value) or value == "" else LabelNames([_label(value)])


def _label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value) or not isinstance(value, str | int | float):
        raise TextnnError(f"a label must be a string or a number, not {value!r:.60}")
    return value


def with_labels(
    batch: Batch, labels: Labels, weights: Any = None, groups: Any = None, least_sure: Any = None
) -> Batch:
    def fitting(given: Any, noun: str) -> list[Any]:
        if len(cells := as_list(given, noun)) != len(batch.lines):
            raise TextnnError(
                f"the lengths are inconsistent: {len(batch.lines):,} texts and "
                f"{len(cells):,} {noun}"
            )
        return cells

    added = {name: fitting(cells, "labels") for name, cells in labels.columns.items()}
    if least_sure is not None:
        added[LEAST_SURE] = fitting(least_sure, "marks")
    schema = batch.schema._replace(labels=tuple(labels.columns))
    batch = replace(batch, cells={**batch.cells, **added}, schema=schema)
    if weights is not None:
        weights = fitting(weights, "weights")
        if not all(isinstance(one, Real) and 0 <= float(one) < np.inf for one in weights):
            raise TextnnError("weights must be finite numbers, and not negative")
        batch = batch.given("weight", list(map(float, weights)))
    if groups is not None:
        names = ["" if is_missing(one) else str(one) for one in fitting(groups, "groups")]
        batch = batch.given("group", names)
    return batch
