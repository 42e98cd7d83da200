"""TSV, which comes raw (a quote mark is just a character) or quoted as spreadsheets write it."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import contains
from typing import Any

from textnn.files.reading.cells import NUMBER
from textnn.files.reading.decoding import Block, undamaged
from textnn.files.reading.delimited import Rows, Window, csv
from textnn.files.reading.source import Source
from textnn.support.mentions import Option

_NEEDS_QUOTES = re.compile(r'[",\r]')
_OPENS_CELL = re.compile(r'"(?<![^\t\n]")')
_QUOTED_CELL = re.compile(rf'{_OPENS_CELL.pattern}(?:[^"]++|"")*+"')
# An opening quote mark is taken literally if this many lines after it all look like whole rows. A
# live pipe has to wait for those lines, so the larger count applies only if the row's first cell
# is the quoted one.
_FEW_LINES, _MANY_LINES = 20, 10_000


class TsvReader:
    """Most rows show by themselves which kind they are.

    A cell such as "Yes, really" does not. The rows up to the first such cell decide for all of
    them, and the run stops if the whole file does not bear that out.
    """

    def __init__(self, source: Source, blocks: Iterator[Block], width: int) -> None:
        self._source, self._blocks, self._width = source, blocks, width
        self._raw = 0  # rows with a quote mark that no spreadsheet would have written
        self._quoted = 0  # rows that one could have written, and had cause to quote
        self._is_raw: bool | None = None
        self._either = 0  # the first line that has such a cell
        self._spanning = 0  # the first line that was read raw, and may open a cell of several lines

    def __iter__(self) -> Iterator[Rows]:
        source = self._source
        for block in self._blocks:
            if source.options.quote == "none" or not _OPENS_CELL.search(block.text):
                lines = block.strings()
                self._raw += sum(map(contains, lines, repeat('"'))) if '"' in block.text else 0
                yield undamaged(source, block.numbers, _split(lines))
                continue
            self._window = Window(block, self._blocks)
            while self._window.lines:
                yield undamaged(source, *self._row_by_row())
        is_raw = self._raw >= max(self._quoted, 1)
        is_borne_out = is_raw if self._is_raw else not self._raw
        if line := self._either * (not is_borne_out) or self._spanning * (not is_raw):
            quoted, raw = Option("quote", '"'), Option("quote", "none")
            cause = "cannot tell whether the quote mark only opens a cell"
            raise source.error(line, f"{cause}. If so, give {quoted}; if not, {raw}")

    def _row_by_row(self) -> Rows:
        window, lines, rows, at = self._window, list[int](), list[list[str]](), 0
        split, either = _split(_bare(window.lines)), list[tuple[list[str], list[str]]]()
        count = len(split)
        marked = [place for place, line in enumerate(window.lines) if '"' in line] + [count]
        while at < count:
            # The lines up to the next quote mark are taken at once.
            span = marked[bisect_left(marked, at)] - at
            found = split[at : at + span]
            if not span:
                found, span = self._rows_at(at, split[at], either)
            lines += range(window.first + at, window.first + at + len(found))
            rows += found
            at += span
        if either and self._is_raw is None:
            self._is_raw = bool(self._raw)
        for row, unquoted in either if not self._is_raw else ():
            row[:] = unquoted
        window.drop(at)
        return lines, rows

    def _rows_at(self, at: int, raw: list[str], either: list[Any]) -> tuple[list[list[str]], int]:
        """Parse a line that has a quote mark. Return its rows, and how many lines they take.

        A row that could be of either kind is returned raw, and added to `either` in both readings.
        """
        reader = csv.reader(self._reach(at), delimiter="\t", strict=True)
        try:
            cells, span = next(reader), reader.line_num
        except (csv.Error, OverflowError):
            self._raw += 1
            return [raw], 1
        if self._source.options.quote:
            return [cells], span
        lines, line = self._window.lines[at : at + span], self._window.first + at
        bare = _QUOTED_CELL.sub("", "".join(lines)).rstrip("\r\n").split("\t")
        is_all_quoted = all(map(NUMBER.fullmatch, filter(None, bare)))
        self._raw += (has_stray := '"' in "".join(bare))
        if span == 1 and len(cells) == len(raw):  # the two readings differ only in quote marks
            if not has_stray and (
                is_all_quoted or any(_NEEDS_QUOTES.search(c) for c in cells if c not in bare)
            ):
                self._quoted += 1
                if any(mark in "".join(cells) for mark in '"\r'):  # as textnn's own tables have
                    return [cells], 1
                self._either = self._either or line
                either.append((raw, cells))
            return [raw], 1
        if is_all_quoted or not all(map(self._is_row, lines)):
            self._quoted += 1
            return [cells], span
        self._spanning = self._spanning or line * (span > 1)
        return _split(_bare(lines)), span

    def _reach(self, at: int) -> Iterator[str]:
        """The lines that a quoted cell may span."""
        most = _MANY_LINES if self._window.lines[at][0] == '"' else _FEW_LINES
        are_rows = not self._source.options.quote
        for count, line in enumerate(self._window.onward(at), 1):
            yield line
            if (are_rows := are_rows and self._is_row(line)) and count >= most:
                self._spanning = self._spanning or self._window.first + at
                return

    def _is_row(self, line: str) -> bool:
        return line.count("\t") == self._width - 1 or not line.strip()


def _bare(lines: list[str]) -> Iterator[str]:
    return map(str.rstrip, lines, repeat("\r\n"))


def _split(lines: Iterable[str]) -> list[list[str]]:
    return [line.split("\t") if line else [] for line in lines]
