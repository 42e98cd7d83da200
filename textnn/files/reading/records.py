"""Fill a table's batch with its texts, labels and weights."""

import re
from math import inf
from typing import Any

from textnn.files.reading.batch import NONE_APPLIES, Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.columns import Choice
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG, Source

_BREAK = re.compile(r"[\t\r\n]")


def fill(source: Source, batch: Batch, choice: Choice, separator: str | None) -> Batch:
    """Returns the batch less the records that were set aside."""
    parts = [as_texts(batch.column(name)) for name in choice.text]
    batch.texts = parts[0]
    if len(parts) > 1:
        batch.texts = [" ".join(filter(None, cells)) for cells in zip(*parts, strict=True)]
    # A single position would mislead on a file that lacks the label column.
    batch.text_columns = choice.text if batch.named or len(parts) > 1 else ()
    faults: dict[int, str] = {}
    if batch.arrow is not None:  # the other formats were held to the limit as they were read
        faults = {at: TOO_LONG for at, text in enumerate(batch.texts) if len(text) > RECORD_LIMIT}
    if choice.group is not None:
        batch.groups = list(map(str.strip, as_texts(batch.column(choice.group))))
    if choice.hard:
        marks = zip(*(as_texts(batch.column(name)) for name in choice.hard), strict=True)
        batch.hard = [any(m.strip().lower() in ("true", "1", "yes") for m in row) for row in marks]
    if choice.label:
        found = [_labels(batch.column(name), separator) for name in choice.label]
        batch.labels = (
            found[0] if len(found) == 1 else [sum(row, ()) for row in zip(*found, strict=True)]
        )
        batch.label_columns = choice.label if batch.named else ()
        if broken := {labels for labels in set(batch.labels) if _BREAK.search("".join(labels))}:
            cause = "the label holds a tab or a line break. Mend it, or check --label-column"
            faults |= {at: cause for at, labels in enumerate(batch.labels) if labels in broken}
    if choice.weight is not None:
        cells = as_texts(batch.column(choice.weight))
        batch.weights = list(map(_weight, cells))
        for at, weight in enumerate(batch.weights):
            if not 0 <= weight < inf:
                faults[at] = (
                    f"the weight {cells[at][:30]!r} is not a number from 0 upward, like 1.5"
                )
    for at in sorted(faults):
        source.bad(batch.lines[at], faults[at], batch.raw[at] if batch.raw else batch.rows[at])
    if faults:
        return batch.select([at for at in range(len(batch.lines)) if at not in faults])
    return batch


def _labels(cells: list[Any], separator: str | None) -> list[tuple[str, ...]]:
    def parse(cell: Any) -> tuple[str, ...]:
        if cell == []:
            return NONE_APPLIES
        parts = list(map(as_text, cell if isinstance(cell, list) else [cell]))
        if separator:
            parts = [label for part in parts for label in part.split(separator)]
        return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))

    if list in set(map(type, cells)):
        return list(map(parse, cells))
    cells = as_texts(cells)
    parsed = {cell: parse(cell) for cell in set(cells)}
    return list(map(parsed.__getitem__, cells))


def _weight(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return inf
