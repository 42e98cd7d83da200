"""Turns the rows' label columns into targets: one set of labels, or a target for each column."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.data.cells import BROKEN
from textnn.data.label_column import LabelColumn, LabelShape, Place, numbering
from textnn.data.label_set import LabelSet, Named
from textnn.data.shares import Shares, share_matrix
from textnn.data.votes import are_one_hot, counts_in_columns
from textnn.files.reading import Batch, LabelOptions, Reader
from textnn.files.reading.batch import GIVEN, is_audit
from textnn.files.reading.cells import as_texts, flag
from textnn.files.reading.names import folded
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import some
from textnn.tasks import TASKS, MultiClass, MultiTarget

MAX_LABELS = 10_000
_ABSTENTIONS = ("null", "nan", "na", "n/a", "-")
_FILLERS = ("none", *_ABSTENTIONS)  # in the unused cells of several columns
_TURNED_DOWN = ("reject", "ignore")
_ALONE = ""  # stands for each file's only label column, whatever its name


class Targets(NamedTuple):
    matrix: Any  # rows by labels, or a column of numbers
    labels: list[Any]
    owners: list[int] | None = None  # with several targets, each label's column
    shapes: Mapping[str, str] = {}  # by column
    shares: Shares | None = None  # where rows have votes or mappings
    are_votes: bool = False  # for one label a row


class LabelTable:
    """Collects label cells. What they mean is decided only when all have been read."""

    def __init__(
        self, task: str | None, options: LabelOptions, trained_shapes: Mapping[str, str] | None
    ) -> None:
        self._task, self._options = task, options
        self._trained = {folded(name): own for name, own in (trained_shapes or {}).items()}
        # A test file's lists are votes only if the training rows' were.
        self._may_vote = TASKS.get(task or "") is MultiClass and (
            trained_shapes is None or LabelShape.VOTES in trained_shapes.values()
        )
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
        if batch.corrects and {*map(folded, names)} <= self._columns.keys():
            named = {folded(name): name for name in names}  # it may correct only some targets
        if is_audit(batch.cells) and not names[1:]:
            batch = self._with_lists_split(batch, names[0])
        codes = {key: self._coded(key, batch, name) for key, name in named.items()}
        broken = [codes[key] == code for key, code in self._broken if key in codes]
        if len(rows := np.flatnonzero(np.any(broken, axis=0))):
            return self.add(reader.set_aside(batch, dict.fromkeys(rows.tolist(), BROKEN)), reader)
        _hold_to_limit(self._labels, batch.source)
        for key, own in codes.items():
            self._columns[key].runs.append((self._rows, own))
        if not (batch.corrects and any(map(frozenset(codes).issubset, self._layouts))):
            self._layouts.setdefault(frozenset(codes), batch.source)
        self._rows += len(batch.lines)
        return batch, np.any(list(codes.values()), axis=0)

    def _with_lists_split(self, batch: Batch, name: str) -> Batch:
        """An audit writes several labels as a|b, however the training file does."""
        cells = [
            own.split("|")
            if isinstance(own, str) and "|" in own and own not in self._labels
            else own
            for own in batch.column(name)
        ]
        return replace(batch, cells={**batch.cells, name: cells})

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
        elif self._may_vote:
            shapes = self._as_voted(shapes)
        stored = {columns[key].name: shape.value for key, shape in shapes.items()}
        stored.pop(GIVEN["labels"], None)
        valued = [columns[k] for k in shapes if k != _ALONE and shapes[k] is not LabelShape.FLAG]
        if valued and not (self._task == MultiTarget.name or self._may_vote):
            self._refuse(counts_in_columns(columns.values(), are_targets), stored)
        named = {own: own.labels(shapes[key], place) for key, own in columns.items()}
        if are_targets:
            return _by_column(named)._replace(shapes=stored)
        is_meant = partial(is_label, fillers=_ABSTENTIONS if self._may_vote else _FILLERS)
        named |= {column: [tuple(filter(is_meant, x)) for x in named[column]] for column in valued}
        pooled = LabelSet(named, self._task, self._may_vote)
        _hold_to_limit(pooled.labels, next(iter(self._layouts.values())))
        self._refuse(pooled.misreading(valued), stored)
        matrix, shares = pooled.targets()
        if self._may_vote and shares and shares.voters.max() > 1:
            plain = (own.name for key, own in columns.items() if shapes[key] is LabelShape.VALUES)
            stored |= dict.fromkeys(plain, LabelShape.VOTES.value)
        return Targets(matrix, pooled.labels, None, stored, shares, pooled.are_votes)

    def _refuse(self, sign: str | None, names: Collection[str]) -> None:
        if sign and not self._options.labels_as_written:
            where = f" in {some(list(names))}" if names else ""
            raise TextnnError(f"{next(iter(self._layouts.values()))}: the labels{where} {sign}")

    def _as_voted(self, shapes: dict[str, LabelShape]) -> dict[str, LabelShape]:
        """Flags stand for classes if a row has one of them, and otherwise for raters' 1s and 0s."""
        kinds = LabelShape.FLAG, LabelShape.POSITIONS
        flags = {key: own for key, own in self._columns.items() if shapes[key] in kinds}
        if not flags or any(folded(own.name) in self._trained for own in flags.values()):
            return shapes
        ones = sum(
            own.by_row(lambda v: len(v.ones) or int(bool(flag(v.text)))) for own in flags.values()
        )
        is_given = np.any([own.codes for own in flags.values()], 0)
        if shapes.keys() <= {*flags, _ALONE} and are_one_hot(np.asarray(ones)[is_given]):
            return shapes
        return shapes | dict.fromkeys(flags, LabelShape.VALUES)

    def _are_targets(self, shapes: dict[str, LabelShape]) -> bool:
        """Whether each column is a target of its own, with one value a row."""
        options = self._options
        several = {key: own for key, own in self._columns.items() if key != _ALONE}
        are_targets = self._task == MultiTarget.name
        if self._task is None and any(shapes[key] is not LabelShape.FLAG for key in several):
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


def _by_column(named: Named) -> Targets:
    """Make each column a target. Where its annotators differ, the commonest answer counts."""
    parts, labels, owners = [], list[Any](), list[int]()
    for position, (column, by_code) in enumerate(named.items()):
        numbers, rows = numbering(), []
        for value, own in zip(column.values, by_code, strict=True):
            answer = mode(filter(None, value.ballots)) if own and value.ballots else own
            rows.append({numbers[label]: 1 for label in answer})
        parts.append(share_matrix(rows, len(numbers))[column.codes])
        labels, owners = [*labels, *numbers], owners + [position] * len(numbers)
    matrix = sparse.csr_array(sparse.hstack(parts, "csr"))
    return Targets(matrix.sorted_indices(), labels, owners)


def _share_values(columns: Iterable[LabelColumn]) -> bool:
    """Whether each column mostly reuses earlier ones' values, as `label2` does `label1`'s."""
    seen: set[Any] = set()
    for column in columns:
        own = {label for value in column.values for label in value.labels or () if is_label(label)}
        if seen and own and len(own & seen) <= len(own) / 2:
            return False
        seen |= own
    return True


def is_label(value: Any, fillers: Sequence[str] = _FILLERS) -> bool:
    return str(value).lower() not in fillers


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
