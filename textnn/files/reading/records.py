"""Fill a table's batches with their texts, labels, weights and groups."""

import re
from collections.abc import Iterable, Iterator
from math import inf
from typing import Any

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.columns import Choice, lacks_column
from textnn.files.reading.conditions import chosen_rows, refuse_rejected
from textnn.files.reading.input_columns import faults
from textnn.files.reading.labels import (
    LabelColumn,
    Labels,
    NoLabelValue,
    are_flags,
    flag,
    joined,
    label_cells,
    tagged,
)
from textnn.files.reading.nested import unpacked
from textnn.files.reading.options import LabelOptions, Wanted
from textnn.files.reading.sample import Sample
from textnn.files.reading.segments import joined_texts
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG, Reject
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_BREAK = re.compile(r"[\t\r\n]")
_LONGEST_TOKEN = 16  # bytes


def filled(
    batches: Iterable[Batch],
    sample: Sample,
    choice: Choice,
    wanted: Wanted,
    segments: bool,
    reject: Reject,
) -> Iterator[Batch]:
    """The batches, less the records that were not chosen or were set aside."""
    options = wanted.labels or LabelOptions()
    are_targets = _may_be_targets(sample, choice, options, wanted.task)
    is_alone = are_targets or len(choice.label) == 1
    columns = [LabelColumn(name, options, is_alone) for name in choice.label]
    unseen = [name for name in choice.inputs if not sample.find(name)]
    is_listed = lists_texts(sample, choice)
    for batch in batches:
        batch = chosen_rows(batch, choice.where) if choice.where else batch
        if choice.label and not options.labels_as_written:
            refuse_rejected(batch, [*choice.label, *dict(choice.where)])
        texts = [_texts(batch, name) for name in choice.text]
        batch.texts = joined_texts(texts, segments) if texts[1:] else texts[0]
        # Do not record a lone column of a headerless file: another file may have another order.
        batch.text_columns = tuple(choice.text) if batch.named or choice.text[1:] else ()
        batch.label_columns = tuple(choice.label) if batch.named or choice.label[1:] else ()
        for name in choice.group:
            batch.groups = list(map(str.strip, as_texts(batch.column(name))))
        if choice.never_scored:
            marks = zip(*map(batch.column, choice.never_scored), strict=True)
            batch.never_scored = [any(map(flag, row)) for row in marks]
        for name in choice.weight:
            batch.weights = list(map(_weight, as_texts(batch.column(name))))
        if found := [_labels(sample, column, batch) for column in columns]:
            join = tagged if are_targets else joined
            batch.labels = list(map(join, zip(*found, strict=True))) if found[1:] else found[0]
            batch.are_targets, batch.spare_columns = are_targets, tuple(choice.spare)
        if wanted.inputs:
            batch.values = wanted.inputs.values(batch, choice.inputs)
            batch.value_columns = tuple(choice.inputs)
            unseen = [name for name in unseen if name.partition(".")[0] not in batch.cells]
        if faults := dict(_faults(batch, choice)):
            for at, cause in sorted(faults.items()):
                reject(batch.source, batch.lines[at], cause, (batch.raw or batch.rows)[at])
            batch = batch.select([at for at in range(len(batch.lines)) if at not in faults])
        if is_listed:
            lists = list(map(_items, batch.column(choice.text[0])))
            batch = batch.select([at for at, texts in enumerate(lists) for _ in texts])
            batch.texts = [as_text(text) for texts in lists for text in texts]
        yield batch
    for name in unseen:
        raise lacks_column(sample.first.source, name, sample.names)


def _may_be_targets(
    sample: Sample, choice: Choice, options: LabelOptions, task: str | None
) -> bool:
    """Whether the label columns look like separate targets, each with one value a row.

    If they turn out to share their values, `data.gathering` merges them into one set of labels.
    """
    if len(choice.label) < 2 or task is not None:
        return len(choice.label) > 1 and task == "multitarget"
    if options.label_separator or options.empty_label == "none-applies":
        return False
    cells = [unpacked(cell) for name in choice.label for cell in sample.cells(name)]
    has_lists = any(isinstance(cell, list | dict | tuple) for cell in cells)
    return not has_lists and not all(are_flags(sample.values(name)) for name in choice.label)


def _texts(batch: Batch, name: str) -> list[str]:
    cells = batch.column(name)
    if name not in batch.cells:  # a path through a list gathers several values
        cells = [" ".join(map(as_text, c)) if isinstance(c, tuple) else c for c in cells]
    return as_texts(cells)


def _labels(sample: Sample, column: LabelColumn, batch: Batch) -> list[Labels]:
    try:
        return column.read(batch)
    except NoLabelValue as error:
        cell, cause = as_text(error.args[0]), error.args[1]
    line = batch.lines[as_texts(label_cells(batch, column.name)).index(cell)]
    cause = f"{column.name!r} holds {cell[:60]!r} on line {line}, and {cause}"
    if sample.paths_in(column.name):
        raise sample.unclear(cause, "label_column")
    raise TextnnError(
        f"{batch.source}: {cause}. Mend it, choose other rows with {Option('where')} or another "
        f"{Option('label_column')}, or take each value for a label with "
        f"{Option('labels_as_written', True)}"
    )


def _faults(batch: Batch, choice: Choice) -> Iterator[tuple[int, str]]:
    if batch.arrow is not None:  # the other formats were held to the limit as they were read
        yield from ((at, TOO_LONG) for at, x in enumerate(batch.texts) if len(x) > RECORD_LIMIT)
    yield from faults(batch, choice.inputs)
    if broken := {labels for labels in set(batch.labels) if _BREAK.search(_spelt(labels))}:
        cause = f"the label holds a tab or a line break. Mend it, or check {Option('label_column')}"
        yield from ((at, cause) for at, labels in enumerate(batch.labels) if labels in broken)
    for at in (at for at, weight in enumerate(batch.weights or ()) if not 0 <= weight < inf):
        cell = as_text(batch.select([at]).column(choice.weight[0])[0])
        yield at, f"the weight {cell[:30]!r} is not a number from 0 upward, like 1.5"


def _spelt(labels: Labels) -> str:
    return "".join(label if isinstance(label, str) else label[1] for label in labels)


def _weight(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return inf


def _items(cell: Any) -> list[Any]:
    value = unpacked(cell)
    return list(value) if isinstance(value, list | tuple) else [value]


def lists_texts(sample: Sample, choice: Choice) -> bool:
    """Whether each record is a class with its texts, and not one text in tokens or sentences."""
    if len(choice.text) != 1 or len(choice.label) != 1 or sample.holds_turns(choice.text[0]):
        return False
    labels = [cell for batch in sample.batches for cell in batch.column(choice.label[0])]
    if list in map(type, labels) or len(set(as_texts(labels))) < len(labels):
        return False
    texts = [x for items in map(_items, sample.cells(choice.text[0])) if items[1:] for x in items]
    return set(map(type, texts)) == {str} and any(
        " " in text or len(text.encode()) > _LONGEST_TOKEN for text in texts
    )
