"""Filters rows by --where, and refuses rows that a labelling tool marks as rejected."""

from collections.abc import Iterable, Sequence
from typing import Any

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.nested import unpacked
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_VERDICTS = {"accept", "reject", "ignore"}


def chosen_rows(batch: Batch, where: Iterable[tuple[str, str]]) -> Batch:
    """The rows that have, in each of these columns, one of the values given for it."""
    allowed: dict[str, set[str]] = {}
    for name, value in where:
        allowed.setdefault(name, set()).add(_plain(value))
    matches = [
        [not values.isdisjoint(_held(cell)) for cell in batch.column(name)]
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


def refuse_rejected(batch: Batch, used: Sequence[str]) -> None:
    """Stop at a label that an annotator turned down, as Prodigy records it."""
    if "answer" not in batch.columns or "answer" in used:
        return
    answers = as_texts(batch.column("answer"))
    if not _VERDICTS.issuperset(filter(None, answers)):
        return
    for line, answer in zip(batch.lines, answers, strict=True):
        if answer not in ("accept", ""):
            raise TextnnError(
                f"{batch.source}, line {line}: the answer to this row's label is {answer!r}. "
                f"Read only the accepted rows with {Option('where', 'answer=accept')}"
            )
