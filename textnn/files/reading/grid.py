"""Rows of cells to a table: take off the header, drop blank rows, and hold rows to one width."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, count
from operator import itemgetter
from typing import Any

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text, as_texts, is_blank, is_prose
from textnn.files.reading.delimited import SINGLE_QUOTES, Rows, is_single_quoted
from textnn.files.reading.header import find_header, is_header
from textnn.files.reading.names import distinct
from textnn.files.reading.source import SAMPLE_ROWS, Source
from textnn.support.mentions import Option

# The header is judged on this many rows, so that labels repeat even with hundreds of classes. The
# limit on blocks bounds the memory if rows are huge.
_JUDGED_ROWS, _JUDGED_BLOCKS = 3000, 16


def read_grid(
    source: Source, format: str, parts: Iterator[Rows], mark: str = ""
) -> Iterator[Batch]:
    """`mark` is what separated the cells."""
    lines, rows, filled = _opening(source, parts)
    if not filled:
        return
    at = find_header(source, [lines[at] for at in filled], list(filled.values())[:_JUDGED_ROWS])
    start = next(compress(count(), rows)) if at is None else list(filled)[at] + 1
    header = [] if at is None else as_texts(rows[start - 1])
    body = [rows[place] for place in list(filled)[:SAMPLE_ROWS] if place >= start]
    width, reach = _widths(header, body, may_spill=bool(mark))
    names = distinct(header[:width]) or [f"column_{place + 1}" for place in range(width)]
    # Files joined with `cat` repeat their header, perhaps after a byte-order mark.
    repeats = [[bom + header[0], *header[1:width]] for bom in ("", "\ufeff") if header[1:width]]
    # Keep the blank rows of a one-column file, so that predictions line up with the input.
    keeps_empty = width == 1 and not source.wanted.labels

    def evened(lines: Sequence[int], rows: Sequence[list[Any]]) -> Iterator[tuple[int, list[Any]]]:
        for line, row in zip(lines, rows, strict=True):
            if len(row) > width and (end := _filled_width(row)) > width:
                if end > reach:
                    source.bad(line, _too_many_cells(source, row, reach, mark), row)
                    continue
                row = [*row[: width - 1], mark.join(row[width - 1 : end])]
            if (keeps_empty or not is_blank(row)) and row[:width] not in repeats:
                yield line, row + [""] * (width - len(row))

    parts = chain([(lines[start:], rows[start:])], parts)
    for numbers, cells in _less_last_blanks(parts) if keeps_empty and not source.live else parts:
        if not _are_even(cells, width, repeats):
            kept = dict(evened(numbers, cells))
            numbers, cells = list(kept), list(kept.values())
        columns = {name: list(map(itemgetter(at), cells)) for at, name in enumerate(names)}
        yield Batch(source.name, numbers, format=format, cells=columns, named=bool(header))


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
            if is_told or is_header(filled[min(filled)], [], source.asked) or rows[SAMPLE_ROWS:]:
                break
        elif len(filled) >= _JUDGED_ROWS or (filled and blocks >= _JUDGED_BLOCKS):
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


def _are_even(rows: Sequence[list[Any]], width: int, repeats: list[list[str]]) -> bool:
    """Whether no row needs mending: all have this width, and none is blank or a repeated header.

    It is enough to find one column with no empty cell and no copy of its name.
    """
    for at in range(width) if set(map(len, rows)) == {width} else ():
        cells = list(map(itemgetter(at), rows))
        with suppress(TypeError):  # a workbook's cells need not be text
            if all(map(str.strip, cells)) and not any(row[at] in cells for row in repeats):
                return True
    return False


def _too_many_cells(source: Source, row: list[Any], width: int, mark: str) -> str:
    remedy = "Put quote marks around a text with a separator"
    if mark and source.options.quote != "'" and is_single_quoted(row):
        remedy = SINGLE_QUOTES
    elif mark and width == 1:
        remedy += f", or read each line as one text with {Option('input_format', 'text')}"
    return f"{len(row)} cells where the table has {width}. {remedy}"
