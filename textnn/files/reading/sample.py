"""A table's first records, by which its columns are found and judged."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_texts
from textnn.files.reading.chats import Turns
from textnn.files.reading.labels import label_cells
from textnn.files.reading.names import at_position, find
from textnn.files.reading.nested import is_record, leaves, unpacked
from textnn.files.reading.source import SAMPLE_ROWS
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_MOST_LISTED = 60


class Sample:
    def __init__(self, rest: Iterator[Batch], is_live: bool, needs_keys: bool = False) -> None:
        self.batches = batches = [next(rest)]
        # Huge records come one or two to a batch, which is too few to judge columns by.
        while not is_live and sum(len(b.lines) for b in batches) < 8 and (more := next(rest, None)):
            batches.append(more)
        self.first = batches[0]
        is_open = needs_keys and self.first.format in ("json", "jsonl")
        self.may_gain_keys = is_open and (is_live or self._takes_more(rest))
        self.columns = list(dict.fromkeys(chain.from_iterable(b.columns for b in batches)))
        self.names = list(dict.fromkeys([*self.columns, *self.first.partition]))
        self._heads = [b.select(range(min(len(b.lines), SAMPLE_ROWS))) for b in batches]

    def _takes_more(self, rest: Iterator[Batch]) -> bool:
        self.batches += (more := list(islice(rest, 1)))
        return bool(more)

    def cells(self, name: str) -> list[Any]:
        return [cell for batch in self._heads for cell in batch.column(name)]

    def values(self, name: str) -> list[str]:
        """The filled cells, as text."""
        texts = map(str.strip, as_texts(self.cells(name)))
        return [text for text in texts if text not in ("", "[]", "{}")]

    def holds_records(self, name: str) -> bool:
        return any(map(is_record, self.cells(name)))

    def holds_turns(self, path: str) -> bool:
        return Turns in map(type, self.cells(path))

    def overlaps(self, text: str, label: str) -> bool:
        """Whether one column or path would give away what the other holds."""
        if f"{label}.".startswith(f"{text}.") or text.startswith(f"{label}."):
            return True
        if self.first.format == "mail" and text == "text":
            return label in ("subject", "body")
        if text.partition(".")[0] != label.partition(".")[0]:
            return False
        labels = [cell for batch in self._heads for cell in label_cells(batch, label)]
        pairs = zip(map(_gathered, self.cells(text)), map(_gathered, labels), strict=True)
        return sum(any(x and x in texts for x in own) for texts, own in pairs) > len(labels) / 10

    def paths_in(self, name: str) -> list[str]:
        """The dotted paths into one column."""
        found = chain.from_iterable(leaves(unpacked(cell), name) for cell in self.cells(name))
        return [path for path in dict.fromkeys(found) if path != name]

    @cached_property
    def paths(self) -> list[str]:
        return [path for name in self.columns for path in self.paths_in(name)]

    def find(self, wanted: str) -> str | None:
        """The column or the dotted path of this name, in any letter case."""
        if (name := find(self.names, wanted)) is not None or "." not in wanted:
            return name
        root = wanted.partition(".")[0]
        is_unfilled = root in self.columns and not self.values(root)  # it may be, further down
        if is_unfilled or any(c is not None for b in self.batches for c in b.column(wanted)):
            return wanted
        return find(self.paths, wanted)

    def locate(self, wanted: str, option: str) -> str:
        """What an option's value stands for: a name, a path or a position."""
        for name in self.find(wanted), at_position(self.names, wanted):
            if name is not None:
                return name
        raise self.unclear(f"there is nothing for {Option(option, wanted)}", option)

    def unclear(self, cause: str, option: str, advice: str = "") -> TextnnError:
        rows = []
        for position, name in enumerate(self.names, 1):
            rows.append((f"{position}  {name}", name))
            rows += [(f"     {path}", path) for path in self.paths_in(name)]
        listing = "".join(
            f"\n  {title}: {', '.join(repr(cell[:30]) for cell in self.values(name)[:3])}"
            for title, name in rows[:_MOST_LISTED]
        )
        return TextnnError(
            f"{self.first.source}: {cause}. Choose with {Option(option)}, from:{listing}"
            + (advice and f"\n{advice}")
        )


def _gathered(cell: Any) -> tuple[Any, ...]:
    return cell if isinstance(cell, tuple) else (cell,)
