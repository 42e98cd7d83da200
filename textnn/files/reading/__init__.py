"""The one reader: files of any supported format in, batches of records out."""

from textnn.files.reading.batch import Batch, LabelNames
from textnn.files.reading.options import ColumnOptions, LabelOptions, ReadOptions
from textnn.files.reading.reader import Reader
from textnn.files.reading.source import RECORD_LIMIT, total_bytes

__all__ = [
    "RECORD_LIMIT",
    "Batch",
    "ColumnOptions",
    "LabelNames",
    "LabelOptions",
    "ReadOptions",
    "Reader",
    "total_bytes",
]
