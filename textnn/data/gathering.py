"""Collects the reader's batches into examples."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from textnn.data.examples import Examples, Role
from textnn.data.label_column import numbering
from textnn.data.label_table import LabelTable, Targets
from textnn.data.numbers import NumberTable, under_one_mark
from textnn.files.reading import Batch, LabelOptions, Reader, ReadOptions
from textnn.files.reading.batch import GIVEN, LEAST_SURE
from textnn.support.errors import NoRows, TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import SILENT, Progress, counted, some
from textnn.tasks import TASKS, MultiClass, MultiLabel, MultiTarget, Task
from textnn.text.texts import Texts, TextSpool

_PLAIN = LabelOptions()
_NOT_ASKED = "write 0 for no, so an absent label was not asked: it neither teaches nor is scored"
_MEANS_NO = "list only the labels that apply, so an absent label means no"


def gather(
    batches: Iterable[Batch],
    task: str | None,
    reader: Reader | None = None,
    labelling: LabelOptions = _PLAIN,
    progress: Progress = SILENT,
    *,
    trained_shapes: Mapping[str, str] | None = None,
    keep_empty: bool = False,
    keep_cells: bool = False,
) -> Examples:
    """Collect the rows that `reader` has read, less those with no label or no text.

    Whatever concerns a whole column is decided here, once every row is in.
    """
    reader = reader or Reader(ReadOptions(), progress.say)
    has_labels, rows = task is None or TASKS[task].has_labels, _Rows(keep_cells)
    labels = LabelTable(task, labelling, trained_shapes)
    table = labels if has_labels else NumberTable(labelling)
    for batch in batches:
        batch, is_labelled = table.add(batch, reader)
        if has_labels and labelling.empty_label == "none-applies":
            is_labelled |= ~np.array(batch.marks, bool)  # a marked row has still to be filled in
        rows.add(batch, is_labelled)
    if not rows.sources:
        raise NoRows(f"no row has both a label and a text: check {Option('label_column')}")
    examples, is_labelled = rows.examples(reader)
    found = table.targets(examples.place)
    examples = replace(
        examples, targets=found.matrix, labels=found.labels, label_shapes=found.shapes
    )
    if found.shares:
        shares = found.shares.by_file(examples.files)
        examples = replace(examples, shares=shares)
        # Where rows were asked about only some labels, an empty cell was asked about none.
        is_labelled &= (np.diff(shares.matrix.indptr) > 0) | ~shares.asks_some(examples.files)
    if has_labels and labelling.empty_label == "skip":
        is_labelled &= np.diff(found.matrix.indptr) > 0
    everything, examples = examples, _usable(examples, is_labelled, keep_empty, progress)
    if reader.inputs:
        values = examples.texts.values
        reader.inputs, values = reader.inputs.settled(values, rows.inputs, examples.place)
        texts = replace(examples.texts, values=values)
        examples = replace(examples, texts=texts, inputs=reader.inputs)
    if task and not has_labels:
        return under_one_mark(replace(examples, task=TASKS[task]()), labelling.decimal_mark)
    examples = replace(examples, task=_task(examples, found, task))
    if examples.task.is_multilabel and found.shares:
        _say_readings(everything, found.shares.is_partial, progress)
    examples = _with_majority(examples, found.are_votes)
    # A label that a test file only denies may be one of the model's.
    is_tested = trained_shapes is not None and examples.shares and examples.shares.is_partial.any()
    return examples if is_tested else examples.with_used_labels()


def _with_majority(examples: Examples, are_votes: bool) -> Examples:
    """Score votes by their majority, and drop shares that say no more than the targets do."""
    if not (shares := examples.shares):
        return examples
    if not examples.task.is_multilabel:  # one label rules out the others
        shares = replace(shares, is_partial=np.zeros(len(examples), bool))
    if shares.voters.max() > 1 and (are_votes or examples.task.is_multilabel):
        return examples.with_shares(shares)
    return replace(examples, shares=shares if shares.is_partial.any() else None)


def _task(examples: Examples, found: Targets, named: str | None) -> Task:
    if found.owners is not None:
        return MultiTarget(examples.label_columns, found.owners)
    if named:
        return TASKS[named]()
    sizes = np.diff(examples.targets.indptr)
    has_one_each = (sizes > 0 if found.are_votes else sizes == 1).all()
    if examples.shares and examples.shares.asks_some(examples.files).any():
        return MultiLabel()
    return MultiClass() if has_one_each else MultiLabel()


def _say_readings(examples: Examples, is_mapping: np.ndarray, progress: Progress) -> None:
    """Say for each file what it means that a mapping lacks a label."""
    assert examples.shares
    says_no = examples.shares.is_partial
    lacks_keys = is_mapping & (np.diff(examples.mentions.indptr) < len(examples.labels))
    for reading, rows in (_NOT_ASKED, says_no), (_MEANS_NO, ~says_no):
        if names := [examples.sources[at] for at in np.unique(examples.files[lacks_keys & rows])]:
            progress.say(f"The mappings in {some(names)} {reading}")


class _Rows:
    """Everything about the rows but their labels."""

    def __init__(self, keep_cells: bool) -> None:
        self.sources, self._groups = numbering(), numbering()
        self._no_group = self._groups[""]
        self.inputs: tuple[str, ...] = ()  # the input columns, as the first table spells them
        self._columns: dict[str, Any] = {}
        self._spool, self._runs = TextSpool(), defaultdict[str, list[np.ndarray]](list)
        self._cells: list[dict[str, Any]] | None = [] if keep_cells else None

    def add(self, batch: Batch, is_labelled: np.ndarray) -> None:
        size, texts = len(batch.lines), batch.texts
        self.inputs = self.inputs or batch.schema.inputs
        named = {"text_columns": batch.text_columns, "label_columns": batch.label_columns}
        for name, columns in (named | {"spare_columns": batch.schema.spare}).items():
            self._columns[name] = self._columns.get(name) or columns
        if not is_labelled.all():  # those rows will be left out, so their texts need no room
            texts = [text * kept for text, kept in zip(texts, is_labelled.tolist(), strict=True)]
        self._spool.add(_emptied(texts))
        groups = [self._groups[name] for name in batch.groups or ()]
        run = {
            "is_labelled": is_labelled,
            "lines": np.fromiter(batch.lines, np.int64, size),
            "files": np.full(size, self.sources[batch.source], np.int32),
            "weights": np.full(size, batch.weights or 1, np.float32),
            "groups": np.full(size, groups or self._no_group, np.int32) - 1,
            "roles": _roles(batch),
            "values": batch.values,
        }
        for name, part in run.items():
            self._runs[name] += [] if part is None else [part]
        if self._cells is not None:
            self._cells += _other_cells(batch)

    def examples(self, reader: Reader) -> tuple[Examples, np.ndarray]:
        """All the rows, as yet without targets, and which of them somebody has labelled."""
        parts: Any = {name: np.concatenate(runs) for name, runs in self._runs.items() if runs}
        is_labelled, texts = parts.pop("is_labelled"), self._spool.finish()
        if reader.markup.settle():
            texts = _without_markup(texts, reader)
        parts["texts"] = replace(texts, values=parts.pop("values", None))
        parts["groups"] = parts["groups"] if len(self._groups) > 1 else None
        parts["cells"] = None if self._cells is None else np.array(self._cells, object)
        blank: Any = {"task": MultiClass(), "targets": None, "labels": []}
        examples = Examples(sources=list(self.sources), **blank, **self._columns, **parts)
        return examples.with_roles(parts["roles"]), is_labelled


def _roles(batch: Batch) -> np.ndarray:
    roles = np.full(len(batch.lines), Role.CORRECTION * batch.corrects, np.int8)
    if not batch.corrects and any(batch.marks):
        roles[np.array(batch.marks, bool)] = Role.SUGGESTED
        roles[np.array(batch.marked(LEAST_SURE), bool)] = Role.PICKED
    return roles


def _emptied(texts: Sequence[str]) -> Sequence[str]:
    """A text of nothing but spaces is no text."""
    return [t * (not t.isspace()) for t in texts] if any(map(str.isspace, texts)) else texts


def _without_markup(texts: Texts, reader: Reader) -> Texts:
    spool = TextSpool()
    for chunk in texts.chunks():
        spool.add(_emptied(reader.markup.removed(chunk.strings())))
    return spool.finish()


def _other_cells(batch: Batch) -> Iterator[dict[str, Any]]:
    """Each row's columns, less its labels and those that only repeat its text."""
    names = [name for name in batch.cells if name not in {*batch.schema.labels, *GIVEN.values()}]
    columns = {name: own for name in names if (own := batch.column(name)) != batch.texts}
    rows = zip(*columns.values(), strict=True) if columns else repeat((), len(batch.texts))
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _usable(
    examples: Examples, is_labelled: np.ndarray, keep_empty: bool, progress: Progress
) -> Examples:
    """Leave out the rows that cannot be used, and say which they are."""
    texts, kept, skipped = examples.texts, np.ones(len(examples), bool), {}
    has_text = (texts.ends > texts.starts) | keep_empty
    if texts.values is not None:
        has_text |= ~np.isnan(np.atleast_3d(texts.values)).all((1, 2))
    needs = {"no label": is_labelled, "no text": has_text, "the weight 0": examples.weights > 0}
    for cause, is_met in needs.items():
        if len(rows := np.flatnonzero(kept & ~is_met)):
            kept, skipped[cause], file = kept & is_met, len(rows), examples.files[rows[0]]
            lines = [str(examples.lines[row]) for row in rows[:5] if examples.files[row] == file]
            more = ", ..." if len(rows) > len(lines) else ""
            progress.say(
                f"Skipped {counted(len(rows), 'row')} with {cause}: "
                f"{examples.sources[file]}, line {', '.join(lines)}{more}"
            )
    if not kept.any() and "the weight 0" in skipped:
        raise TextnnError(f"every row has the weight 0: check {Option('weight_column')}")
    if not kept.any():
        raise NoRows(f"no row has both a label and a text: check {Option('label_column')}")
    return replace(examples[kept] if skipped else examples, skipped=skipped)
