"""Turns the rows' label columns into targets: one set of labels, or a target for each column."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.data.cells import BROKEN, RowLabels
from textnn.data.examples import indicator
from textnn.data.label_column import LabelColumn, LabelShape, Place, numbering
from textnn.files.reading import Batch, LabelOptions, Reader
from textnn.files.reading.batch import GIVEN
from textnn.files.reading.cells import NUMBER, as_texts
from textnn.files.reading.names import folded, label_stem
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.tasks import MultiTarget

MAX_LABELS = 10_000
_FILLERS = ("none", "null", "nan", "na", "n/a", "-")  # in the unused cells of several columns
_TURNED_DOWN = ("reject", "ignore")
_ALONE = ""  # stands for each file's only label column, whatever its name


class Targets(NamedTuple):
    matrix: Any  # rows by labels, or a column of numbers
    labels: list[Any]
    owners: list[int] | None = None  # with several targets, each label's column
    shapes: Mapping[str, str] = {}  # by column


class LabelTable:
    """Collects label cells. What they mean is decided only when all have been read."""

    def __init__(
        self, task: str | None, options: LabelOptions, trained_shapes: Mapping[str, str]
    ) -> None:
        self._task, self._options = task, options
        self._trained = {folded(name): shape for name, shape in trained_shapes.items()}
        self._columns: dict[str, LabelColumn] = {}
        self._layouts: dict[frozenset[str], str] = {}  # the label columns, and a file that has them
        self._labels: set[Any] = set()
        self._broken: set[tuple[str, int]] = set()  # a column's key, and a code
        self._rows = 0

    def add(self, batch: Batch, reader: Reader) -> tuple[Batch, np.ndarray]:
        """Return the batch less its bad records, and which of its rows somebody has labelled."""
        if not self._options.labels_as_written:
            _refuse_rejected(batch)
        names = batch.schema.labels
        named = {folded(name): name for name in names} if names[1:] else {_ALONE: names[0]}
        codes = {key: self._coded(key, batch, name) for key, name in named.items()}
        broken = [codes[key] == code for key, code in self._broken if key in codes]
        if len(rows := np.flatnonzero(np.any(broken, axis=0))):
            return self.add(reader.set_aside(batch, dict.fromkeys(rows.tolist(), BROKEN)), reader)
        _hold_to_limit(self._labels, batch.source)
        for key, own in codes.items():
            self._columns[key].runs.append((self._rows, own))
        self._layouts.setdefault(frozenset(codes), batch.source)
        self._rows += len(batch.lines)
        return batch, np.any(list(codes.values()), axis=0)

    def _coded(self, key: str, batch: Batch, name: str) -> np.ndarray:
        column = self._columns.setdefault(key, LabelColumn(name, self._options))
        known, codes = len(column.values), column.coded(batch, name)
        for code, value in enumerate(column.values[known:], known):
            self._labels.update(value.ones or value.labels or ())
            if value.fault == BROKEN:
                self._broken.add((key, code))
        return codes

    def targets(self, place: Place) -> Targets:
        columns, shapes = self._columns, {}
        for key, column in columns.items():
            column.finish(self._rows)
            shapes[key] = column.shape(key != _ALONE, self._trained.get(folded(column.name)))
        if are_targets := self._are_targets(shapes):
            shapes = {key: own.shape(False, LabelShape.VALUES) for key, own in columns.items()}
        parts, labels, owners = [], list[Any](), list[int]()
        for position, (key, column) in enumerate(columns.items()):
            found = column.labels(shapes[key], place)
            if key != _ALONE and not are_targets and shapes[key] is not LabelShape.FLAG:
                found = [tuple(filter(_is_label, own)) for own in found]
            part, own = _matrix(found)
            parts.append(part[column.codes])
            labels, owners = labels + own, owners + [position] * len(own)
        matrix = sparse.csr_array(sparse.hstack(parts, "csr"))
        if not are_targets:
            same, labels = _matrix([(label,) for label in labels])
            matrix = indicator(same.indices[matrix.indices], matrix.indptr, len(labels))
        _hold_to_limit(labels, next(iter(self._layouts.values())))
        named = {columns[key].name: shape.value for key, shape in shapes.items()}
        named.pop(GIVEN["labels"], None)
        return Targets(matrix, labels, owners if are_targets else None, named)

    def _are_targets(self, shapes: dict[str, LabelShape]) -> bool:
        """Whether each column is a target of its own, with one value a row."""
        options = self._options
        several = {key: own for key, own in self._columns.items() if key != _ALONE}
        valued = [own for key, own in several.items() if shapes[key] is not LabelShape.FLAG]
        are_targets = self._task == MultiTarget.name
        if not (are_targets or options.labels_as_written):
            self._refuse_shared_scale(valued)
        if self._task is None and valued:
            has_lists = any(value.is_list for own in several.values() for value in own.values)
            is_one_set = options.label_separator or options.empty_label == "none-applies"
            are_targets = not (has_lists or is_one_set or _share_values(several.values()))
        if are_targets and (len(self._layouts) > 1 or not several):
            raise TextnnError(
                f"{[*self._layouts.values()][-1]}: several targets need a column for each, of the "
                f"same name in every file. Repeat {Option('label_column')}, or name another "
                f"{Option('task')}"
            )
        return are_targets

    def _refuse_shared_scale(self, columns: list[LabelColumn]) -> None:
        """Refuse columns that share values such as grades: a label "2" would be ambiguous."""
        numbers, scales = numbering(), {}
        for column in columns:
            texts = [value.text for value in column.values]
            if len(texts[1:]) == 2 or all(map(NUMBER.fullmatch, texts[1:])):
                scales[column.name] = np.array([numbers[text] for text in texts])[column.codes]
        for one, other in combinations(scales, 2):
            same = scales[one][(scales[one] == scales[other]) & (scales[one] != numbers[""])]
            if len(same) > self._rows / 5 and label_stem(one) != label_stem(other):
                raise TextnnError(
                    f"{next(iter(self._layouts.values()))}: {one!r} and {other!r} both hold "
                    f"{list(numbers)[same.max()][:60]!r}, which as a label would not say which "
                    f"column is meant. For an answer in each column, give "
                    f"{Option('task', 'multitarget')}. Or write 1 and 0 in them, train on one "
                    f"{Option('label_column')} at a time, or take the values with "
                    f"{Option('labels_as_written', True)}"
                )


def _matrix(rows: Sequence[RowLabels]) -> tuple[sparse.csr_array, list[Any]]:
    """A 0/1 matrix with these rows, and its columns' labels."""
    numbers = numbering()
    columns = np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows)), np.int32)
    return indicator(columns, np.cumsum([0, *map(len, rows)]), len(numbers)), list(numbers)


