"""Rows of cells to a table. Its first rows decide its header and width, and the rest must fit."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, compress, count
from operator import itemgetter
from typing import Any

from textnn.files.reading.batch import Batch, is_guarded
from textnn.files.reading.cells import GUARDED, as_text, as_texts, is_blank, is_prose, unguard
from textnn.files.reading.delimited import SINGLE_QUOTES, Rows, is_single_quoted
from textnn.files.reading.header import find_header, is_header
from textnn.files.reading.names import (
    ANY_LABEL_NAME,
    ANY_TEXT_NAME,
    distinct,
    folded,
    is_known,
    is_name,
)
from textnn.files.reading.source import HEAD_BATCHES, HEAD_ROWS, Source
from textnn.support.mentions import Option

# The header is judged on this many rows, so that labels repeat even with hundreds of classes.
_JUDGED_ROWS = 3000
_SEPARATOR = re.compile(r"[\t,;|]")
_TWO_FILES = "If two files were joined, give each by itself"


def read_grid(
    source: Source, format: str, parts: Iterator[Rows], separator: str = ""
) -> Iterator[Batch]:
    lines, rows, filled = _opening(source, parts)
    if not filled:
        return
    places, judged = list(filled), list(filled.values())[:_JUDGED_ROWS]
    header = find_header(source, [lines[at] for at in places], judged)
    start = places[header[-1]] + 1 if header else next(compress(count(), rows))
    body = [rows[at] for at in places[:HEAD_ROWS] if at >= start]
    grid = _Grid(source, separator, [as_texts(rows[places[at]]) for at in header], body)
    parts = chain([(lines[start:], rows[start:])], parts)
    for part in _less_last_blanks(parts) if grid.keeps_empty and not source.live else parts:
        numbers, cells = grid.applied(*part)
        yield Batch(source.name, numbers, format=format, cells=cells, named=bool(header))


class _Grid:
    def __init__(
        self, source: Source, separator: str, headers: list[list[str]], body: list[list[Any]]
    ) -> None:
        self._source, self._separator, header = source, separator, next(iter(headers), [])
        self._width, self._reach = width, _ = _widths(header, body, may_spill=bool(separator))
        self._is_guarded = bool(separator) and is_guarded(separator, header)
        names = list(map(unguard, header)) if self._is_guarded else header
        self._names = distinct(names[:width]) or [f"column_{at + 1}" for at in range(width)]
        self._headers = [_plain(row[:width]) for row in headers if width > 1]
        # Keep the blank rows of a one-column file, so that predictions line up with the input.
        self.keeps_empty = width == 1 and not source.wanted.labels
        columns = [[as_text(row[at]) for row in body if row[at:]] for at in range(width)]
        self._starts_with_prose, self._values = is_prose(columns[0]), list(map(Counter, columns))
        self._plainest = sorted(range(width), key=lambda at: len("".join(self._values[at])))
        usual = [*ANY_TEXT_NAME, *ANY_LABEL_NAME, "id", *chain(*headers), *chain(*self._headers)]
        spelt = [case(name) for name in usual for case in (str, str.title, str.upper)]
        self._spellings = {bom + name for name in spelt if name for bom in ("", "\ufeff")}

    def applied(
        self, lines: Sequence[int], rows: Any
    ) -> tuple[Sequence[int], dict[str, list[Any]]]:
        columns = self._columns(rows) if set(map(len, rows)) == {self._width} else []
        if not (columns and any(self._is_ordinary(columns[at]) for at in self._plainest)):
            kept = dict(self._mended(lines, rows))
            lines, columns = list(kept), self._columns(kept.values())
        for cells in columns if self._is_guarded else ():
            if GUARDED.search("".join(cells)):
                cells[:] = map(unguard, cells)
        return lines, dict(zip(self._names, columns, strict=True))

    def _columns(self, rows: Any) -> list[list[Any]]:
        return [list(map(itemgetter(at), rows)) for at in range(self._width)]

    def _is_ordinary(self, column: list[Any]) -> bool:
        """With no empty cell and no column's name, it shows that no row is blank or a header."""
        cells = list(map(str.strip, as_texts(list(set(column)))))
        return all(cells) and self._spellings.isdisjoint(cells)

    def _mended(self, lines: Sequence[int], rows: Any) -> Iterator[tuple[int, list[Any]]]:
        source, width, mark = self._source, self._width, self._separator
        for line, row in zip(lines, rows, strict=True):
            if not self.keeps_empty and is_blank(row):
                continue
            if width > 1 and not self._spellings.isdisjoint(map(str.strip, as_texts(row))):
                if _plain(row[:width]) in self._headers:  # files joined with `cat` repeat it
                    continue
                self._refuse_second_header(line, row)
            if len(row) < width and self._has_other_separator(row):
                cause = f"the cells are no longer separated by {mark!r}"
                raise source.error(line, f"{cause}. {_TWO_FILES}; or else add the missing cells")
            if len(row) > width and (end := _filled_width(row)) > width:
                if end > self._reach:
                    source.bad(line, _too_many_cells(source, row, self._reach, mark), row)
                    continue
                row = [*row[: width - 1], mark.join(row[width - 1 : end])]
            yield line, row + [""] * (width - len(row))

    def _refuse_second_header(self, line: int, row: list[Any]) -> None:
        """It has most of the first header's names, or else only usual ones that are no values."""
        cells = set(filter(None, _plain(row)))
        own = cells.intersection(_plain(self._names))
        is_sure = len(own) > self._width / 2 and all(map(is_name, cells))
        recurs = any(seen[as_text(cell)] > 2 for cell, seen in zip(row, self._values, strict=False))
        is_usual = len(cells) > 1 and all(cell in own or is_known(cell) for cell in cells)
        if is_sure or (is_usual and not recurs and not self._source.options.header):
            cause = f"{as_texts(row)[:9]} is a second header, unlike the first row. {_TWO_FILES}"
            told = Option("header", "yes" if self._headers else "no")
            raise self._source.error(
                line, cause + f"; if it is a record, give {told}" * (not is_sure)
            )

    def _has_other_separator(self, short: list[str]) -> bool:
        """Prose has commas of its own, so in a text's place one end must be a known cell."""
        line, known = self._separator.join(short), self._values[-1].keys() - {""}
        for other in set(_SEPARATOR.findall(line)) - {self._separator}:
            first, second, *_ = cells = [cell.strip('"') for cell in line.split(other)]
            is_cut = not second.startswith(" ") and (not self._starts_with_prose or first in known)
            ends_as_usual = cells[-1] in known or cells[-1] in self._spellings
            if len(cells) >= self._width and (is_cut or ends_as_usual):
                return True
        return False


