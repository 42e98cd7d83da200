"""One sheet of an xlsx, xls or ods workbook."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from textnn.files.opening import explained
from textnn.files.reading.delimited import Rows
from textnn.files.reading.names import TEXT_NAMES, folded
from textnn.files.reading.source import BATCH_SIZE, Source
from textnn.support.mentions import Option


def read_workbook(source: Source, format: str) -> Iterator[Rows]:
    hint = f". If it holds text under that ending, name its {Option('input_format')}"
    with explained(f"{source.name} as {format}", if_damaged=hint), source.seekable() as stream:
        merged = format != "ods"  # the library cannot tell which of its cells are
        sheet = _sheet(source, CalamineWorkbook.from_filelike(stream), merged)
        grid = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else ():
            for row in grid[top + 1 : bottom + 1]:  # a label merged down stands for each row
                row[left : left + 1] = grid[top][left : left + 1]
    rows, size = [], 0
    for number, row in enumerate(grid, 1):
        rows.append([int(c) if isinstance(c, float) and _is_whole(c) else c for c in row])
        size += sum(len(cell) for cell in row if isinstance(cell, str))
        if size >= BATCH_SIZE or number == len(grid):
            yield range(number - len(rows) + 1, number + 1), rows
            rows, size = [], 0


def _is_whole(number: float) -> bool:
    """A workbook stores 3 as 3.0. But 1e23 as an integer would gain digits that nobody wrote."""
    return number.is_integer() and abs(number) < 2**63


def _sheet(source: Source, book: Any, merged: bool) -> Any:
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=merged)
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = {name: load(name) for name in (shown or names) if source.options.sheet is None}
    filled = [name for name, sheet in sheets.items() if sheet.height] or list(sheets)[:1]
    likely = [name for name in filled if _names_text(sheets[name])] or filled
    name = source.sheet(names, likely, "sheet")
    return sheets[name] if name in sheets else load(name)


def _names_text(sheet: Any) -> bool:
    """Whether the sheet has a column called text, which sets it apart from notes and totals."""
    return any(folded(str(c)) in TEXT_NAMES[0] for row in sheet.to_python(nrows=5) for c in row)
