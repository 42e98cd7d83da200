"""A run of records, as the reader yields them and the table writers take them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any

from textnn.files.reading.nested import follow

# For a model that reads segments, this joins a record's text columns, and occurs nowhere else.
SEGMENT_BREAK = "\t"
# A column whose name ends in one of these flags rows that are not a random sample, such as those
# that --least-sure picked. They are trained on, but never used for validation.
MARKS = LEAST_SURE, NEVER_SCORED = "least_sure", "never_scored"


class Lazy(Sequence[Any]):
    """Items that are all built when the first is asked for. Most runs look at few columns."""

    def __init__(self, count: int, build: Callable[[], Sequence[Any]]) -> None:
        self._count, self._build = count, build

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    @cached_property
    def _items(self) -> Sequence[Any]:
        return self._build()


class EncodedTexts(Lazy):
    """Text number i is the UTF-8 in `data[starts[i]:ends[i]]`, which is what a model reads."""

    def __init__(self, data: Any, starts: Any, ends: Any) -> None:
        super().__init__(len(starts), partial(_strings, data, starts, ends))
        self.data, self.starts, self.ends = data, starts, ends


def _strings(data: Any, starts: Any, ends: Any) -> list[str]:
    whole, bounds = data.tobytes(), zip(starts.tolist(), ends.tolist(), strict=True)
    return [whole[start:end].decode(errors="surrogateescape") for start, end in bounds]


class _NoneApplies(tuple):
    def __bool__(self) -> bool:
        return True


# The labels of a row to which no label applies. It is empty but true, unlike (), which means that
# nobody has labelled the row.
NONE_APPLIES: tuple[str, ...] = _NoneApplies()


@dataclass
class Batch:
    """Consecutive records of one file. Each sequence has one item a record, or is empty.

    A format's reader gives the `cells`. The texts, labels and so on are then read from them.
    """

    source: str
    lines: Sequence[int]  # each record's first line, or its number
    texts: Sequence[str] = field(default_factory=list)
    labels: list[tuple[Any, ...]] = field(default_factory=list)
    are_targets: bool = False  # each label is then a pair: its column's position, and its value
    values: Any = None  # the matrix of a model's InputColumns
    value_columns: tuple[str, ...] = ()  # the columns that `values` was read from
    spare_columns: tuple[str, ...] = ()  # the table's columns that nothing reads
    weights: list[float] | None = None
    groups: list[str] | None = None  # an empty string is no group
    never_scored: list[bool] | None = None  # True for a row with one of the MARKS
    text_columns: tuple[str, ...] = ()  # for the model to remember, as are the label columns
    label_columns: tuple[str, ...] = ()
    format: str = "text"
    cells: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # by column
    named: bool = True  # False where the reader made the column names up
    raw: Sequence[str] = ()  # the records as written, for plain text, fastText and JSON
    arrow: Any = None  # the RecordBatch, for Parquet
    class_names: dict[str, list[str]] = field(default_factory=dict)  # what a column's numbers mean
    partition: dict[str, str] = field(default_factory=dict)  # from folders named KEY=VALUE

    def labels_or_none(self) -> list[tuple[str, ...]]:
        """Read an empty cell as "no label applies", unless --least-sure left it to be filled in."""
        pairs = zip(self.labels, self.never_scored or repeat(False), strict=False)
        return [labels if labels or is_hard else NONE_APPLIES for labels, is_hard in pairs]

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def column(self, name: str) -> list[Any]:
        """The values of one column or dotted path, with None where a record lacks it."""
        if name in self.cells:
            return list(self.cells[name])
        for root, cells in self.cells.items():
            if name.startswith(f"{root}."):
                return [follow(cell, name[len(root) + 1 :]) for cell in cells]
        return [self.partition.get(name)] * len(self.lines)

    def record(self, row: int, bare_name: str = "text") -> dict[str, Any]:
        """A table's row keeps its columns, and a bare text takes the name given."""
        if self.text_columns or len(self.columns) > 1:
            return {name: cells[row] for name, cells in self.cells.items()}
        return {bare_name: next(iter(self.cells.values()), self.texts)[row]}

    @cached_property
    def rows(self) -> list[list[Any]]:
        return list(map(list, zip(*self.cells.values(), strict=True)))

    def select(self, keep: Sequence[int]) -> "Batch":
        """The records at these positions."""

        def kept(values: Sequence[Any]) -> list[Any]:
            return list(map(values.__getitem__, keep))

        parts: dict[str, Any] = {
            name: kept(values)
            for name in ("lines", "texts", "labels", "weights", "groups", "never_scored", "raw")
            if (values := getattr(self, name))
        }
        if self.values is not None:
            parts["values"] = self.values[list(keep)]
        if self.arrow is not None:
            from textnn.files.reading.arrow import taken

            parts["arrow"] = taken(self.arrow, keep)
        cells = {name: Lazy(len(keep), partial(kept, own)) for name, own in self.cells.items()}
        return replace(self, cells=cells, **parts)
