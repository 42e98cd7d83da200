"""An xlsx workbook of one sheet, in which every text is a text cell and never a formula."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from textnn.errors import TextnnError
from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.files.writing.tables import Added, Layout, Sink

_DATES = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
_LIMITS = "1,048,576 rows, 16,384 columns and 32,767 characters a cell"


@contextmanager
def open_sink(stream: BinaryIO, format: str) -> Iterator[Sink]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.xlsx")
        book = Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same table, the same bytes
        styles = {kind: book.add_format({"num_format": shown}) for kind, shown in _DATES.items()}
        sheet, layout, written = book.add_worksheet(), Layout(), 0

        def write(batch: Batch, added: Added) -> None:
            nonlocal written
            for row in zip(*layout.columns(batch, added), strict=True):
                if any(_put(sheet, written, at, value, styles) for at, value in enumerate(row)):
                    raise TextnnError(
                        f"row {written + 1:,} of the output does not fit in xlsx, which holds "
                        f"{_LIMITS}. Choose another --format"
                    )
                written += 1

        try:
            yield write
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError, which `atomic` explains
        finally:
            sheet.row_data_fh.close()
        with path.open("rb") as finished:
            copyfileobj(finished, stream)


def _put(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> int:
    """Write one cell. Like XlsxWriter, returns 0 if it fits."""
    if isinstance(value, bool):
        return sheet.write_boolean(row, column, value)
    if isinstance(value, int | float) and abs(value) < 1e15:  # longer ones would lose digits
        return sheet.write_number(row, column, value)
    if type(value) in styles and getattr(value, "tzinfo", None) is None:
        return sheet.write_datetime(row, column, value, styles[type(value)])
    text = as_text(value)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text) if text else 0
