"""One column of labels. Its shape is decided once, from all its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable
from enum import StrEnum, auto
from itertools import count
from typing import Any

import numpy as np

from textnn.data.ballots import Ballots, label_cells
from textnn.data.cells import BROKEN, LabelValue, RowLabels, label_value
from textnn.files.reading import Batch, LabelNames, LabelOptions
from textnn.files.reading.cells import are_flags, as_text, as_texts, flag
from textnn.files.reading.nested import follow, leaves, unpacked
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_LONGEST_KEPT = 200  # a longer cell, such as a thousand flags, is parsed afresh in each batch

Place = Callable[[int], str]  # a row's file and line


class LabelShape(StrEnum):
    """How a column writes its labels. Models store these names."""

    VALUES = auto()  # each cell means what it says
    FLAG = auto()  # a 1 stands for the column's own name
    POSITIONS = auto()  # lists such as [1, 0, 1]
    RANGES = auto()  # beside (10, 20], the cell [0, 10] is one label and not a list
    VOTES = auto()  # each value, or each item of a list, is one rater's vote


def numbering() -> defaultdict[Any, int]:
    """A mapping that gives each new key the next number."""
    return defaultdict(count().__next__)


class LabelColumn:
    """Holds each different value once, and for each row that value's code."""

    def __init__(self, name: str, options: LabelOptions) -> None:
        self.name, self._options = name, options
        self.values = [LabelValue()]  # by code; 0 is for a row that nobody has labelled
        self._by_value: dict[LabelValue, int] = {}
        self._by_cell: dict[bool, dict[Any, int]] = {}
        self.runs: list[tuple[int, np.ndarray]] = []  # each batch's first row and codes

    def coded(self, batch: Batch, name: str) -> np.ndarray:
        cells = label_cells(batch, name)
        if (names := batch.class_names.get(name)) and not self._options.labels_as_written:
            classes = dict(enumerate(names)) | {-1: None}
            cells = [_class_names(cell, classes) for cell in cells]
        if (kinds := set(map(type, cells))) & {list, tuple, dict, Ballots}:
            keys: list[Any] = list(map(repr, cells))
        else:
            keys = cells = cells if kinds == {str} or LabelNames in kinds else as_texts(cells)
        # The text 'a' in quotes is not the repr of a, so each kind of key is kept apart.
        known, codes = self._by_cell.setdefault(keys is cells, {}), {}
        for key, cell in dict(zip(keys, cells, strict=True)).items():
            if (code := known.get(key)) is None:
                value = label_value(cell, self._options)
                if value.fault not in ("", BROKEN) and not value.interval:
                    place = f"{batch.source}, line {batch.lines[keys.index(key)]}"
                    raise self._refusal(place, value.fault, cell)
                code = 0 if value.labels is None else self._code(value)
                if len(key or ()) < _LONGEST_KEPT:
                    known[key] = code
            codes[key] = code
        kind = np.min_scalar_type(len(self.values))  # there may be hundreds of columns of flags
        return np.fromiter(map(codes.__getitem__, keys), kind, len(keys))

    def _code(self, value: LabelValue) -> int:
        if (code := self._by_value.setdefault(value, len(self.values))) == len(self.values):
            self.values.append(value)
        return code

    def finish(self, rows: int) -> None:
        """The rows of files that lack this column count as not labelled."""
        self.codes = np.zeros(rows, np.min_scalar_type(len(self.values)))
        for first, own in self.runs:
            self.codes[first : first + len(own)] = own
        self.counts = [0, *np.bincount(self.codes, minlength=len(self.values)).tolist()[1:]]

    def by_row(self, fact: Callable[[LabelValue], Any]) -> np.ndarray:
        return np.array(list(map(fact, self.values)))[self.codes]

    def _rows_by(self, part: str) -> Counter[Any]:
        """For one part of the values, how many rows with labels have each."""
        found: dict[Any, int] = defaultdict(int)
        for value, rows in zip(self.values, self.counts, strict=True):
            found[getattr(value, part)] += rows if value.labels else 0
        return +Counter(found)

    def shape(self, may_be_flag: bool, trained: str | None) -> LabelShape:
        """Where the cells could be read in two ways, a model's `trained` shape decides."""
        if trained == LabelShape.VOTES:
            return LabelShape.VALUES
        if self._options.labels_as_written or not (widths := self._rows_by("width")):
            return LabelShape.VALUES
        if may_be_flag and trained in (None, LabelShape.FLAG) and are_flags(self._rows_by("text")):
            return LabelShape.FLAG
        if trained == LabelShape.RANGES or any(v.interval and not v.is_list for v in self.values):
            return LabelShape.RANGES
        [(width, rows)] = widths.most_common(1)
        # [0, 1] could be two class numbers. A longer list of 0s and 1s could not.
        are_pairs = list(widths) == [2] and trained in (None, LabelShape.POSITIONS)
        is_positions = are_pairs or (width > 2 and rows > widths.total() / 2)
        return LabelShape.POSITIONS if is_positions else LabelShape.VALUES

    def labels(self, shape: LabelShape, place: Place) -> list[RowLabels]:
        """Each code's labels, with repeats. A value that contradicts the shape stops the run."""
        width = self._rows_by("width").most_common(1)[0][0] if shape is LabelShape.POSITIONS else 0
        found: list[RowLabels] = []
        for value, rows in zip(self.values, self.counts, strict=True):
            labels, fault, others = value.listed or value.labels or (), value.fault, ""
            if value.interval and shape is LabelShape.RANGES:
                labels, fault = (value.interval,), ""
            elif width and labels:
                labels, others = value.ones, f"lists of {width} flags" * (value.width != width)
            elif shape is LabelShape.FLAG:
                is_on = flag(value.text)
                labels, others = (self.name,) * bool(is_on), "0 or 1" * (is_on is None)
            if rows and (fault or others):
                shown = f"{value.text or value.labels!r:.60}"
                cause = fault or f"holds {shown}, while the other rows hold {others}"
                raise self._refusal(place(int(np.argmax(self.codes == len(found)))), cause)
            found.append(labels if rows else ())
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
