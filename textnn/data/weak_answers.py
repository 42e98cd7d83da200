"""What a weak file's cells say, before their names are matched with the trusted labels."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.data.ballots import label_cells
from textnn.data.cells import label_value
from textnn.data.examples import Examples
from textnn.data.label_column import LabelShape, numbering
from textnn.files.reading import Batch, LabelNames, LabelOptions
from textnn.files.reading.cells import as_text, flag
from textnn.files.reading.names import folded
from textnn.files.reading.nested import unpacked
from textnn.support.errors import TextnnError
from textnn.support.progress import some

# The columns of `predict`'s tables. Each may have a --prefix, and end in a rank or a target.
_PREDICTION, _SCORE = re.compile(r"(.*)prediction(?:_(.+))?"), re.compile(r".*?score_(.+)")

Shares = dict[str, float]  # by label, as it is written


class _Column(NamedTuple):
    name: str
    target: int
    label: str | None = None  # if each cell is this label's flag or probability
    certainty: str | None = None  # the column with each answer's probability


class WeakAnswers:
    """Collects a share for each answer of each row. An answer is a target and a name."""

    def __init__(self, trusted: Examples, options: LabelOptions) -> None:
        self._task, self._options = trusted.task, options
        self._known = set(trusted.task.names(trusted.labels))
        self._labels = set(filter(None, map(str, trusted.labels)))
        self._are_positions = LabelShape.POSITIONS in trusted.label_shapes.values()
        self._parsed = lru_cache(100_000, typed=True)(self._shares)
        self.names, self._runs = numbering(), list[sparse.csr_array]()
        self._denials: list[np.ndarray] = []

    def predicted(self, names: Sequence[str]) -> list[str]:
        """Return the columns in which `predict` wrote its answers, if these are from its table."""
        scores = {name: found[1] for name in names if (found := _SCORE.fullmatch(name))}
        if not self._known.isdisjoint(scores.values()):
            return list(scores)
        endings = ["", *self._task.target_names]
        answers = filter(None, map(_PREDICTION.fullmatch, names))
        return [one[0] for one in answers if (end := one[2] or "") in endings or end.isdecimal()]

    def add(self, batch: Batch) -> None:
        size, parts = len(batch.lines), []
        says_none = np.full(size, self._options.empty_label == "none-applies")
        for column in self._columns(batch):
            cells = label_cells(batch, column.name)
            if classes := dict(enumerate(batch.class_names.get(column.name, ()))):
                cells = [classes.get(cell) if isinstance(cell, int) else cell for cell in cells]
            shares, is_filled = self._matrix(cells, column)
            if column.certainty:
                shares = shares.multiply(_probabilities(batch.column(column.certainty), 1)[:, None])
            says_none |= is_filled | bool(_PREDICTION.fullmatch(column.name))
            parts.append(shares)
        self._runs.append(sum(self._widened(parts[1:]), *self._widened(parts[:1])))
        self._denials.append(says_none & (self._runs[-1].sum(axis=1) == 0))

    def finish(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the shares by row and name, and marks of the rows that say that none applies."""
        return sparse.vstack(self._widened(self._runs), "csr"), np.concatenate(self._denials)

    def _widened(self, parts: list[Any]) -> list[sparse.csr_array]:
        parts = list(map(sparse.csr_array, parts))
        for part in parts:
            part.resize((part.shape[0], len(self.names)))
        return parts

    def _columns(self, batch: Batch) -> list[_Column]:
        names, targets = batch.schema.labels, list(map(folded, self._task.target_names))

        def target(name: str, position: int | None = None) -> int:
            if not targets or folded(name) in targets:
                return targets.index(folded(name)) if targets else 0
            if position is None or len(names) != len(targets):
                raise TextnnError(
                    f"{batch.source}: the weak labels need a column for each of "
                    f"{some(self._task.target_names)}, with that name"
                )
            return position

        def of_predict(name: str) -> _Column:
            if found := _SCORE.fullmatch(name):
                owner, _, label = found[1].partition("=") if targets else ("", "", found[1])
                return _Column(name, target(owner), label)
            prefix, _, ending = name.partition("prediction")
            certainty = f"{prefix}probability{ending}"
            is_usable = certainty in batch.cells and not self._task.is_multilabel
            return _Column(name, target(ending[1:]), None, certainty if is_usable else None)

        if own := self.predicted(names):
            return list(map(of_predict, own))
        if names[1:] and not targets and not self._known.isdisjoint(names):
            return [_Column(name, 0, name) for name in names]
        return [_Column(name, target(name, at)) for at, name in enumerate(names)]

    def _matrix(self, cells: list[Any], column: _Column) -> tuple[sparse.csr_array, np.ndarray]:
        """Return a column's shares by row and name, and marks of the cells that are filled."""
        if column.label is not None:
            values = _probabilities(cells, np.nan)
            (rows,) = (values > 0).nonzero()
            places = rows, np.full(len(rows), self.names[column.target, column.label])
            shape = len(cells), len(self.names)
            return sparse.csr_array((values[rows], places), shape), ~np.isnan(values)
        codes: Any = slice(None)
        if set(map(type, cells)) <= {str, LabelNames, type(None)}:  # then each is parsed only once
            different = numbering()
            codes = np.fromiter(map(different.__getitem__, cells), np.int64, len(cells))
            found = list(map(self._parsed, different))
        else:
            found = list(map(self._shares, cells))
        filled = [shares or {} for shares in found]
        numbers = [self.names[column.target, name] for shares in filled for name in shares]
        data = np.array([share for shares in filled for share in shares.values()], np.float32)
        ends, shape = np.cumsum([0, *map(len, filled)]), (len(found), len(self.names))
        matrix = sparse.csr_array((data, np.array(numbers, np.int32), ends), shape)
        return matrix[codes], np.array([shares is not None for shares in found])[codes]

    def _shares(self, cell: Any) -> Shares | None:
        """A cell that holds no labels becomes one name, which will count as a stray answer."""
        if isinstance(cell, str) and cell in self._labels:
            return {cell: 1}
        value = None if self._options.labels_as_written else unpacked(cell)
        if isinstance(value, dict) and value:
            shares = {as_text(key): _probability(x) for key, x in value.items() if x is not None}
            if all(share >= 0 for share in shares.values()):
                return {name: share for name, share in shares.items() if share} if shares else None
            if len(value) == 1:  # {"category": "billing"}
                return self._shares(*value.values())
        found = label_value(cell, self._options)
        if found.fault:
            return {as_text(cell): 1}
        if found.labels is None:
            return None
        labels = found.ones if self._are_positions and found.width else found.listed
        return {str(x): count / max(len(found.ballots), 1) for x, count in Counter(labels).items()}


def _probabilities(cells: list[Any], missing: float) -> np.ndarray:
    try:
        found = np.array(cells, np.float32).reshape(len(cells))
    except (ValueError, TypeError):
        found = np.array(list(map(_probability, cells)), np.float32)
    return np.where(np.isfinite(found) & (found >= 0), found, np.float32(missing))


def _probability(cell: Any) -> float:
    """Read a flag or a number. Anything else is NaN."""
    cell = cell[0] if isinstance(cell, LabelNames) and len(cell) == 1 else cell
    try:
        found = float(as_text(cell).replace(",", "."))
    except ValueError:
        return np.nan if (is_on := flag(cell)) is None else is_on
    return found if np.isfinite(found) else np.nan
