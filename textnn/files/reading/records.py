"""Applies a table's schema to its records, and finds those that contradict it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

from textnn.files.reading import input_columns
from textnn.files.reading.batch import Batch, EncodedTexts
from textnn.files.reading.cells import as_text
from textnn.files.reading.choosing import Choosing
from textnn.files.reading.head import Head
from textnn.files.reading.names import ANY_TEXT_NAME, folded
from textnn.files.reading.nested import LIST_START, leaves, text_of, unpacked
from textnn.files.reading.segments import joined_texts
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

SetAside = Callable[[Batch, Mapping[int, str]], Batch]  # takes the cause for each bad row


class Table:
    def __init__(self, choosing: Choosing, segments: bool) -> None:
        self._choosing, self._segments = choosing, segments
        self.schema = choosing.schema()
        self.unseen = [named for named, found in choosing.located.items() if found is None]
        self._keys = set(choosing.head.names)

    def read(self, batches: Iterable[Batch], set_aside: SetAside) -> Iterator[Batch]:
        """The batches with their texts, less the records that were not chosen or are bad."""
        schema, inputs = self.schema, self._choosing.wanted.inputs
        for batch in batches:
            if not self._keys.issuperset(batch.cells):
                self._hold_to_schema(batch)
            self.unseen = [x for x in self.unseen if all(c is None for c in batch.column(x[1]))]
            batch = _chosen_rows(batch, schema.where) if schema.where else batch
            texts = joined_texts([texts_in(batch, name) for name in schema.text], self._segments)
            batch = replace(batch, schema=schema, texts=texts)
            batch = replace(batch, values=inputs.values(batch)) if inputs else batch
            if faults := dict(self._faults(batch)):
                batch = set_aside(batch, faults)
            yield _a_row_for_each_text(batch) if schema.lists_texts else batch

    def _hold_to_schema(self, batch: Batch) -> None:
        """Stop at a new key that would have led to another choice, had it come first."""
        choosing, new = self._choosing, [name for name in batch.cells if name not in self._keys]
        self._keys.update(new)
        head = Head([*choosing.head.batches, batch], has_more=True)
        other = Choosing(head, choosing.options, choosing.wanted).schema()
        for option, role in ("text_column", "text"), ("label_column", "labels"):
            own, rival = (list(map(folded, getattr(x, role))) for x in (self.schema, other))
            if own != rival:
                raise TextnnError(
                    f"{batch.source}: the first records have their {role} in {' and '.join(own)!r}"
                    f", and later ones have {' and '.join(rival)!r}. Give all one name, put "
                    f"them in separate files, or choose with {Option(option)}"
                )

    def _faults(self, batch: Batch) -> Iterator[tuple[int, str]]:
        # The other formats were held to the limit as they were read.
        if batch.arrow is not None and batch.arrow.nbytes > RECORD_LIMIT / 2:
            yield from ((at, TOO_LONG) for at, x in enumerate(batch.texts) if len(x) > RECORD_LIMIT)
        if batch.values is not None:
            yield from input_columns.faults(batch)
        for at in (at for at, weight in enumerate(batch.weights or ()) if not 0 <= weight < inf):
            cell = as_text(batch.select([at]).column(self.schema.weight[0])[0])
            yield at, f"the weight {cell[:30]!r} is not a number from 0 upward, like 1.5"
        if batch.dicts and not all(batch.texts):
            for at in (at for at, text in enumerate(batch.texts) if not text):
                yield from ((at, cause) for cause in self._other_text_key(batch.select([at])))

    def _other_text_key(self, record: Batch) -> Iterator[str]:
        """A record may lack its text. But it may not hold one under a key that stands in for it."""
        paths, text = _paths(record.dicts[0]), self.schema.text
        for path in (
            sorted(paths - self._beside_text) if paths.isdisjoint(map(folded, text)) else ()
        ):
            cell = text_of(record.column(path)[0])
            if cell and (path.rpartition(".")[2] in ANY_TEXT_NAME or len(cell.split(None, 2)) > 2):
                yield f"the record has {path!r} in place of {text[0]!r}. Give all texts one key"

    @cached_property
    def _beside_text(self) -> set[str]:
        """The keys that are known to be something other than the text."""
        paths = (_paths(record) for own in self._choosing.head.judged for record in own.dicts)
        text, others = set(map(folded, self.schema.text)), self.schema[1:5]
        found = set[str]().union(*(own for own in paths if own & text))
        return found | {folded(name) for names in others for name in names}


def _paths(record: Mapping[Any, Any]) -> set[str]:
    """A record's keys and the paths into them, in lower case."""
    inner = (path for key, value in record.items() for path in (str(key), *leaves(value, str(key))))
    return set(map(folded, inner))


def texts_in(batch: Batch, name: str) -> Sequence[str]:
    if isinstance(own := batch.cells.get(name), EncodedTexts) and not own.may_start_with("["):
        return own
    cells = batch.column(name)
    try:
        are_plain = "[" not in (whole := "".join(cells)) or not LIST_START.search(whole)
    except TypeError:  # some are no strings
        are_plain = False
    return cells if are_plain else list(map(text_of, cells))


def _a_row_for_each_text(batch: Batch) -> Batch:
    lists = [c if isinstance(c, list | tuple) else [c] for c in batch.column(batch.schema.text[0])]
    batch = batch.select([at for at, texts in enumerate(lists) for _ in texts])
    return replace(batch, texts=[text_of(text) for texts in lists for text in texts])


def _chosen_rows(batch: Batch, where: Iterable[tuple[str, str]]) -> Batch:
    """The rows that have, in each of these columns, one of the values given for it.

    A row of a table that textnn wrote to be filled in need not have the column.
    """
    allowed: dict[str, set[str]] = {}
    for name, value in where:
        allowed.setdefault(name, set()).add(_plain(value))
    matches = [
        [
            (cell is None and mark is not None) or not values.isdisjoint(_held(cell))
            for cell, mark in zip(batch.column(name), batch.marks, strict=True)
        ]
        for name, values in allowed.items()
    ]
    return batch.select([at for at, row in enumerate(zip(*matches, strict=True)) if all(row)])


def _held(cell: Any) -> list[str]:
    value = unpacked(cell)
    return list(map(_plain, [cell, *value] if isinstance(value, list | tuple) else [cell]))


def _plain(value: Any) -> str:
    """Normalise a value for comparison, since tools write true or TRUE, and 1 or 1.0."""
    text = as_text(value).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text
