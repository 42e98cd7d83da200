"""A run of records, as the reader yields them and the table writers take them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, repeat
from math import inf
from typing import Any

from textnn.files.reading.cells import as_text, as_texts, flag
from textnn.files.reading.chats import Turns
from textnn.files.reading.nested import follow, unpacked
from textnn.files.reading.schema import Names, Schema

# For a model that reads segments, this joins a record's text columns, and occurs nowhere else.
SEGMENT_BREAK = "\t"
# A column whose name ends in one of these flags rows that are not a random sample, such as those
# that --least-sure picked. They are trained on, but never used for validation.
MARKS = LEAST_SURE, NEVER_SCORED = "least_sure", "never_scored"
# The columns for what a format, a folder's name or a Python caller gives, by role.
GIVEN = {"labels": "(label)", "weight": "(weight)", "group": "(group)"}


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

    def __init__(self, data: Any, starts: Any, ends: Any, are_lines: bool) -> None:
        super().__init__(len(starts), partial(_strings, data, starts, ends))
        self.data, self.starts, self.ends, self.are_lines = data, starts, ends, are_lines

    def may_start_with(self, mark: str) -> bool:
        """Whether some text could have this ASCII character first, after any white space."""
        firsts, code = self.data[self.starts[self.starts < self.ends]], ord(mark)
        return bool(code in firsts or ((firsts <= ord(" ")).any() and code in self.data))

    def select(self, keep: Sequence[int]) -> "EncodedTexts":
        rows = list(keep)
        return EncodedTexts(self.data, self.starts[rows], self.ends[rows], self.are_lines)


def _strings(data: Any, starts: Any, ends: Any) -> list[str]:
    whole, bounds = data.tobytes(), zip(starts.tolist(), ends.tolist(), strict=True)
    return [whole[start:end].decode(errors="surrogateescape") for start, end in bounds]


class LabelNames(tuple):
    """A cell that holds its labels as they are, so that none of them needs parsing."""


@dataclass(frozen=True)
class Batch:
    """Consecutive records of one source. Each sequence has one item a record, or is empty.

    A format's reader gives the `cells`. The source's `schema` says which of them are what.
    """

    source: str
    lines: Sequence[int]  # each record's first line, or its number
    texts: Sequence[str] = field(default_factory=list)
    values: Any = None  # the matrix of a model's InputColumns
    schema: Schema = field(default_factory=Schema)
    format: str = "text"
    cells: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # by column
    named: bool = True  # False where the reader made the column names up
    raw: Sequence[str] = ()  # the records as written, for plain text, fastText and JSON
    dicts: Sequence[Mapping[Any, Any]] = ()  # the records, where each has keys of its own
    arrow: Any = None  # the RecordBatch, for Parquet
    class_names: dict[str, list[str]] = field(default_factory=dict)  # what a column's numbers mean
    corrects: bool = False  # its labels replace those of other rows with the same input

    @classmethod
    def of_dicts(cls, source: str, lines: Sequence[int], dicts: Any, **more: Any) -> "Batch":
        def column(name: Any) -> list[Any]:
            return list(map(dict.get, dicts, repeat(name)))

        names = dict.fromkeys(chain.from_iterable(dicts))
        cells = {str(name): Lazy(len(dicts), partial(column, name)) for name in names}
        return cls(source, lines, cells=cells, dicts=dicts, **more)

    def given(self, role: str, cells: Sequence[Any]) -> "Batch":
        """Add a column that the source lacks, for one of the roles in GIVEN."""
        named: Any = {role: (GIVEN[role],)}
        return replace(
            self, cells={**self.cells, GIVEN[role]: cells}, schema=self.schema._replace(**named)
        )

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def column(self, name: str) -> list[Any]:
        """The values of one column or dotted path, with None where a record lacks it."""
        found = [list(self.cells[name])] if name in self.cells else []
        # Records with keys of their own may each spell them in another letter case.
        for root, cells in self.cells.items() if self.dicts or not found else ():
            if root != name and f"{name}."[: len(root) + 1].casefold() == f"{root}.".casefold():
                path = name[len(root) + 1 :]
                found.append([follow(cell, path) for cell in cells] if path else list(cells))
        if len(found) > 1:
            rows = zip(*found, strict=True)
            return [next((cell for cell in row if cell is not None), None) for row in rows]
        return found[0] if found else [None] * len(self.lines)

    def label_cells(self, name: str) -> list[Any]:
        """Of a chat's turns, only the last is a label."""
        cells = self.column(name)
        return cells if name in self.cells else [c.last if type(c) is Turns else c for c in cells]

    @property
    def text_columns(self) -> Names:
        return self._worth_remembering(self.schema.text)

    @property
    def label_columns(self) -> Names:
        return self._worth_remembering(self.schema.labels)

    def _worth_remembering(self, names: Names) -> Names:
        """A lone column of a file with no header is not: another file may have another order."""
        return names if names[1:] or (self.named and GIVEN["labels"] not in names) else ()

    @cached_property
    def marks(self) -> list[bool | None]:
        """Whether each row has one of the MARKS; None for a record that has no such column."""
        return [True] * len(self.lines) if self.corrects else self.marked(MARKS)

    def marked(self, endings: str | Names) -> list[bool | None]:
        found: list[bool | None] = [None] * len(self.lines)
        for name in mark_columns(self.cells, endings):
            pairs = zip(found, self.cells[name], strict=True)
            found = [own if cell is None else bool(own or flag(cell)) for own, cell in pairs]
        return found

    @cached_property
    def groups(self) -> list[str] | None:
        """An empty string is no group."""
        for name in self.schema.group:
            return list(map(str.strip, as_texts(self.column(name))))
        return None

    @cached_property
    def weights(self) -> list[float] | None:
        """A weight that is no number is infinite. The tables that textnn writes may lack them."""
        for name in self.schema.weight:
            pairs = zip(self.column(name), self.marks, strict=True)
            return [1 if c is None and mark is not None else _weight(c) for c, mark in pairs]
        return None

    def record(self, row: int, bare_name: str = "text") -> dict[str, Any]:
        """A table's row keeps its columns, and a bare text takes the name given."""
        if self.text_columns or len(self.columns) > 1:
            return {name: cells[row] for name, cells in self.cells.items()}
        return {bare_name: next(iter(self.cells.values()), self.texts)[row]}

    def select(self, keep: Sequence[int]) -> "Batch":
        """The records at these positions."""

        def kept(values: Sequence[Any]) -> Sequence[Any]:
            if isinstance(values, EncodedTexts):
                return values.select(keep)
            return list(map(values.__getitem__, keep))

        parts: dict[str, Any] = {
            name: kept(values)
            for name in ("lines", "texts", "raw", "dicts")
            if (values := getattr(self, name))
        }
        if self.values is not None:
            parts["values"] = self.values[list(keep)]
        if self.arrow is not None:
            from textnn.files.reading.arrow import taken

            parts["arrow"] = taken(self.arrow, keep)
        cells = {name: Lazy(len(keep), partial(kept, own)) for name, own in self.cells.items()}
        return replace(self, cells=cells, **parts)


def mark_columns(names: Iterable[str], endings: str | Names = MARKS) -> list[str]:
    return [name for name in names if name.lower().endswith(endings)]


def is_audit(names: Iterable[str]) -> bool:
    """Whether these are the columns of the list that `audit` writes."""
    return {"suggested", "doubt"} <= set(names)


def with_role(batch: Batch, corrects: bool) -> Batch:
    """An audit's list always corrects. Its `label` may hold several targets, a column each."""
    if not is_audit(batch.cells):
        return replace(batch, corrects=corrects)
    labels = [unpacked(cell) for cell in batch.column("label")]
    targets = Batch.of_dicts("", batch.lines, [x if isinstance(x, dict) else {} for x in labels])
    return replace(batch, cells={**batch.cells, **targets.cells}, corrects=True)


def is_guarded(separator: str, header: Sequence[str]) -> bool:
    """Whether a table's cells are guarded against formulas, for its writer and its reader alike.

    TSV feeds pipelines, so it is only if it has marks or is an audit's: a person will fill it in.
    """
    return separator != "\t" or bool(mark_columns(header)) or is_audit(header)


def _weight(cell: Any) -> float:
    try:
        return float(as_text(cell))
    except ValueError:
        return inf
