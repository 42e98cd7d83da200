"""TSV, which comes raw (a quote mark is just a character) or quoted as spreadsheets write it."""

import re
from collections.abc import Sequence
from itertools import repeat

from textnn.files.reading.cells import NUMBER
from textnn.files.reading.decoding import split_lines
from textnn.files.reading.source import Source

_BARE = re.compile(r"[^\t\n]*")
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)(?:("(?=\t|\r*\n))|\Z)')  # closed, or open at the end
_NEEDS_QUOTES = re.compile(r'[",\t\r\n]')
# A quote mark opens no cell if this many lines from it could each be a row of its own.
# A live pipe waits that long, so the larger count needs a sign that the file is quoted.
_FEW_LINES, _MANY_LINES = 20, 10_000


class TsvParser:
    """Quote marks are taken for quoting only where the row or the file gives evidence of it.

    Evidence comes from earlier rows alone, so it does not matter where the blocks are cut.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tabs = 0  # in the first row that has any
        self.raw = False  # a quote mark was seen that no spreadsheet would have written
        self.has_quoted = False

    def parse(
        self, first: int, text: str, last: bool
    ) -> tuple[Sequence[int], Sequence[list[str]], str]:
        is_bare = '"' not in text or not (text[:1] == '"' or '\t"' in text or '\n"' in text)
        self.raw |= is_bare and '"' in text
        if is_bare and self.tabs and self.source.suits_kernels(text):
            from textnn.files.reading.quick import delimited_rows

            if quickly := delimited_rows(first, text, "\t", quote=""):
                return quickly
        physical = split_lines(text)
        rows = list(map(str.split, physical, repeat("\t")))
        if is_bare:
            if not self.tabs and "\t" in text:
                self.tabs = next(len(row) - 1 for row in rows if len(row) > 1)
            return range(first, first + len(rows)), rows, ""
        kept, lines, index, at = [], [], 0, 0
        while index < len(rows):
            row, end, span = rows[index], text.index("\n", at) + 1, 1
            if '"' in physical[index]:
                if (found := self._quoted_row(text, at, end, row, last)) is None:
                    break
                row, end = found
                span = text.count("\n", at, end)
            if not self.tabs:
                self.tabs = len(row) - 1
            kept.append(row)
            lines.append(first + index)
            index, at = index + span, end
        return lines, kept, text[at:]

    def _quoted_row(
        self, text: str, start: int, line_end: int, verbatim: list[str], last: bool
    ) -> tuple[list[str], int] | None:
        """The row's cells and where it ends, or None if it may go on in the next block."""
        cells, quoted, at = [], [], start
        bare: list[str] = []
        while at == start or text[at - 1] == "\t":
            cell = _QUOTED.match(text, at)
            if cell and cell.end() > line_end and self._spans_rows(text[start : cell.end()], bare):
                cell = None
            if cell and cell[2]:
                cells.append(cell[1].replace('""', '"'))
                quoted.append(cell[1])
            elif cell and not last:
                return None
            else:
                cell = _BARE.match(text, at)
                assert cell  # the pattern also matches nothing
                cells.append(cell[0].rstrip("\r"))
                bare.append(cells[-1])
            at = cell.end() + 1
        end = text.index("\n", at - 1) + 1
        tabs = self.tabs or len(cells) - 1
        stray = any('"' in cell for cell in bare)
        if end > line_end:
            only_quoted = not bare and len(cells) == tabs + 1 > 1
            is_quoted = only_quoted or not self._are_rows(text[start:end].split("\n"), tabs)
            stray |= not is_quoted
        elif len(cells) != len(verbatim):
            is_quoted = len(verbatim) != tabs + 1
        else:
            all_quoted = all(not cell or NUMBER.fullmatch(cell) for cell in bare)
            is_quoted = not self.raw and (all_quoted or any(map(_NEEDS_QUOTES.search, quoted)))
        self.raw |= stray
        self.has_quoted |= is_quoted and bool(quoted)
        return (cells, end) if is_quoted else (verbatim, line_end)

    def _are_rows(self, lines: list[str], tabs: int) -> bool:
        """Whether each line is a full row by itself."""
        if not tabs:
            return self.raw
        return all(line.count("\t") >= tabs for line in lines if line.strip())

    def _spans_rows(self, text: str, bare: list[str]) -> bool:
        """Whether a row, up to a quoted cell's end, starts with too many rows to be one."""
        seems_quoted = not self.raw and (self.has_quoted or not bare)
        count = _MANY_LINES if seems_quoted else _FEW_LINES
        lines = text.split("\n", count)
        tabs = self.tabs or lines[0].count("\t")
        return len(lines) > count and self._are_rows(lines[:count], tabs)
