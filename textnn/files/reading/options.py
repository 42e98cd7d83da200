"""The options that say how input is read."""

from dataclasses import dataclass
from functools import partial

from textnn.declare import Declared, option

INPUT_FORMATS = ("text", "tsv", "csv", "jsonl", "json", "parquet", "xlsx", "fasttext")

setting = partial(option, kind=str, group="Input")


@dataclass(frozen=True)
class ReadOptions(Declared):
    """For every command that reads texts."""

    input_format: str | None = setting(
        None, help="The input's format, where its ending does not say.", choices=INPUT_FORMATS
    )
    encoding: str = setting(
        "utf-8", help="The encoding of files without a byte-order mark.", metavar="NAME"
    )
    header: str | None = setting(
        None, help="Whether a table starts with column names.", choices=("yes", "no")
    )
    quote: str = setting('"', help="The quote mark of a CSV file.", choices=('"', "'"))
    sheet: str | None = setting(
        None, help="The sheet of an xlsx file: a name, or a position from 1.", metavar="SHEET"
    )
    text_column: tuple[str, ...] = setting(
        (),
        help="The column with the text: a name, or a position from 1. Repeat to join several.",
        metavar="COLUMN",
        repeated=True,
    )
    rejects: str | None = setting(
        None, help="Set bad records aside in this file and carry on.", metavar="FILE"
    )


@dataclass(frozen=True)
class LabelOptions(Declared):
    """For the commands that also read labels."""

    label_column: str | None = setting(
        None,
        help="The column with the label: a name, or a position from 1.",
        metavar="COLUMN",
        once=True,
    )
    label_separator: str | None = setting(
        None, help="What separates several labels in one cell, such as '|'.", metavar="TEXT"
    )
    empty_label: str | None = setting(
        None,
        help="Skip rows with an empty label, or learn that none applies.  [default: skip]",
        choices=("skip", "none-applies"),
    )
    weight_column: str | None = setting(
        None, help="The column with each row's weight.", metavar="COLUMN"
    )
