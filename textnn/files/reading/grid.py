"""Rows of cells to a table: find the header, drop blank rows, and hold rows to one width."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress
from operator import itemgetter
from typing import Any

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import NUMBER, as_text, is_blank
from textnn.files.reading.delimited import Rows
from textnn.files.reading.names import ANY_LABEL_NAME, distinct, folded, is_known
from textnn.files.reading.source import Source

SAMPLE_ROWS = 200
_SAMPLE_BLOCKS = 16  # bounds the sample's memory where rows are huge
_TITLE_ROWS = 20
_SERIAL = re.compile(r"[A-Za-z#_-]{0,10}\d[\w-]{0,40}")
_NAME = re.compile(r"[^\s.?!。？！，]{0,30}(?:[ .][^\s.?!]{1,20}){0,2}")


def read_grid(
    source: Source, format: str, parts: Iterator[Rows], wanted: Sequence[str]
) -> Iterator[Batch]:
    """`wanted` holds the columns that the user or the model asks for."""
    asked = {folded(name) for name in wanted if not name.isdecimal()}
    lines, rows = _opening(source, parts, asked)
    if not rows:
        return
    sample = [[as_text(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]]
    at = _find_header(source, lines, sample, asked)
    header, skip = (None, 0) if at is None else (rows[at], at + 1)
    widths = Counter(map(len, sample[skip:]))
    width = len(header) if header else widths.most_common(1)[0][0]
    while width > 1 and not any(any(row[width - 1 : width]) for row in sample[at:]):
        if header is None and width == 2:
            break  # the first labels or texts may just be missing
        width -= 1  # trailing separators
    names = [f"column_{position}" for position in range(1, width + 1)]
    if header:
        header = header[:width]
        names = distinct(list(map(as_text, header)))
    for numbers, cells in chain([(lines[skip:], rows[skip:])], parts):
        numbers, cells = _even(source, numbers, cells, width, header)
        yield Batch(
            source.name, numbers, format=format, columns=names, rows=cells, named=bool(skip)
        )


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
            if source.options.header or source.options.text_column or _names_columns(top, asked):
                break
        elif rows and count >= _SAMPLE_BLOCKS:
            break
        if len(rows) >= SAMPLE_ROWS:
            break
    return lines, rows


def _even(
    source: Source, lines: Sequence[int], rows: list[list[Any]], width: int, header: Any
) -> Rows:
    # Files joined with `cat` repeat their header, perhaps after a byte-order mark.
    headers = [header, [f"\ufeff{header[0]}", *header[1:]]] if header and width > 1 else []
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
            cause = f"{len(row)} cells where the table has {width}"
            source.bad(line, f"{cause}. Put quote marks around a text with a separator", row)
        elif not is_blank(row) and row[:width] not in headers:
            numbers.append(line)
            even.append(row[:width] + [""] * (width - len(row)))
    return numbers, even


def _find_header(
    source: Source, lines: Sequence[int], sample: list[list[str]], asked: set[str]
) -> int | None:
    """The header's place among the rows. Anything above it is a title."""
    if source.options.header == "no":
        return None
    filled = [sum(map(bool, row)) for row in sample]
    usual = Counter(filled).most_common(1)[0][0]
    for at, row in enumerate(sample[:_TITLE_ROWS]):
        certain = sum(is_known(cell) or folded(cell) in asked for cell in row) > 1
        above = sample[:at]
        if at and not (max(filled[:at]) < filled[at] or (certain and not _recur(above, sample))):
            continue
        if _names_columns(row, asked) and (certain or not _recur([row], sample)):
            is_title = filled[at] == 1 < usual and any(
                _names_columns(below, asked) for below in sample[at + 1 : at + 5] if below != row
            )
            if not is_title:
                return at
    at = next((at for at, count in enumerate(filled[:_TITLE_ROWS]) if count >= min(usual, 2)), 0)
    verdict = bool(source.options.header) or _differs_from_data(sample[at], sample[at + 1 :])
    if verdict is None:
        cause = f"cannot tell whether {sample[at]} is a header. Say --header yes or --header no"
        raise source.error(lines[at], cause)
    return at if verdict else None


def _names_columns(row: list[str], asked: set[str]) -> bool:
    names = set(map(folded, row))
    if names & asked or names & ANY_LABEL_NAME or "text" in names:
        return True
    # "question" or "comment" could also be a label, beside its text.
    known = sum(map(is_known, row))
    return known > any(cell.count(" ") > 1 for cell in row) and all(map(_NAME.fullmatch, row))


def _recur(rows: list[list[str]], sample: list[list[str]]) -> bool:
    """Whether a cell of these rows is found again in its column, as a label is."""
    cells = {(at, cell) for row in rows for at, cell in enumerate(row) if cell}
    return any(cells.intersection(enumerate(other)) for other in sample if other not in rows)


def _are_numbers(cells: list[str]) -> bool:
    """Also true of serial codes, such as T-1001."""
    serial = len(set(cells)) == len(cells) > 3 and all(map(_SERIAL.fullmatch, cells))
    return serial or all(map(NUMBER.fullmatch, cells))


def _differs_from_data(row: list[str], body: list[list[str]]) -> bool | None:
    """Whether a row without a usual name is a header all the same; None if it could be either."""
    columns = [[r[at] for r in body if any(r[at : at + 1])] for at in range(len(row))]
    numeric = [bool(cells) and _are_numbers(cells) for cells in columns]
    numbered = [cell for cell in row if cell] == list(map(str, range(sum(map(bool, row)))))
    if numbered and sum(map(bool, row)) > 1 and not all(numeric):
        return True  # pandas numbers unnamed columns
    if not body or row in body or _recur([row], body) or any(map(NUMBER.fullmatch, row)):
        return False
    if not all(map(_NAME.fullmatch, row)):
        return False
    if any(cell and not _SERIAL.fullmatch(cell) for cell in compress(row, numeric)):
        return True
    has_classes = any(cells and len(set(cells)) <= len(cells) / 2 for cells in columns)
    much_shorter = any(
        len(cells) >= (2 if len(row) > 1 else 4)
        and sum(len(other) <= 1.5 * len(cell) for other in cells) <= len(cells) / 5
        for cell, cells in zip(row, columns, strict=True)
        if cell and " " not in cell and len(set(cells)) > 1
    )
    if has_classes and much_shorter:
        return True
    return None if has_classes or much_shorter else False