def _share_values(columns: Iterable[LabelColumn]) -> bool:
    """Whether each column mostly reuses earlier ones' values, as `label2` does `label1`'s."""
    seen: set[Any] = set()
    for column in columns:
        own = {label for value in column.values for label in value.labels or () if _is_label(label)}
        if seen and own and len(own & seen) <= len(own) / 2:
            return False
        seen |= own
    return True


def _is_label(value: Any) -> bool:
    return str(value).lower() not in _FILLERS


def _hold_to_limit(labels: Sequence[Any] | set[Any], source: str) -> None:
    if len(labels) > MAX_LABELS:
        raise TextnnError(
            f"{source}: more than {MAX_LABELS:,} different labels, which is the limit. Check "
            f"{Option('label_column')}; for lists of labels give {Option('label_separator')}, and "
            f"for numbers {Option('task', 'regression')}"
        )


def _refuse_rejected(batch: Batch) -> None:
    """Stop at a label that an annotator turned down, as Prodigy records it."""
    if "answer" not in batch.cells or "answer" in [*batch.schema.labels, *dict(batch.schema.where)]:
        return
    for line, answer in zip(batch.lines, as_texts(batch.column("answer")), strict=True):
        if answer in _TURNED_DOWN:
            raise TextnnError(
                f"{batch.source}, line {line}: the answer to this row's label is {answer!r}. "
                f"Unless that column means something else ({Option('labels_as_written', True)}), "
                f"read only the accepted rows with {Option('where', 'answer=accept')}"
            )
