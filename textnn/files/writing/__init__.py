"""The table writers."""

from textnn.files.writing.tables import TABLE_FORMATS, open_table, table_format, write_rows

__all__ = ["TABLE_FORMATS", "open_table", "table_format", "write_rows"]
