"""Output files that appear whole or not at all, and the table writers."""

from textnn.writing.files import atomic, check_output
from textnn.writing.tables import TABLE_FORMATS, TableWriter, open_table, table_format, write_rows

__all__ = [
    "TABLE_FORMATS",
    "TableWriter",
    "atomic",
    "check_output",
    "open_table",
    "table_format",
    "write_rows",
]
