"""A regression's targets. It stops on those that hold a typo or a code for "unknown"."""

from dataclasses import replace
from typing import Any

import numpy as np

from textnn.data.cells import label_value
from textnn.data.examples import Examples
from textnn.data.label_column import Place
from textnn.data.label_table import Targets
from textnn.files.reading import Batch, LabelOptions, Reader
from textnn.files.reading.numbers import readings, settled_mark
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_LARGEST_NUMBER = 1e100  # sums of its squares still fit a double
_MOST_WILD = 0.05  # of the rows
# An outlier is this many times as far from the median as the next row. Even heavy-tailed values,
# such as prices, seldom jump so far.
_GAP = 30


class NumberTable:
    """Collects each row's number as it reads under either decimal mark."""

    def __init__(self, options: LabelOptions) -> None:
        self._options, self._readings = options, list[np.ndarray]()

    def add(self, batch: Batch, _reader: Reader) -> tuple[Batch, np.ndarray]:
        name, *others = batch.schema.labels
        if others:
            raise TextnnError(
                f"a regression predicts one number: give one {Option('label_column')}"
            )
        cells = list(map(self._bare, batch.label_cells(name)))
        both, is_given = readings(cells), np.array([cell is not None for cell in cells])
        for row in np.flatnonzero(is_given & ~(np.abs(both).min(1) < _LARGEST_NUMBER))[:1]:
            raise TextnnError(
                f"{batch.source}, line {batch.lines[row]}: regression needs a number such as 3.5, "
                f"below {_LARGEST_NUMBER:g}, not {str(cells[row])!r}. Correct it, or choose "
                f"another {Option('label_column')}"
            )
        self._readings.append(both)
        return batch, is_given

    def _bare(self, cell: Any) -> Any:
        """A cell's number, which may lie in a list; None if it has none."""
        if isinstance(cell, float):
            return cell if cell == cell else None
        if isinstance(cell, str) and cell[:1].isdecimal():
            return cell
        labels = label_value(cell, self._options).labels
        return labels if labels is None else labels[0] if len(labels) == 1 else str(cell)

    def targets(self, _place: Place) -> Targets:
        return Targets(np.concatenate(self._readings), [])


def under_one_mark(examples: Examples, mark: str | None) -> Examples:
    """Choose between a NumberTable's readings."""
    mark = settled_mark(examples.targets, "the target", examples.place, mark)
    return replace(examples, targets=examples.targets[:, [int(mark == ",")]], decimal_mark=mark)


def refuse_wild_numbers(examples: Examples) -> None:
    """Refuse outliers that lie beyond a wide gap and would make up most of the squared error."""
    numbers = examples.targets[:, 0]
    distances = np.abs(numbers - np.median(numbers))
    order = np.argsort(-distances, kind="stable")
    farthest = distances[order[: 2 + int(_MOST_WILD * len(order))]]
    (gaps,) = ((farthest[:-1] > _GAP * farthest[1:]) & (farthest[1:] > 0)).nonzero()
    if not len(gaps):
        return
    wild, usual = np.split(order, [gaps[-1] + 1])
    if np.square(distances[wild]).sum() > np.square(distances[usual]).sum():
        more = f", and so are {len(wild) - 1:,} more" if len(wild) > 1 else ""
        raise TextnnError(
            f"{examples.place(wild[0])}: the target {numbers[wild[0]]:.12g} is far from the "
            f"others, which run from {numbers[usual].min():.12g} to "
            f"{numbers[usual].max():.12g}{more}. Correct or remove it; if it is right, give "
            f"{Option('labels_as_written', True)}"
        )
