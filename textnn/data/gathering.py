"""Collects the reader's batches into examples."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from textnn.data.examples import Examples, indicator
from textnn.files.reading import Batch
from textnn.files.reading.input_columns import InputColumns
from textnn.files.reading.labels import FILLERS
from textnn.files.reading.numbers import MARKS, readings, settled_mark
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import SILENT, Progress, counted
from textnn.tasks import TASKS, MultiClass, MultiLabel, MultiTarget, Task
from textnn.text.texts import TextSpool

MAX_LABELS = 10_000
_LARGEST_NUMBER = 1e100  # sums of its squares still fit a double


def gather(
    batches: Iterable[Batch],
    task: str | None,
    keep_empty: bool = False,
    progress: Progress = SILENT,
    keep_cells: bool = False,
    inputs: InputColumns | None = None,
    decimal_mark: str | None = None,
) -> Examples:
    """Collect the rows, leaving out and reporting those with no label or no text."""
    rows, skipped = _Rows(TASKS[task]() if task else None, keep_cells), _Skipped()
    for batch in batches:
        batch = skipped.without(batch, batch.labels, "no label")
        if not keep_empty:
            batch = skipped.without(batch, _contents(batch), "no text")
        if batch.weights:
            batch = skipped.without(batch, batch.weights, "the weight 0")
        if batch.lines:
            rows.add(batch)
    skipped.report(progress)
    if not rows.lines and "the weight 0" in skipped.counts:
        raise TextnnError(f"every row has the weight 0: check {Option('weight_column')}")
    if not rows.lines:
        raise TextnnError(f"no row has both a label and a text: check {Option('label_column')}")
    examples = rows.finish(skipped.counts)
    if inputs:
        inputs, values = inputs.settled(np.concatenate(rows.matrices), examples.place)
        first = len(inputs.categories)
        inputs = replace(inputs, categories=rows.located[:first], numbers=rows.located[first:])
        examples = replace(examples, texts=replace(examples.texts, values=values), inputs=inputs)
    if not rows.has_labels:
        mark = decimal_mark or settled_mark(examples.targets, "the target", examples.place)
        targets = examples.targets[:, [int(mark == ",")]]
        targets = np.where(np.isinf(targets), examples.targets.min(1, keepdims=True), targets)
        examples = replace(examples, targets=targets, decimal_mark=mark)
    return examples


def _contents(batch: Batch) -> Sequence[Any]:
    """For each row, something true if it has a text or a value in another column."""
    texts = list(map(str.strip, batch.texts))
    if batch.values is None:
        return texts
    has_values = ~np.isnan(np.atleast_3d(batch.values)).all((1, 2))
    return list(map(any, zip(texts, has_values.tolist(), strict=True)))


def _numbering(start: int = 0) -> defaultdict[Any, int]:
    return defaultdict(count(start).__next__)


class _Rows:
    def __init__(self, task: Task | None, keep_cells: bool) -> None:
        self.task, self.has_labels = task, task is None or task.has_labels
        self.spool = TextSpool()
        self.columns, self.sources, self.group_numbers = _numbering(), _numbering(), _numbering()
        self.group_numbers[""] = -1
        self.values: array[Any] = array("i" if self.has_labels else "d")
        self.weights, self.sizes, self.lines = array("f"), array("q", [0]), array("q")
        self.files, self.groups, self.never_scored = array("i"), array("i"), array("b")
        self.cells: list[dict[str, Any]] | None = [] if keep_cells else None
        self.text_columns: tuple[str, ...] = ()
        self.label_columns: tuple[str, ...] = ()
        self.located: tuple[str, ...] = ()
        self.spare_columns: tuple[str, ...] = ()
        self.matrices: list[np.ndarray] = []
        self.are_targets: bool | None = isinstance(task, MultiTarget) or None

    def add(self, batch: Batch) -> None:
        size = len(batch.texts)
        self.text_columns = self.text_columns or batch.text_columns
        self.label_columns = self.label_columns or batch.label_columns
        self.located = self.located or batch.value_columns
        self.spare_columns = self.spare_columns or batch.spare_columns
        if self.are_targets not in (None, batch.are_targets):
            raise TextnnError(
                f"{batch.source}: several targets need a column of single values for each, in "
                f"every file. Repeat {Option('label_column')}, or name another {Option('task')}"
            )
        self.are_targets = batch.are_targets
        self.matrices += [] if batch.values is None else [batch.values]
        self.spool.add(batch.texts)
        self.lines.fromlist(list(batch.lines))
        self.files.extend(array("i", [self.sources[batch.source]]) * size)
        self.weights.extend(batch.weights or array("f", [1]) * size)
        self.never_scored.extend(batch.never_scored or array("b", [0]) * size)
        groups = map(self.group_numbers.__getitem__, batch.groups or ())
        self.groups.extend(groups if batch.groups else array("i", [-1]) * size)
        if self.cells is not None:
            self.cells += _other_cells(batch)
        # An array takes a list several times as fast as it takes an iterator.
        self.sizes.fromlist(list(map(len, batch.labels)))
        columns = map(self.columns.__getitem__, chain.from_iterable(batch.labels))
        self.values.fromlist(list(columns if self.has_labels else _numbers(batch)))
        if len(self.columns) > MAX_LABELS:
            raise TextnnError(
                f"{batch.source}: more than {MAX_LABELS:,} different labels by line "
                f"{self.lines[-1]}, which is the limit. Check {Option('label_column')}; for lists "
                f"of labels give {Option('label_separator')}, and for numbers "
                f"{Option('task', 'regression')}"
            )

    def finish(self, skipped: dict[str, int]) -> Examples:
        task, labels, codes = self.task, list(self.columns), np.array(self.values)
        if self.has_labels:
            targets: Any = indicator(codes, np.cumsum(self.sizes), len(labels))
        else:
            targets = codes.reshape(-1, len(MARKS))
        if self.are_targets:
            owners, labels = map(list, zip(*labels, strict=True))
            if task is None and _share_values(owners, labels):
                targets, labels = _joined(targets, labels)
            else:
                task = MultiTarget(self.label_columns, owners)
        if task is None:
            task = MultiClass() if (targets.sum(axis=1) == 1).all() else MultiLabel()
        hard = np.array(self.never_scored, bool)
        return Examples(
            task=task,
            texts=self.spool.finish(),
            targets=targets,
            labels=labels,
            weights=np.array(self.weights),
            lines=np.array(self.lines),
            files=np.array(self.files),
            sources=list(self.sources),
            text_columns=self.text_columns,
            label_columns=self.label_columns,
            spare_columns=self.spare_columns,
            skipped=skipped,
            groups=np.array(self.groups) if len(self.group_numbers) > 1 else None,
            never_scored=hard if hard.any() else None,
            cells=None if self.cells is None else np.array(self.cells, object),
        )


def _share_values(owners: list[int], labels: list[Any]) -> bool:
    """Whether each label column mostly reuses earlier ones' values, as `label2` does `label1`'s."""
    seen: set[Any] = set()
    for target in sorted(set(owners)):
        own = {x for at, x in zip(owners, labels, strict=True) if at == target and _is_label(x)}
        if seen and own and len(own & seen) <= len(own) / 2:
            return False
        seen |= own
    return True


def _is_label(value: Any) -> bool:
    return str(value).lower() not in FILLERS


def _joined(targets: Any, labels: list[Any]) -> tuple[Any, list[Any]]:
    """Merge several label columns into one set of labels, dropping the filler values."""
    (kept,), numbers = np.nonzero(list(map(_is_label, labels))), _numbering()
    moved, own = np.array([numbers[labels[at]] for at in kept], int), targets[:, kept]
    return indicator(moved[own.indices], own.indptr, len(numbers)), list(numbers)


def _other_cells(batch: Batch) -> Iterator[dict[str, Any]]:
    """Each row's columns, less those that only repeat its text or its label."""
    repeated = batch.texts, ["".join(map(str, labels)) for labels in batch.labels]
    columns = {n: batch.column(n) for n in batch.columns if n not in batch.label_columns}
    columns = {name: values for name, values in columns.items() if values not in repeated}
    rows = zip(*columns.values(), strict=True) if columns else repeat((), len(batch.texts))
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _numbers(batch: Batch) -> Iterable[float]:
    """Parse each row's target with each decimal mark. A cell that is already a float is kept."""
    cells = [
        labels[0] if len(labels) == 1 else "|".join(map(str, labels)) for labels in batch.labels
    ]
    for name in batch.label_columns if len(batch.label_columns) == 1 else ():
        pairs = zip(batch.column(name), cells, strict=True)
        cells = [cell if isinstance(cell, float) else text for cell, text in pairs]
    both = readings(cells)
    for row in np.flatnonzero(~(np.abs(both).min(1) < _LARGEST_NUMBER))[:1]:
        raise TextnnError(
            f"{batch.source}, line {batch.lines[row]}: regression needs a number such as 3.5, "
            f"below {_LARGEST_NUMBER:g}, not {str(cells[row])!r}. Correct it, or choose "
            f"another {Option('label_column')}"
        )
    return both.ravel().tolist()


class _Skipped:
    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self._places: dict[str, list[tuple[str, int]]] = {}

    def without(self, batch: Batch, present: Sequence[Any], cause: str) -> Batch:
        if all(present):
            return batch
        lines = [line for line, value in zip(batch.lines, present, strict=True) if not value]
        self.counts[cause] = self.counts.get(cause, 0) + len(lines)
        places = self._places.setdefault(cause, [])
        places += [(batch.source, line) for line in lines[: 5 - len(places)]]
        return batch.select([row for row, value in enumerate(present) if value])

    def report(self, progress: Progress) -> None:
        for cause, places in self._places.items():
            source = places[0][0]
            lines = [str(line) for name, line in places if name == source]
            more = ", ..." if self.counts[cause] > len(lines) else ""
            progress.say(
                f"Skipped {counted(self.counts[cause], 'row')} with {cause}: "
                f"{source}, line {', '.join(lines)}{more}"
            )