def _plain(row: list[Any]) -> list[str]:
    return [folded(as_text(cell).lstrip("\ufeff").strip('"')) for cell in row]


def _opening(source: Source, parts: Iterator[Rows]) -> tuple[list[int], list[Any], dict[int, Any]]:
    """Read enough rows to detect a header.

    Return their line numbers, the rows, and the non-blank rows as stripped text by position.
    """
    lines: list[int] = []
    rows: list[list[Any]] = []
    filled: dict[int, list[str]] = {}
    for blocks, (numbers, cells) in enumerate(parts, 1):
        stripped = enumerate(([as_text(c).strip() for c in row] for row in cells), len(rows))
        filled |= {at: row for at, row in stripped if any(row)}
        lines += numbers
        rows += cells
        if filled and source.live:  # on a live pipe, wait only while the header is unclear
            is_told = source.options.header or source.options.text_column
            if is_told or is_header(filled[min(filled)], [], source.asked) or rows[HEAD_ROWS:]:
                break
        elif len(filled) >= _JUDGED_ROWS or (filled and blocks >= HEAD_BATCHES):
            break
    return lines, rows, filled


def _widths(header: list[str], body: list[list[Any]], may_spill: bool) -> tuple[int, int]:
    """Return the number of columns, and the most cells that a row may have.

    The second is larger where unquoted separators have split the last column's text.
    """
    padded = len(header) or Counter(map(len, body)).most_common(1)[0][0]
    ends = [_filled_width(row[:padded]) for row in body]
    named = _filled_width(header) if header else max(2, Counter(ends).most_common(1)[0][0])
    beyond = [row[named] for row, end in zip(body, ends, strict=True) if end > named]
    if may_spill and named < padded and len(beyond) <= max(2, len(body) / 10):
        is_notes = beyond and padded == named + 1 and not any(x.startswith(" ") for x in beyond)
        if not is_notes and is_prose(["".join(row[named - 1 : named]) for row in body]):
            return named, padded
    return (min(max([named, *ends]), padded),) * 2


def _filled_width(row: list[Any]) -> int:
    return max((at for at, cell in enumerate(row, 1) if as_text(cell).strip()), default=1)


def _less_last_blanks(parts: Iterator[Rows]) -> Iterator[Rows]:
    """Blank lines that nothing follows are no records."""
    held: Rows = [], []
    for numbers, cells in parts:
        lines, rows = [*held[0], *numbers], [*held[1], *cells]
        end = max(compress(count(1), rows), default=0)
        held = lines[end:], rows[end:]
        yield lines[:end], rows[:end]


def _too_many_cells(source: Source, row: list[Any], width: int, mark: str) -> str:
    remedy = "Put quote marks around a text with a separator"
    if mark and source.options.quote != "'" and is_single_quoted(row):
        remedy = SINGLE_QUOTES
    elif mark and width == 1:
        remedy += f", or read each line as one text with {Option('input_format', 'text')}"
    return f"{len(row)} cells where the table has {width}. {remedy}"
