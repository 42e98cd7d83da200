"""A run of records, as the reader yields them and the table writers take them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import Any

from textnn.files.reading.nested import follow


class View(Sequence[Any]):
    """Rows that are built only when asked for: most runs never look at them."""

    def __init__(self, items: Sequence[Any], convert: Callable[[Any], Any]) -> None:
        self.items, self.convert = items, convert

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return map(self.convert, self.items)

    def __getitem__(self, index: Any) -> Any:
        found = self.items[index]
        return list(map(self.convert, found)) if isinstance(index, slice) else self.convert(found)


class Lazy(Sequence[Any]):
    """Items that are all built when the first is asked for."""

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


class EncodedTexts(Sequence[str]):
    """Text number i is `data[starts[i]:ends[i]]`, in NumPy arrays, and is decoded if asked for."""

    def __init__(self, data: Any, starts: Any, ends: Any) -> None:
        self.data, self.starts, self.ends = data, starts, ends

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[str]:
        return iter(self._strings)

    def __getitem__(self, index: Any) -> Any:
        return self._strings[index]

    @cached_property
    def _strings(self) -> list[str]:
        data, bounds = (
            self.data.tobytes(),
            zip(self.starts.tolist(), self.ends.tolist(), strict=True),
        )
        return [data[start:end].decode() for start, end in bounds]


class EncodedRows(Lazy):
    """Rows of cells, held as their columns."""

    def __init__(self, columns: list[EncodedTexts]) -> None:
        super().__init__(len(columns[0]), lambda: list(map(list, zip(*columns, strict=True))))
        self.columns = columns


class _NoneApplies(tuple):
    def __bool__(self) -> bool:
        return True


# The labels of a row that was judged and has none, unlike (), which is a row nobody labelled.
NONE_APPLIES: tuple[str, ...] = _NoneApplies()


@dataclass
class Batch:
    """Consecutive records of one file. Each list has one item a record, or is empty."""

    source: str
    lines: Sequence[int]  # each record's first line, or its row number
    texts: Sequence[str] = field(default_factory=list)
    labels: list[tuple[str, ...]] = field(default_factory=list)
    weights: list[float] | None = None
    groups: list[str] | None = None  # an empty string is no group
    hard: list[bool] | None = None  # True for a row that `predict --least-sure` chose
    text_columns: tuple[str, ...] = ()  # for the model to remember, as are the label columns
    label_columns: tuple[str, ...] = ()
    format: str = "text"
    columns: list[str] = field(default_factory=list)
    rows: Sequence[Sequence[Any]] = ()
    named: bool = True  # False where the reader made the column names up
    raw: Sequence[str] = ()  # the records as written, for plain text, fastText and JSON
    objects: Sequence[dict[str, Any]] = ()  # for JSON
    encoded: dict[str, EncodedTexts] = field(default_factory=dict)  # columns that are still bytes
    verbatim: bytes = b""  # JSON Lines as written, where each ends in a brace and a line feed
    arrow: Any = None  # the RecordBatch, for Parquet
    class_names: dict[str, list[str]] = field(default_factory=dict)  # what a column's numbers mean
    partition: dict[str, str] = field(default_factory=dict)  # from folders named KEY=VALUE

    def labels_or_none(self) -> list[tuple[str, ...]]:
        """Read an empty cell as "no label applies", unless --least-sure left it to be filled in."""
        pairs = zip(self.labels, self.hard or repeat(False), strict=False)
        return [labels if labels or is_hard else NONE_APPLIES for labels, is_hard in pairs]

    def cells(self, name: str) -> Sequence[Any]:
        """A column, left as bytes if it was read so."""
        return self.encoded.get(name) or self.column(name)

    def column(self, name: str) -> list[Any]:
        """The values of one column or dotted path, with None where a record lacks it."""
        if name not in self.columns:
            for root in self.columns:
                if name.startswith(f"{root}."):
                    return [follow(cell, name[len(root) + 1 :]) for cell in self.column(root)]
            return [self.partition.get(name)] * len(self.lines)
        if name in self.encoded:
            return list(self.encoded[name])
        if self.objects:
            return [record.get(name) for record in self.objects]
        if self.arrow is not None:
            from textnn.files.reading.arrow import values

            return values(self.arrow.column(self.columns.index(name)))
        return list(map(itemgetter(self.columns.index(name)), self.rows))

    def select(self, keep: Sequence[int]) -> "Batch":
        """The records at these positions."""
        parts: dict[str, Any] = {
            name: [values[index] for index in keep]
            for name in ("lines", "texts", "labels", "weights", "groups", "hard", "raw", "objects")
            if (values := getattr(self, name))
        }
        if self.arrow is not None:
            from textnn.files.reading.arrow import taken

            parts["arrow"] = taken(self.arrow, keep)
        return replace(
            self, rows=View(keep, self.rows.__getitem__), encoded={}, verbatim=b"", **parts
        )
