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
# live pipe has to wait for those lines, so the larger count applies only if the file seems to be
# quoted.
_FEW_LINES, _MANY_LINES = 20, 10_000


class TsvReader:
    """Quote marks are taken for quoting only where the row, or an earlier one, shows it."""

    def __init__(self, source: Source, blocks: Iterable[Block]) -> None:
        self.source, self.window, self.told = source, Window(source, blocks), source.options.quote
        self.width = 1  # of the first row that has a tab
        self.is_raw = False  # a quote mark was seen that no spreadsheet would have written
        self.is_quoted = False  # a row was read as quoted
        self.doubt = 0  # the first line that was read raw, and may be quoted

    def __iter__(self) -> Iterator[Rows]:
        window = self.window
        while window.fill():
            count, text = len(window.lines), "".join(window.lines)
            if self.told != "none" and _OPENS_CELL.search(text):
                lines, rows, count = self._row_by_row(count)
            else:
                lines, rows = range(window.first, window.first + count), _split(window.lines)
                self.is_raw |= '"' in text
                if self.width == 1:
                    self.width = next(filter((1).__lt__, map(len, rows)), 1)
            window.drop(count)
            yield undamaged(self.source, lines, rows)
        if self.doubt and not self.is_raw:
            quoted, raw = Option("quote", '"'), Option("quote", "none")
            cause = "cannot tell whether the quote mark opens a cell of several lines"
            raise self.source.error(self.doubt, f"{cause}. If so, give {quoted}; if not, {raw}")

    def _row_by_row(self, count: int) -> tuple[Sequence[int], list[list[str]], int]:
        lines: list[int] = []
        split, rows, at = _split(self.window.lines), [], 0
        marked = [place for place, line in enumerate(self.window.lines) if '"' in line] + [count]
        while at < count:
            # Once the width is known, the lines up to the next quote mark are taken at once.
            if (plain := marked[bisect_left(marked, at)] - at) == 0:
                found, span = self._rows_at(at, split[at])
            else:
                span = plain if self.width > 1 else 1
                found = split[at : at + span]
            lines += range(self.window.first + at, self.window.first + at + len(found))
            rows += found
            at, self.width = at + span, self.width if self.width > 1 else len(found[0]) or 1
        return lines, rows, at

    def _rows_at(self, at: int, raw: list[str]) -> tuple[list[list[str]], int]:
        """Parse a line that has a quote mark. Return its rows, and how many lines they take."""
        reader = csv.reader(self._reach(at, len(raw)), delimiter="\t", strict=True)
        try:
            cells, span = next(reader), reader.line_num
        except (csv.Error, OverflowError):
            self.is_raw = True
            return [raw], 1
        lines = self.window.lines[at : at + span]
        bare = _QUOTED_CELL.sub("", "".join(lines)).rstrip("\r\n").split("\t")
        is_all_quoted = all(not cell or NUMBER.fullmatch(cell) for cell in bare)
        may_be_quoted = not (self.is_raw or self.doubt)
        self.is_raw |= '"' in "".join(bare)
        width = self.width if self.width > 1 else len(cells)
        if self.told:
            is_quoted = True
        elif span == 1 and len(cells) == len(raw):
            # Raw and quoted readings give the same cells, but for the quote marks.
            has_cause = any(_NEEDS_QUOTES.search(cell) for cell in cells if cell not in bare)
            is_quoted = may_be_quoted and (is_all_quoted or has_cause)
        elif not all(_is_row(line, width) for line in lines):
            is_quoted = True
        elif span == 1 or self.is_raw:
            is_quoted = False
        elif not (is_quoted := may_be_quoted and (self.is_quoted or is_all_quoted)):
            self.doubt = self.doubt or self.window.first + at
            return _split(lines), span
        self.is_quoted |= is_quoted and cells != raw
        return ([cells], span) if is_quoted else ([raw], 1)

    def _reach(self, at: int, own_width: int) -> Iterator[str]:
        """The lines that a quoted cell may span."""
        seems_quoted = not self.is_raw and (self.is_quoted or self.window.lines[at][0] == '"')
        most = _MANY_LINES if seems_quoted else _FEW_LINES
        width, are_rows = self.width if self.width > 1 else own_width, not self.told
        for count, line in enumerate(self.window.onward(at), 1):
            yield line
            if (are_rows := are_rows and _is_row(line, width)) and count >= most:
                return


def _split(lines: list[str]) -> list[list[str]]:
    return [line.split("\t") if line else [] for line in map(str.rstrip, lines, repeat("\r\n"))]


def _is_row(line: str, width: int) -> bool:
    return line.count("\t") == width - 1 or not line.strip()
