"""TSV, which comes raw (a quote mark is just a character) or quoted as spreadsheets write it."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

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
    """A row is read as quoted only if it shows that by itself, whatever the other rows hold."""

    def __init__(self, source: Source, blocks: Iterable[Block], width: int) -> None:
        self._source, self._window, self._width = source, Window(source, blocks), width
        self._has_raw = False  # a quote mark that no spreadsheet would have written
        self._has_quoted = False  # a row that only a spreadsheet would have written
        self._doubt = 0  # the first line that was read raw, and may open a cell of several lines

    def __iter__(self) -> Iterator[Rows]:
        window = self._window
        while window.fill():
            count, text = len(window.lines), "".join(window.lines)
            if self._source.options.quote != "none" and _OPENS_CELL.search(text):
                lines, rows, count = self._row_by_row(count)
            else:
                lines, rows = range(window.first, window.first + count), _split(window.lines)
                self._has_raw |= '"' in text
            window.drop(count)
            yield undamaged(self._source, lines, rows)
        if self._doubt and (self._has_quoted or not self._has_raw):
            quoted, raw = Option("quote", '"'), Option("quote", "none")
            cause = "cannot tell whether the quote mark opens a cell of several lines"
            raise self._source.error(self._doubt, f"{cause}. If so, give {quoted}; if not, {raw}")

    def _row_by_row(self, count: int) -> tuple[Sequence[int], list[list[str]], int]:
        window, lines = self._window, list[int]()
        split, rows, at = _split(window.lines), [], 0
        marked = [place for place, line in enumerate(window.lines) if '"' in line] + [count]
        while at < count:
            # The lines up to the next quote mark are taken at once.
            span = marked[bisect_left(marked, at)] - at
            found, span = (split[at : at + span], span) if span else self._rows_at(at, split[at])
            lines += range(window.first + at, window.first + at + len(found))
            rows += found
            at += span
        return lines, rows, at

    def _rows_at(self, at: int, raw: list[str]) -> tuple[list[list[str]], int]:
        """Parse a line that has a quote mark. Return its rows, and how many lines they take."""
        reader = csv.reader(self._reach(at), delimiter="\t", strict=True)
        try:
            cells, span = next(reader), reader.line_num
        except (csv.Error, OverflowError):
            self._has_raw = True
            return [raw], 1
        lines = self._window.lines[at : at + span]
        bare = _QUOTED_CELL.sub("", "".join(lines)).rstrip("\r\n").split("\t")
        is_raw, is_all_quoted = '"' in "".join(bare), all(map(NUMBER.fullmatch, filter(None, bare)))
        self._has_raw |= is_raw
        if self._source.options.quote or is_all_quoted:
            return [cells], span
        if span == 1 and len(cells) == len(raw):  # the two readings differ only in quote marks
            quoted = [cell for cell in cells if cell not in bare and not is_raw]
            self._has_quoted |= any('"' in cell for cell in quoted)
            return [cells if any(map(_NEEDS_QUOTES.search, quoted)) else raw], 1
        if not all(map(self._is_row, lines)):
            self._has_quoted = True
            return [cells], span
        if span > 1:
            self._doubt = self._doubt or self._window.first + at
        return _split(lines), span

    def _reach(self, at: int) -> Iterator[str]:
        """The lines that a quoted cell may span."""
        most = _MANY_LINES if self._window.lines[at][0] == '"' else _FEW_LINES
        are_rows = not self._source.options.quote
        for count, line in enumerate(self._window.onward(at), 1):
            yield line
            if (are_rows := are_rows and self._is_row(line)) and count >= most:
                self._doubt = self._doubt or self._window.first + at
                return

    def _is_row(self, line: str) -> bool:
        return line.count("\t") == self._width - 1 or not line.strip()


def _split(lines: list[str]) -> list[list[str]]:
    return [line.split("\t") if line else [] for line in map(str.rstrip, lines, repeat("\r\n"))]
