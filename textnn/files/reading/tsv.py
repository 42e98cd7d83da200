"""TSV, which comes raw (a quote mark is just a character) or quoted as spreadsheets write it."""

import re
from collections.abc import Sequence
from itertools import repeat

from textnn.files.reading.cells import NUMBER
from textnn.files.reading.decoding import split_lines

_QUOTED = r'"((?:[^"]++|"")*+)"(?=\t|\r*\n)'
_CELL = re.compile(rf"{_QUOTED}|([^\t\n]*)")
_UNCLOSED = re.compile(r'"(?:[^"]++|"")*+\Z')
_NEEDS_QUOTES = re.compile(r'[",\t\r\n]')
_LINES_TO_WAIT = 20  # for a closing quote mark, while every line could be a row of its own


class TsvParser:
    """Quote marks are taken for quoting only where the row or the file gives evidence of it."""

    def __init__(self, head: str) -> None:
        tabbed = re.search(r"\t.*", re.sub(r'(?<![^\t\n])"(?:[^"]++|"")*+"', "", head))
        raw_tabs = head.lstrip("\r\n").partition("\n")[0].count("\t")
        self.tabs = tabbed[0].count("\t") if tabbed else raw_tabs
        self.raw = False  # a quote mark was seen that no spreadsheet would have written

    def parse(
        self, first: int, text: str, last: bool
    ) -> tuple[Sequence[int], list[list[str]], str]:
        physical = split_lines(text)
        rows = list(map(str.split, physical, repeat("\t")))
        if not (text[:1] == '"' or '\t"' in text or '\n"' in text):
            self.raw |= '"' in text
            return range(first, first + len(rows)), rows, ""
        was_raw, kept, lines, index, at = self.raw, [], [], 0, 0
        while index < len(rows):
            row, end, span = rows[index], text.index("\n", at) + 1, 1
            if '"' in physical[index]:
                if (found := self._quoted_row(text, at, end, row, last)) is None:
                    break
                row, end = found
                span = text.count("\n", at, end)
            kept.append(row)
            lines.append(first + index)
            index, at = index + span, end
        if self.raw and not was_raw:  # the earlier rows were raw too
            return self.parse(first, text, last)
        return lines, kept, text[at:]

    def _quoted_row(
        self, text: str, start: int, line_end: int, verbatim: list[str], last: bool
    ) -> tuple[list[str], int] | None:
        """The row's cells and where it ends, or None if it may go on in the next block."""
        cells, quoted, bare, at = [], [], [], start
        while at == start or text[at - 1] == "\t":
            cell = _CELL.match(text, at)
            assert cell  # the pattern also matches nothing
            if cell[1] is not None:
                cells.append(cell[1].replace('""', '"'))
                quoted.append(cell[1])
            elif not last and _UNCLOSED.match(text, at) and self._may_go_on(text[start:]):
                return None
            else:
                cells.append(cell[2].rstrip("\r"))
                bare.append(cells[-1])
            at = cell.end() + 1
        end = text.index("\n", at - 1) + 1
        stray = any('"' in cell for cell in bare)
        if end > line_end:
            only_quoted = not bare and len(cells) == self.tabs + 1 > 1
            is_quoted = only_quoted or not self._are_rows(text[start:end])
            stray |= not is_quoted
        elif len(cells) != len(verbatim):
            is_quoted = len(verbatim) != self.tabs + 1
        else:
            all_quoted = all(not cell or NUMBER.fullmatch(cell) for cell in bare)
            is_quoted = not self.raw and (all_quoted or any(map(_NEEDS_QUOTES.search, quoted)))
        self.raw |= stray
        return (cells, end) if is_quoted else (verbatim, line_end)

    def _are_rows(self, text: str) -> bool:
        """Whether each line is a full row by itself."""
        if not self.tabs:
            return self.raw
        return all(line.count("\t") >= self.tabs for line in text.split("\n") if line.strip())

    def _may_go_on(self, rest: str) -> bool:
        return rest.count("\n") < _LINES_TO_WAIT or not self._are_rows(rest)
