"""An xlsx workbook of one sheet, in which every text is a text cell and never a formula."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from shutil import copyfileobj
from typing import Any, BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_range_abs

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.files.scratch import scratch_folder, scratch_space
from textnn.files.writing.tables import Added, Choices, FixedColumns, Sink
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_DATES = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
_LIMITS = "1,048,576 rows, 16,384 columns and 32,767 characters a cell"


@contextmanager
def open_sink(stream: BinaryIO, format: str, choices: Choices | None) -> Iterator[Sink]:
    with scratch_folder() as folder:
        path = folder / "table.xlsx"
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same table, the same bytes
        styles = {kind: book.add_format({"num_format": shown}) for kind, shown in _DATES.items()}
        sheet, fixed, written = book.add_worksheet(), FixedColumns(), 0

        @scratch_space()
        def write(batch: Batch, added: Added) -> None:
            nonlocal written
            for row in zip(*fixed.columns(batch, added), strict=True):
                if any(_put(sheet, written, at, value, styles) for at, value in enumerate(row)):
                    raise TextnnError(
                        f"row {written + 1:,} of the output does not fit in xlsx, which holds "
                        f"{_LIMITS}. Choose another {Option('format')}"
                    )
                written += 1

        try:
            yield write
            with scratch_space():
                if choices and fixed.names:
                    lists = {fixed.names.index(name): values for name, values in choices.items()}
                    _add_drop_downs(book, sheet, written, lists)
                _close(book)
        finally:
            for part in book.worksheets():
                with suppress(OSError):  # any write error has been raised already
                    part.row_data_fh.close()
        with path.open("rb") as finished:
            copyfileobj(finished, stream)


def _close(book: Any) -> None:
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError


def _add_drop_downs(book: Any, sheet: Any, rows: int, lists: dict[int, Sequence[str]]) -> None:
    """Add drop-downs from a hidden sheet, since inline lists allow 255 characters and no commas."""
    hidden = book.add_worksheet("choices")
    hidden.hide()
    as_typed = book.add_format({"num_format": "@"})  # or choosing 007 would enter 7
    top = 0
    for column, values in lists.items():
        if not values or rows < 2:
            continue
        for row, value in enumerate(values, top):
            _put(hidden, row, 0, value, {})
        source = f"=choices!{xl_range_abs(top, 0, top + len(values) - 1, 0)}"
        rule = {"validate": "list", "source": source, "show_error": False}  # new values are fine
        sheet.data_validation(1, column, rows - 1, column, rule)
        sheet.set_column(column, column, 20, as_typed)
        top += len(values)


def _fits_number_cell(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 1e15  # longer ones would lose digits
    return isinstance(value, float) and abs(value) < 1e308


def _fits_date_cell(value: date | time) -> bool:
    """A workbook has no time zones, and its calendar is right only from March 1900."""
    is_early = isinstance(value, date) and (value.year, value.month) < (1900, 3)
    return not is_early and getattr(value, "tzinfo", None) is None


def _put(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> int:
    """Write one cell. Like XlsxWriter, returns 0 if it fits."""
    if isinstance(value, bool):
        return sheet.write_boolean(row, column, value)
    if _fits_number_cell(value):
        return sheet.write_number(row, column, value)
    if type(value) in styles and _fits_date_cell(value):
        return sheet.write_datetime(row, column, value, styles[type(value)])
    text = as_text(value)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text) if text else 0
