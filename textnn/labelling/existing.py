"""The labels that a table has before anyone is asked: a language model's, or an audit's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from textnn.data.cells import RowLabels, label_value
from textnn.data.corpus import Corpus
from textnn.data.spellings import tidied
from textnn.files.reading import Batch, LabelOptions
from textnn.files.reading.batch import MARKS, is_audit, mark_columns
from textnn.files.reading.cells import NUMBER, as_text
from textnn.files.reading.names import (
    ANY_LABEL_NAME,
    LABEL_NAMES,
    find,
    folded,
    is_about_label,
    is_id_name,
    label_stem,
)
from textnn.files.reading.nested import unpacked
from textnn.labelling.answers import LABEL
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_STRAY = 500  # a label of at most one row in so many is not offered as a class


@dataclass(frozen=True)
class ExistingLabels:
    column: str | None
    cells: list[dict[str, Any]]  # each record's columns, as the table of answers will have them
    labels: list[RowLabels]
    suggested: list[RowLabels]
    doubts: list[int]  # an audit's rows, worst first

    @classmethod
    def of(cls, corpus: Corpus, options: LabelOptions, may_guess: bool) -> Self:
        """With `may_guess`, a column such as `category` or `prediction` holds labels too."""
        cells = corpus.cells.tolist()
        table, none = Batch.of_dicts("", range(len(cells)), cells), [()] * len(cells)
        if is_audit(table.columns):
            return cls._of_audit(table, replace(options, label_separator="|"))
        free = [name for name in table.columns if name not in corpus.text_columns]
        usual = [*LABEL_NAMES[0], *sorted(LABEL_NAMES[1]) * may_guess, *["prediction"] * may_guess]
        found = (find(free, name) for name in (*options.label_column, LABEL, *usual))
        if not (column := next(filter(None, found), None)):
            return cls(None, cells, list(none), list(none), [])
        labels = _tidy([_labels(cell, options) for cell in table.column(column)])
        # Under its own name, `train` could take that column for the answers.
        renamed = {column: f"input_{column}"} if folded(column) != LABEL else {}
        cells = [{renamed.get(name, name): x for name, x in own.items()} for own in cells]
        return cls(column if any(labels) else None, cells, labels, list(none), [])

    @classmethod
    def _of_audit(cls, table: Batch, options: LabelOptions) -> Self:
        if any(isinstance(unpacked(cell), dict) for cell in table.column(LABEL)):
            raise TextnnError(
                "labelling answers one target at a time. Edit this audit's list, and give it to "
                f"{Option('corrections')}"
            )
        labels, suggested = (
            [_labels(cell, options) for cell in table.column(name)] for name in (LABEL, "suggested")
        )
        written = [as_text(cell).replace(",", ".") for cell in table.column("doubt")]
        doubts = [float(text) if NUMBER.fullmatch(text) else 0 for text in written]
        order = sorted(range(len(doubts)), key=doubts.__getitem__, reverse=True)
        return cls(None, list(map(dict, table.dicts)), labels, suggested, order)

    @cached_property
    def classes(self) -> list[str]:
        counts = Counter(label for own in self.labels + self.suggested for label in own)
        least = 0 if self.doubts else max(1, len(self.labels) / _STRAY)
        return [label for label, rows in counts.most_common() if rows > least]

    @property
    def is_multilabel(self) -> bool:
        """Whether more than a few stray rows have several labels."""
        return sum(len(own) > 1 for own in self.labels + self.suggested) > len(self.labels) / 50

    def hidden(self, names: Iterable[str]) -> list[str]:
        """Pick the columns that hold or explain a label, and those that tell a reader nothing."""
        return [
            name
            for name in names
            if name == self.column
            or label_stem(name).rpartition("_")[2] in (*ANY_LABEL_NAME, "reason")
            or is_about_label(name)
            or is_id_name(name)
            or mark_columns([name], MARKS)
        ]

    def at_issue(self, row: int) -> RowLabels:
        """In an audit's list, the row's label and the one that was suggested."""
        return self.labels[row] + self.suggested[row] if self.doubts else ()


def _labels(cell: Any, options: LabelOptions) -> RowLabels:
    """Of a mapping of probabilities, take those above a half, or else the highest."""
    value = unpacked(cell)
    if isinstance(value, dict) and {*map(type, value.values())} in ({float}, {float, int}):
        return tuple(x for x in value if value[x] > 0.5) or (max(value, key=value.__getitem__),)
    return label_value(cell, options).labels or ()


def _tidy(rows: list[RowLabels]) -> list[RowLabels]:
    """Give each label its commonest spelling, without marks or a prefix if some row has it so."""
    counts = Counter(label for own in rows for label in own)
    usual = {label.casefold(): label for label, _ in reversed(counts.most_common())}
    names = {x: usual.get(tidied(x).casefold(), usual[x.casefold()]) for x in counts}
    return [tuple(dict.fromkeys(map(names.__getitem__, own))) for own in rows]
