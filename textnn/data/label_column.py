"""One column of labels. Its shape is decided once, from all its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable
from enum import StrEnum, auto
from itertools import count
from typing import Any

import numpy as np

from textnn.data.cells import BROKEN, LabelValue, RowLabels, label_value
from textnn.files.reading import Batch, LabelNames, LabelOptions
from textnn.files.reading.cells import are_flags, as_text, as_texts, flag
from textnn.files.reading.nested import follow, leaves, unpacked
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option


class LabelShape(StrEnum):
    """How a column writes its labels. Models store these names."""

    VALUES = auto()  # each cell means what it says
    FLAG = auto()  # a 1 stands for the column's own name
    POSITIONS = auto()  # lists such as [1, 0, 1]
    RANGES = auto()  # beside (10, 20], the cell [0, 10] is one label and not a list


def numbering() -> defaultdict[Any, int]:
    """A mapping that gives each new key the next number."""
    return defaultdict(count().__next__)


class LabelColumn:
    """Holds each different value once, and for each row that value's code."""

    def __init__(self, name: str, options: LabelOptions) -> None:
        self.name, self._options = name, options
        self.values = [LabelValue()]  # by code; 0 is for a row that nobody has labelled
        self._codes = {LabelValue(): 0}
        self._runs: list[tuple[int, np.ndarray]] = []  # each batch's first row and codes

    def coded(self, batch: Batch, name: str) -> np.ndarray:
        cells = batch.label_cells(name)
        if (names := batch.class_names.get(name)) and not self._options.labels_as_written:
            classes = dict(enumerate(names)) | {-1: None}
            cells = [_class_names(cell, classes) for cell in cells]
        kinds = set(map(type, cells))
        if kinds & {list, tuple, dict}:
            keys: list[Any] = list(map(repr, cells))
        else:
            keys = cells = cells if LabelNames in kinds else as_texts(cells)
        codes = {}
        for key, cell in dict(zip(keys, cells, strict=True)).items():
            value = label_value(cell, self._options)
            if value.fault not in ("", BROKEN) and not value.interval:
                place = f"{batch.source}, line {batch.lines[keys.index(key)]}"
                raise self._refusal(place, value.fault, cell)
            codes[key] = self._code(value)
        kind = np.min_scalar_type(len(self.values))  # there may be hundreds of columns of flags
        return np.fromiter(map(codes.__getitem__, keys), kind, len(keys))

    def _code(self, value: LabelValue) -> int:
        if value.labels is not None and value not in self._codes:
            self._codes[value] = len(self.values)
            self.values.append(value)
        return self._codes.get(value, 0)

    def keep(self, first_row: int, codes: np.ndarray) -> None:
        self._runs.append((first_row, codes))

    def codes(self, rows: int) -> np.ndarray:
        """The rows of files that lack this column count as not labelled."""
        codes = np.zeros(rows, np.min_scalar_type(len(self.values)))
        for first, own in self._runs:
            codes[first : first + len(own)] = own
        return codes

    def counts(self, rows: int) -> Counter[LabelValue]:
        """How many rows have each value."""
        found = np.bincount(self.codes(rows), minlength=len(self.values)).tolist()
        return +Counter(dict(zip(self.values[1:], found[1:], strict=True)))

    def shape(self, rows: int, is_alone: bool, trained: str | None) -> LabelShape:
        """Where the cells could be read in two ways, a model's `trained` shape decides."""
        counts, texts, widths = self.counts(rows), Counter[str](), Counter[int]()
        if self._options.labels_as_written or not counts:
            return LabelShape.VALUES
        for value, own in counts.items():
            texts[value.text] += own
            widths[value.width] += own * (value.labels != ())
        if not is_alone and trained in (None, LabelShape.FLAG) and are_flags(texts):
            return LabelShape.FLAG
        if trained == LabelShape.RANGES or any(v.interval and not v.is_list for v in counts):
            return LabelShape.RANGES
        [(width, most)] = widths.most_common(1)
        # [0, 1] could be two class numbers. A longer list of 0s and 1s could not.
        are_pairs = (
            width == 2 and most == widths.total() and trained in (None, LabelShape.POSITIONS)
        )
        is_positions = are_pairs or (width > 2 and most > widths.total() / 2)
        return LabelShape.POSITIONS if is_positions else LabelShape.VALUES

    def labels(self, rows: int, shape: LabelShape, place: Callable[[int], str]) -> list[RowLabels]:
        """Each code's labels. A value that contradicts the shape stops the run."""
        counts, widths = self.counts(rows), Counter[int]()
        for value, own in counts.items():
            widths[value.width] += own * bool(value.width)
        found: list[RowLabels] = []
        for code, value in enumerate(self.values):
            labels, fault = value.labels or (), value.fault
            written = f"holds {value.text or list(labels)!r:.60}"
            if shape is LabelShape.RANGES and value.interval:
                labels, fault = (value.interval,), ""
            elif shape is LabelShape.FLAG and flag(value.text) is None:
                fault = f"{written}, and the other rows hold flags such as 0 and 1"
            elif shape is LabelShape.FLAG:
                labels = (self.name,) * bool(flag(value.text))
            elif shape is LabelShape.POSITIONS and labels:
                width, labels = widths.most_common(1)[0][0], value.ones
                if value.width != width:
                    fault = f"{written}, and the other rows hold lists of {width} flags"
            if fault and value in counts:
                raise self._refusal(place(int(np.argmax(self.codes(rows) == code))), fault)
            found.append(labels if value in counts else ())
        return found

    def _refusal(self, place: str, fault: str, cell: Any = None) -> TextnnError:
        paths = [path for path in dict.fromkeys(leaves(unpacked(cell), "")) if path][:30]
        listing = [f"\n  {self.name}{p}: {as_text(follow(cell, p[1:]))[:30]!r}" for p in paths]
        return TextnnError(
            f"{place}: {self.name!r} {fault}. Mend it, choose other rows with {Option('where')} or "
            f"another {Option('label_column')}, or take each value for a label with "
            f"{Option('labels_as_written', True)}{''.join(listing)}"
        )


def _class_names(cell: Any, classes: dict[int, str | None]) -> Any:
    if isinstance(cell, list | tuple):
        return [_class_names(item, classes) for item in cell]
    return classes.get(cell, as_text(cell))
