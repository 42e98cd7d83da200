"""A table's first records, by which its columns are found and judged."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from textnn.files.reading.batch import Batch, mark_columns
from textnn.files.reading.cells import as_texts
from textnn.files.reading.chats import is_chat
from textnn.files.reading.names import find, folded
from textnn.files.reading.nested import are_pieces, is_record, leaves, unpacked
from textnn.files.reading.source import HEAD_BATCHES, HEAD_ROWS
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_MOST_LISTED = 60


class Head:
    def __init__(self, batches: list[Batch], has_more: bool) -> None:
        self.batches, self.first = batches, batches[0]
        self.may_gain_keys = has_more and bool(self.first.dicts)
        self.names = list(dict.fromkeys(chain.from_iterable(b.cells for b in batches)))
        self.marks = mark_columns(self.names)
        self.judged, room = list[Batch](), HEAD_ROWS  # the same rows, however the batches are cut
        for batch in batches:
            self.judged.append(batch if len(batch.lines) <= room else batch.select(range(room)))
            room -= len(self.judged[-1].lines)
        spellings: dict[str, str] = {}
        for name in list(self.names) if self.first.dicts else ():
            # Keys that differ only in letter case are one column, unless a record has both.
            usual = spellings.setdefault(folded(name), name)
            if usual != name and self.cells(usual) == self.cells(name):
                self.names.remove(name)

    @classmethod
    def taken_from(cls, rest: Iterator[Batch], is_live: bool) -> "Head":
        batches = [next(rest)]
        while not is_live and len(batches) < HEAD_BATCHES:
            has_enough = sum(len(batch.lines) for batch in batches) >= HEAD_ROWS
            if not (more := next(rest, None)):
                return cls(batches, has_more=False)
            batches.append(more)
            if has_enough:
                break
        return cls(batches, has_more=True)

    def cells(self, name: str) -> list[Any]:
        return [cell for batch in self.judged for cell in batch.column(name)]

    def values(self, name: str) -> list[str]:
        """The filled cells, as text."""
        texts = map(str.strip, as_texts(self.cells(name)))
        return [text for text in texts if text not in ("", "[]", "{}")]

    def holds_records(self, name: str) -> bool:
        """A chat is a text. So is a list of pieces, if they have types or the column says so."""
        records = (c for c in self.cells(name) if is_record(c) and not is_chat(c))
        return not all(are_pieces(c) and ("type" in c[0] or name == "text") for c in records)

    def overlaps(self, text: str, label: str) -> bool:
        """Whether one column or path would give away what the other holds."""
        if f"{label}.".startswith(f"{text}.") or text.startswith(f"{label}."):
            return True
        if self.first.format == "mail" and text == "text":
            return label in ("subject", "body")
        if text.partition(".")[0] != label.partition(".")[0]:
            return False
        labels = [cell for batch in self.judged for cell in batch.label_cells(label)]
        pairs = zip(map(_gathered, self.cells(text)), map(_gathered, labels), strict=True)
        return sum(any(x and x in texts for x in own) for texts, own in pairs) > len(labels) / 10

    def paths_in(self, name: str) -> list[str]:
        """The dotted paths into one column."""
        found = chain.from_iterable(leaves(unpacked(cell), name) for cell in self.cells(name))
        return [path for path in dict.fromkeys(found) if path != name]

    @cached_property
    def paths(self) -> list[str]:
        return [path for name in self.names for path in self.paths_in(name)]

    def find(self, wanted: str) -> str | None:
        """The column or the dotted path of this name, in any letter case."""
        if (name := find(self.names, wanted)) is not None or "." not in wanted:
            return name
        root = wanted.partition(".")[0]
        is_unfilled = root in self.names and not self.values(root)  # it may be, further down
        is_found = any(cell is not None for batch in self.batches for cell in batch.column(wanted))
        return wanted if is_unfilled or is_found else find(self.paths, wanted)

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
