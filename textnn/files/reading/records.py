"""Fill a table's batches with their texts, labels, weights and groups."""

import re
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from textnn.errors import TextnnError
from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.columns import Choice
from textnn.files.reading.conditions import chosen_rows, refuse_rejected
from textnn.files.reading.labels import LabelColumn, Labels, NoLabelValue, flag, joined
from textnn.files.reading.nested import unpacked
from textnn.files.reading.options import LabelOptions
from textnn.files.reading.sample import Sample
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG

_BREAK = re.compile(r"[\t\r\n]")
_LONGEST_TOKEN = 16  # bytes


class Records:
    """The reading of one table, once its columns are chosen."""

    def __init__(
        self,
        sample: Sample,
        choice: Choice,
        options: LabelOptions | None,
        reject: Callable[[str, int, str, Any], None],
    ) -> None:
        self.sample, self.choice, self.options, self.reject = sample, choice, options, reject
        self._label_columns = [
            LabelColumn(name, options or LabelOptions(), is_alone=len(choice.label) == 1)
            for name in choice.label
        ]
        self.lists_texts = _lists_texts_by_label(sample, choice)

    def fill(self, batch: Batch) -> Batch:
        """Returns the batch less the records that were not chosen or were set aside."""
        choice = self.choice
        if choice.where:
            batch = chosen_rows(batch, choice.where)
        if not batch.lines:
            return batch
        if self.options and not self.options.labels_as_written:
            refuse_rejected(batch, [*choice.label, *(name for name, _ in choice.where)])
        batch.texts = _texts(batch, choice.text)
        # A single position would mislead on a file that is laid out otherwise.
        batch.text_columns = choice.text if batch.named or len(choice.text) > 1 else ()
        batch.label_columns = choice.label if batch.named or len(choice.label) > 1 else ()
        if choice.group is not None:
            batch.groups = list(map(str.strip, as_texts(batch.column(choice.group))))
        if choice.hard:
            marks = zip(*map(batch.column, choice.hard), strict=True)
            batch.hard = [any(map(flag, row)) for row in marks]
        faults = _too_long(batch) | self._add_labels(batch) | _add_weights(batch, choice.weight)
        for at in sorted(faults):
            record = batch.raw[at] if batch.raw else batch.rows[at]
            self.reject(batch.source, batch.lines[at], faults[at], record)
        if faults:
            batch = batch.select([at for at in range(len(batch.lines)) if at not in faults])
        return _a_row_for_each_text(batch, choice.text[0]) if self.lists_texts else batch

    def _add_labels(self, batch: Batch) -> dict[int, str]:
        if not self._label_columns:
            return {}
        found = [self._read(column, batch) for column in self._label_columns]
        batch.labels = found[0] if len(found) == 1 else list(map(joined, zip(*found, strict=True)))
        broken = {labels for labels in set(batch.labels) if _BREAK.search("".join(labels))}
        cause = "the label holds a tab or a line break. Mend it, or check --label-column"
        return {at: cause for at, row in enumerate(batch.labels) if row in broken} if broken else {}

    def _read(self, column: LabelColumn, batch: Batch) -> list[Labels]:
        try:
            return column.read(batch)
        except NoLabelValue as error:
            cell, cause = as_text(error.args[0]), error.args[1]
        line = batch.lines[as_texts(batch.column(column.name)).index(cell)]
        cause = f"{column.name!r} holds {cell[:60]!r} on line {line}, and {cause}"
        if self.sample.paths_in(column.name):
            raise self.sample.unclear(cause, "--label-column")
        raise TextnnError(
            f"{batch.source}: {cause}. Mend it, choose other rows with --where or another "
            "--label-column, or take each value for a label with --labels-as-written"
        )


def _texts(batch: Batch, names: tuple[str, ...]) -> Sequence[str]:
    if len(names) == 1 and names[0] in batch.encoded:
        return batch.encoded[names[0]]
    parts = []
    for name in names:
        cells = batch.column(name)
        if name not in batch.columns:  # a path through a list gathers several values
            cells = [" ".join(map(as_text, c)) if isinstance(c, tuple) else c for c in cells]
        parts.append(as_texts(cells))
    if len(parts) == 1:
        return parts[0]
    return [" ".join(filter(None, cells)) for cells in zip(*parts, strict=True)]


def _too_long(batch: Batch) -> dict[int, str]:
    if batch.arrow is None:  # the other formats were held to the limit as they were read
        return {}
    return {at: TOO_LONG for at, text in enumerate(batch.texts) if len(text) > RECORD_LIMIT}


def _add_weights(batch: Batch, column: str | None) -> dict[int, str]:
    if column is None:
        return {}
    cells = as_texts(batch.column(column))
    batch.weights = list(map(_weight, cells))
    return {
        at: f"the weight {cells[at][:30]!r} is not a number from 0 upward, like 1.5"
        for at, weight in enumerate(batch.weights)
        if not 0 <= weight < inf
    }


def _weight(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return inf


def _items(cell: Any) -> list[Any]:
    value = unpacked(cell)
    return list(value) if isinstance(value, list | tuple) else [value]


def _lists_texts_by_label(sample: Sample, choice: Choice) -> bool:
    """Whether each record is a class with its texts, and not one text in tokens or sentences."""
    if len(choice.text) != 1 or len(choice.label) != 1:
        return False
    labels = [cell for batch in sample.batches for cell in batch.column(choice.label[0])]
    if list in map(type, labels) or len(set(as_texts(labels))) < len(labels):
        return False
    lists = [items for items in map(_items, sample.cells(choice.text[0])) if len(items) > 1]
    texts = [item for items in lists for item in items]
    return all(isinstance(text, str) for text in texts) and any(
        " " in text or len(text.encode()) > _LONGEST_TOKEN for text in texts
    )


def _a_row_for_each_text(batch: Batch, column: str) -> Batch:
    lists = list(map(_items, batch.column(column)))
    batch = batch.select([at for at, texts in enumerate(lists) for _ in texts])
    batch.texts = [as_text(text) for texts in lists for text in texts]
    return batch
