"""Rows of cells to a table: take off the header, drop blank rows, and hold rows to one width."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any

from textnn.files.reading.batch import Batch, EncodedRows
from textnn.files.reading.cells import as_text, is_blank
from textnn.files.reading.delimited import Rows
from textnn.files.reading.header import SAMPLE_ROWS, find_header, is_plainly_header, is_prose
from textnn.files.reading.names import distinct, folded
from textnn.files.reading.separators import SINGLE_QUOTES, is_single_quoted
from textnn.files.reading.source import Source

_SAMPLE_BLOCKS = 16  # bounds the sample's memory where rows are huge


@dataclass(frozen=True)
class _Shape:
    header: list[Any] | None
    width: int
    reach: int  # the last column's text may spill over the unnamed columns up to here
    separator: str


def read_grid(
    source: Source, format: str, parts: Iterator[Rows], wanted: Sequence[str], separator: str = ""
) -> Iterator[Batch]:
    """`wanted` holds the columns that the user or the model asks for."""
    asked = {folded(name) for name in wanted if not name.isdecimal()}
    lines, rows = _opening(source, parts, asked)
    if not rows:
        return
    sample = [[as_text(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]]
    at = find_header(source, lines, sample, asked)
    header, skip = (None, 0) if at is None else (rows[at], at + 1)
    shape = _shape(header, rows[skip:SAMPLE_ROWS], separator)
    names = [f"column_{position}" for position in range(1, shape.width + 1)]
    if shape.header:
        names = distinct(list(map(as_text, shape.header)))
    for numbers, cells in chain([(lines[skip:], rows[skip:])], parts):
        numbers, cells = _even(source, numbers, cells, shape)
        batch = Batch(
            source.name, numbers, format=format, columns=names, rows=cells, named=bool(skip)
        )
        if isinstance(cells, EncodedRows):
            batch.encoded = dict(zip(names, cells.columns, strict=True))
        yield batch


def _opening(source: Source, parts: Iterator[Rows], asked: set[str]) -> Rows:
    """Enough rows to judge the header by. A live pipe waits only if the first is unclear."""
    lines: list[int] = []
    rows: list[list[Any]] = []
    for count, (numbers, cells) in enumerate(parts, 1):
        for number, row in zip(numbers, cells, strict=True):
            if not is_blank(row):
                lines.append(number)
                rows.append(row)
        if rows and source.live:
            top = [as_text(cell).strip() for cell in rows[0]]
            is_told = source.options.header or source.options.text_column
            if is_told or is_plainly_header(top, asked):
                break
        elif rows and count >= _SAMPLE_BLOCKS:
            break
        if len(rows) >= SAMPLE_ROWS:
            break
    return lines, rows


def _shape(header: list[Any] | None, body: Sequence[list[Any]], separator: str) -> _Shape:
    """Trailing separators make no columns, and nor do those that a text rarely spills into."""
    padded = len(header) if header else Counter(map(len, body)).most_common(1)[0][0]
    named = _filled_width(header) if header else 2  # the first labels or texts may be missing
    width = min(max([named, *(_filled_width(row[:padded]) for row in body)]), padded)
    if separator:
        usual = Counter(map(_filled_width, body)).most_common(1)
        edge = named if header else max(named, usual[0][0])
        if edge < padded and _ends_in_spill(body, edge, padded):
            return _Shape(header and header[:edge], edge, padded, separator)
    return _Shape(header and header[:width], width, width, separator)


def _filled_width(row: list[Any]) -> int:
    return max((at for at, cell in enumerate(row, 1) if as_text(cell).strip()), default=1)


def _ends_in_spill(body: Sequence[list[str]], edge: int, padded: int) -> bool:
    """Whether what lies beyond the edge goes on from a text, unlike a column of notes."""
    texts = [row[edge - 1] for row in body if len(row) >= edge]
    beyond = [row[edge] for row in body if not is_blank(row[edge:])]
    if not is_prose(texts) or len(beyond) > max(2, len(body) / 10):
        return False
    if not beyond or any(cell.startswith(" ") for cell in beyond):
        return True
    return padded > edge + 1 and all(beyond)


def _even(source: Source, lines: Sequence[int], rows: Sequence[list[Any]], shape: _Shape) -> Rows:
    header, width = shape.header, shape.width
    # Files joined with `cat` repeat their header, perhaps after a byte-order mark.
    headers = [header, [f"\ufeff{header[0]}", *header[1:]]] if header and width > 1 else []
    if isinstance(rows, EncodedRows) and len(rows.columns) == width:
        from textnn.files.reading.quick import are_filled_and_new

        if are_filled_and_new(rows, headers):
            return lines, rows
    if set(map(len, rows)) == {width}:
        for at in range(width):  # one full column without the header's name clears every row
            cells = list(map(itemgetter(at), rows))
            repeats = headers and (headers[0][at] in cells or headers[1][at] in cells)
            with suppress(TypeError):  # a workbook's cells need not be text
                if not repeats and all(map(str.strip, cells)):
                    return lines, rows
    numbers, even = [], []
    for line, row in zip(lines, rows, strict=True):
        if len(row) > width and not is_blank(row[width:]):
            if (end := _filled_width(row)) > shape.reach:
                source.bad(line, _too_many_cells(source, row, shape), row)
                continue
            row = [*row[: width - 1], shape.separator.join(row[width - 1 : end])]
        if not is_blank(row) and row[:width] not in headers:
            numbers.append(line)
            even.append(row[:width] + [""] * (width - len(row)))
    return numbers, even


def _too_many_cells(source: Source, row: list[Any], shape: _Shape) -> str:
    remedy = "Put quote marks around a text with a separator"
    if shape.separator and source.options.quote != "'" and is_single_quoted(row):
        remedy = SINGLE_QUOTES
    elif shape.separator and shape.width == 1:
        remedy += ", or read each line as one text with --input-format text"
    return f"{len(row)} cells where the table has {shape.reach}. {remedy}"
