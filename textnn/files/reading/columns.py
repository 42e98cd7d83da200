"""Which columns hold the text, the label and the weight: by name, else by content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from textnn.errors import TextnnError
from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import NUMBER, as_texts
from textnn.files.reading.grid import SAMPLE_ROWS
from textnn.files.reading.names import (
    ANY_LABEL_NAME,
    LABEL_NAMES,
    TEXT_NAMES,
    find,
    folded,
    is_id_name,
    locate,
)
from textnn.files.reading.options import LabelOptions, ReadOptions, Trained

# Numbers, dates and times; ASCII codes with a digit; addresses.
_CODE = re.compile(r"[\d\W_TZ]*\d[\d\W_TZ]*|(?=[!-~]*[\d@])[!-~]+|https?://\S+")


@dataclass(frozen=True)
class Choice:
    text: tuple[str, ...]
    label: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    hard: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [f"text from {' and '.join(map(repr, self.text))}"]
        parts += [f"label from {' and '.join(map(repr, self.label))}"] * bool(self.label)
        parts += [f"weight from {self.weight!r}"] * (self.weight is not None)
        parts += [f"group from {self.group!r}"] * (self.group is not None)
        return ", ".join(parts)


class Columns:
    """A table's columns, with their first values to judge them by."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self.source = batches[0].source
        self.names = list(dict.fromkeys(chain.from_iterable(b.columns for b in batches)))
        self.batches = [b.select(range(min(len(b.lines), SAMPLE_ROWS))) for b in batches]

    def choose(self, options: ReadOptions, labels: LabelOptions | None, trained: Trained) -> Choice:
        """Without `labels`, only the text is looked for."""
        given = labels or LabelOptions()
        text = [self._locate(name, "--text-column") for name in options.text_column]
        label = [self._locate(name, "--label-column") for name in given.label_column]
        weight = group = None
        if given.group_column is not None:
            group = self._locate(given.group_column, "--group-column")
        if given.weight_column is not None:
            weight = self._locate(given.weight_column, "--weight-column")
        if set(label) & set(text):
            raise self._unclear("the text and the label cannot share a column", "--label-column")
        hard = [name for name in self.names if name.endswith("least_sure")]
        free = [name for name in self.names if name not in (*label, weight, group, *hard)]
        text = text or self._trained(free, trained.text) or [self._text(free)]
        if labels and not label:
            free = [name for name in free if name not in text]
            label = [name for wanted in trained.label if (name := find(free, wanted)) is not None]
            label = label or [self._label(free)]
        return Choice(tuple(text), tuple(label), weight, group, tuple(hard) if labels else ())

    def _locate(self, wanted: str, flag: str) -> str:
        return locate(self.source, self.names, wanted, flag)

    def _values(self, name: str) -> list[str]:
        cells = (cell for b in self.batches if name in b.columns for cell in b.column(name))
        return list(filter(None, map(str.strip, as_texts(list(cells)))))

    def _trained(self, free: list[str], trained: Sequence[str]) -> list[str]:
        found = [name for wanted in trained if (name := find(free, wanted)) is not None]
        if 0 < len(found) < len(trained):
            raise self._unclear(f"the model reads {' and '.join(trained)}", "--text-column")
        return found

    def _text(self, free: list[str]) -> str:
        if len(named := [name for name in free if folded(name) in TEXT_NAMES[0]]) == 1:
            return named[0]
        free = [n for n in free if not is_id_name(n) and folded(n) not in ANY_LABEL_NAME]
        if len(self.names) == len(free) == 1:
            return free[0]
        values = {name: self._values(name) for name in free}
        worded = {name: cells for name, cells in values.items() if not _are_codes(cells)}
        varied = {name: cells for name, cells in worded.items() if not _are_classes(cells)}
        # Where the texts repeat too, length alone has to tell.
        prose = {name: cells for name, cells in worded.items() if _words(cells) >= 3}
        likely = varied or prose or worded
        named = [name for name in likely | prose if folded(name) in TEXT_NAMES[1]]
        ranked = named or sorted(likely, key=lambda name: -_length(likely[name]))
        if ranked and all(
            not named
            and name not in prose
            and 1.5 * _length(likely[name]) < _length(likely[ranked[0]])
            for name in ranked[1:]
        ):
            return ranked[0]
        raise self._unclear("cannot tell which column holds the text", "--text-column")

    def _label(self, free: list[str]) -> str:
        for tier in LABEL_NAMES:
            if len(named := [name for name in free if folded(name) in tier]) == 1:
                return named[0]
        values = {name: self._values(name) for name in free if not is_id_name(name)}
        likely = [name for name, cells in values.items() if cells and not _are_ids(cells)]
        if len(likely) > 1:
            likely = [name for name in likely if len(set(values[name])) < len(values[name])]
        if len(likely) == 1:
            return likely[0]
        if len(self.names) == 1:
            raise TextnnError(
                f"{self.source} has one column, so no labels. Give each row a label and a text, "
                "with a tab between them, or name another --input-format"
            )
        raise self._unclear("cannot tell which column holds the label", "--label-column")

    def _unclear(self, cause: str, flag: str) -> TextnnError:
        listing = "".join(
            f"\n  {position}  {name}: {', '.join(repr(c[:30]) for c in self._values(name)[:3])}"
            for position, name in enumerate(self.names[:50], 1)
        )
        return TextnnError(f"{self.source}: {cause}. Choose with {flag}, from:{listing}")


def _length(cells: list[str]) -> float:
    # In bytes, since a Chinese character says about as much as three Latin letters.
    return sum(len(cell.encode()) for cell in cells) / len(cells)


def _words(cells: list[str]) -> float:
    return sum(cell.count(" ") + 1 for cell in cells) / len(cells)


def _are_codes(cells: list[str]) -> bool:
    return sum(len(c) < 300 and bool(_CODE.fullmatch(c)) for c in cells) >= 0.9 * len(cells)


def _are_classes(cells: list[str]) -> bool:
    return len(set(cells)) <= len(cells) / 2


def _are_ids(cells: list[str]) -> bool:
    """Codes that never repeat. Numbers count only in rising order: others may be targets."""
    if len(cells) < 10 or len(set(cells)) < len(cells):
        return False
    if all(cell.isdecimal() and len(cell) < 30 for cell in cells):
        return cells == sorted(cells, key=int)
    return _are_codes(cells) and not all(map(NUMBER.fullmatch, cells))
