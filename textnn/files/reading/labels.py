"""Cells to labels. A label value is a scalar, a list, or a mapping from label to a flag."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from textnn.files.reading.batch import NONE_APPLIES, Batch
from textnn.files.reading.cells import as_text, as_texts
from textnn.files.reading.nested import unpacked
from textnn.files.reading.options import LabelOptions

Labels = tuple[str, ...]

FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True)
FLAGS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
_NOT_JUDGED = ("-1", "-1.0")  # as Hugging Face and Kaggle mark their test rows
_FILLERS = ("none", "null", "nan", "na", "n/a", "-")  # in the spare one of several columns


class NoLabelValue(Exception):
    """A cell that is no label value. The arguments are the cell and what is wrong with it."""


def flag(value: Any) -> bool | None:
    """Whether the value says yes or no; None if it says neither."""
    return FLAGS.get(as_text(value).strip().lower())


def are_flags(cells: Sequence[str]) -> bool:
    """Whether these filled cells are 0s and 1s, but for strays that would have to be mended."""
    others = sum(cell.lower() not in FLAGS and cell not in _NOT_JUDGED for cell in cells)
    return others <= len(cells) / 20


class LabelColumn:
    """Reads one column of one file. The first cells that are filled settle its kind."""

    def __init__(self, name: str, options: LabelOptions, is_alone: bool) -> None:
        self.name, self.options, self.is_alone = name, options, is_alone
        self._class_names: dict[str, str] = {}
        self._is_settled = options.labels_as_written
        self._is_flag = False  # a 1 stands for the column's name
        self._positions = 0  # the length of lists such as [1, 0, 1]

    def read(self, batch: Batch) -> list[Labels]:
        cells = batch.column(self.name)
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
        if filled and not class_names and all(map(_is_flag_list, map(unpacked, filled))):
            lengths = {len(unpacked(cell)) for cell in filled}
            if len(lengths) == 1 and lengths != {1}:
                self._positions = lengths.pop()

    def _labels(self, cell: Any) -> Labels:
        if self.options.labels_as_written:
            items = cell if isinstance(cell, list | tuple) else [cell]
            return NONE_APPLIES if cell == [] else self._names(items)
        if self._is_flag:
            return self._flagged({self.name: cell}, cell) if as_text(cell).strip() else ()
        value = unpacked(cell)
        if not (self._positions and value):
            return self._value(value, cell)
        if not _is_flag_list(value) or len(value) != self._positions:
            raise NoLabelValue(cell, f"the rows before it hold lists of {self._positions} flags")
        return self._flagged(dict(enumerate(value)), cell)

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
        text = as_text(value).strip()
        if not self.is_alone and text.lower() in _FILLERS:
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
            names = [part for name in names for part in name.split(separator)]
        names = [self._class_names.get(name, name).strip() for name in names]
        return tuple(dict.fromkeys(filter(None, names)))


def joined(parts: Sequence[Labels]) -> Labels:
    """One row's labels from several cells. If all are empty, it is judged if any cell was."""
    return tuple(dict.fromkeys(chain.from_iterable(parts))) or (NONE_APPLIES if any(parts) else ())


def _is_flag_list(value: Any) -> bool:
    return isinstance(value, list) and all(item in (0, 1, "0", "1") for item in value)
