"""Cells to labels. A label value is a scalar, a list, or a mapping from label to a flag."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from textnn.files.reading.batch import NONE_APPLIES, Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.chats import Turns
from textnn.files.reading.nested import unpacked
from textnn.files.reading.options import LabelOptions
from textnn.files.reading.plain import tokens_as_labels

Labels = tuple[Any, ...]

FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓", "✔"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
# As Excel saves them in other languages.
FLAGS |= dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), True)
FLAGS |= dict.fromkeys(("falsch", "faux", "falso", "onwaar"), False)
_NOT_JUDGED = ("-1", "-1.0")  # as Hugging Face and Kaggle mark their test rows
# What fills an unused cell when there are several label columns.
FILLERS = ("none", "null", "nan", "na", "n/a", "-")
# What Excel, databases and pandas write for a missing value, and nobody calls a class.
_MISSING = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "\\N", "<NA>")
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"  # pasted along with a word
_HALF_OPEN_RANGE = re.compile(r"\([-\d][^,]*,[^,]+\]|\[[-\d][^,]*,[^,]+\)")
_BARE_FLAGS = re.compile(r"\(?[01](?:\.0)?(?:[ ,;|]+[01](?:\.0)?){2,}\)?")
BETWEEN_BRACKETS = {"><": ("<", ">"), "][": ("[", "]"), ")(": ("(", ")")}


class NoLabelValue(Exception):
    """A cell that is no label value. The arguments are the cell and what is wrong with it."""


def flag(value: Any) -> bool | None:
    """Whether the value says yes or no; None if it says neither."""
    return FLAGS.get(as_text(value).strip().lower())


def are_flags(cells: Sequence[str]) -> bool:
    """Whether at least 95% of these non-empty cells are yes/no flags, such as 1 and 0."""
    others = sum(cell.lower() not in FLAGS and cell not in _NOT_JUDGED for cell in cells)
    return others <= len(cells) / 20


def split_at(separator: str, name: str) -> list[str]:
    """The parts of `a|b`, and also of `|a|b|` or `<a><b>`."""
    opening, closing = BETWEEN_BRACKETS.get(separator, (separator, separator))
    inner = name.removeprefix(opening).removesuffix(closing)
    return [part.strip() for part in inner.split(separator)]


def label_cells(batch: Batch, name: str) -> list[Any]:
    """Return a label column's cells. Where a path selects a chat's turns, take only the last."""
    cells = batch.column(name)
    return cells if name in batch.cells else [c.last if isinstance(c, Turns) else c for c in cells]


class LabelColumn:
    """Reads one column of one file. The first cells that are filled settle its kind."""

    def __init__(self, name: str, options: LabelOptions, is_alone: bool) -> None:
        self.name, self.options, self.is_alone = name, options, is_alone
        self._class_names: dict[str, str] = {}
        self._is_settled = options.labels_as_written
        self._is_literal = options.labels_as_written
        self._is_flag = False  # a 1 stands for the column's name
        self._positions = 0  # the length of lists such as [1, 0, 1]

    def read(self, batch: Batch) -> list[Labels]:
        cells = label_cells(batch, self.name)
        is_nested = bool({list, tuple, dict} & set(map(type, cells)))
        if not is_nested:
            cells = as_texts(cells)
        if not self._is_settled:
            self._settle(cells, batch.class_names.get(self.name, []))
        if is_nested:
            return list(map(self._labels, cells))
        parsed = {cell: self._labels(cell) for cell in dict.fromkeys(cells)}
        return list(map(parsed.__getitem__, cells))

    def _settle(self, cells: list[Any], class_names: list[str]) -> None:
        filled = [cell for cell in cells if as_text(cell).strip() not in ("", "[]")]
        self._is_settled = bool(filled)
        if class_names:
            self._class_names = {str(at): name for at, name in enumerate(class_names)}
            self._class_names["-1"] = ""
        if filled and not self.is_alone:
            self._is_flag = are_flags([as_text(cell).strip() for cell in filled])
        # If some labels are ranges such as (10, 20], then [0, 10] is a range too, and not a list.
        if not self.options.label_separator:
            self._is_literal = any(map(_HALF_OPEN_RANGE.fullmatch, set(as_texts(filled))))
        if filled and not class_names and all(map(_flag_list, filled)):
            lengths = {len(_flag_list(cell)) for cell in filled}
            if len(lengths) == 1 and lengths != {1}:
                self._positions = lengths.pop()

    def _labels(self, cell: Any) -> Labels:
        if self._is_literal:
            items = cell if isinstance(cell, list | tuple) else [cell]
            return NONE_APPLIES if cell == [] else self._names(items)
        if self._is_flag:
            return self._flagged({self.name: cell}, cell) if as_text(cell).strip() else ()
        value = unpacked(cell)
        if not (self._positions and value):
            return self._value(value, cell)
        if len(flags := _flag_list(cell)) != self._positions:
            raise NoLabelValue(cell, f"the rows before it hold lists of {self._positions} flags")
        return self._flagged(dict(enumerate(flags)), cell)

    def _value(self, value: Any, cell: Any) -> Labels:
        if isinstance(value, tuple):
            return joined([self._value(item, cell) for item in value])
        if isinstance(value, list) and value and isinstance(value[0], tuple):
            value = dict(item for item in value if len(item) == 2)  # Parquet's map type
        if isinstance(value, dict) and list(map(type, value.values())) == [list]:
            (value,) = value.values()  # {"choices": ["a", "b"]}
        if isinstance(value, dict):
            judged = {key: mark for key, mark in value.items() if mark is not None}
            return self._flagged(judged, cell) if judged else ()
        if isinstance(value, list):
            if any(isinstance(item, list | dict | tuple) for item in value):
                raise NoLabelValue(cell, "a list must hold labels and nothing deeper")
            if any(isinstance(item, float) and 0 < item < 1 for item in value):
                raise NoLabelValue(cell, "these are scores, not labels")
            return self._names(value) if value else NONE_APPLIES
        text = as_text(value).strip().strip(_INVISIBLE)
        if text in _MISSING:
            return ()
        if text.startswith("__label__"):
            return self._names(tokens_as_labels([text]))
        if not self.is_alone and text.lower() in FILLERS:
            return NONE_APPLIES
        is_split_at_commas = (self.options.label_separator or "").strip() == ","
        if is_split_at_commas and text[:1] + text[-1:] in ("[]", "{}"):  # [a, b], without quotes
            return self._names([part.strip(" []{}\"'") for part in text.split(",")])
        return self._names([text])

    def _flagged(self, marks: dict[Any, Any], cell: Any) -> Labels:
        flags = list(map(flag, marks.values()))
        if None in flags:
            raise NoLabelValue(cell, "each label's flag must be 0 or 1")
        names = (as_text(key).strip() for key, is_on in zip(marks, flags, strict=True) if is_on)
        return tuple(names) or NONE_APPLIES

    def _names(self, items: Sequence[Any]) -> Labels:
        names = list(map(as_text, items))
        if separator := self.options.label_separator:
            names = [part for name in names for part in split_at(separator, name)]
        names = [self._class_names.get(name, name).strip() for name in names]
        return tuple(dict.fromkeys(filter(None, names)))


def joined(parts: Sequence[Labels]) -> Labels:
    """Merge one row's labels from several cells. With none, keep any cell's NONE_APPLIES."""
    return tuple(dict.fromkeys(chain.from_iterable(parts))) or (NONE_APPLIES if any(parts) else ())


def tagged(parts: Sequence[Labels]) -> Labels:
    """One row's labels from several cells, each with the position of its cell."""
    return tuple((position, label) for position, own in enumerate(parts) for label in own)


def _flag_list(cell: Any) -> list[Any]:
    """The items of [1, 0, 1], with or without its brackets; none if the cell is anything else."""
    if isinstance(cell, str) and _BARE_FLAGS.fullmatch(cell.strip()):
        return re.findall(r"[\d.]+", cell)
    value = unpacked(cell)
    is_flags = isinstance(value, list) and all(item in (0, 1, "0", "1") for item in value)
    return value if is_flags else []
