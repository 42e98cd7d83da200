"""The one message for a file in which no labels can be found."""

from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_SHOWN = 100  # characters


def no_labels(name: str, start: str, first: int = 1) -> TextnnError:
    """The error to raise, showing the first filled line of `start`, which is at line `first`."""
    number = first + start.count("\n", 0, len(start) - len(start.lstrip()))
    line = start.lstrip().partition("\n")[0].strip()
    shown = repr(line[:_SHOWN]) + ("..." if len(line) > _SHOWN else "")
    return TextnnError(
        f"{name}: no labels were found. Line {number} is {shown}. Labels are read from:"
        "\n  a table with a label column and a text column: TSV, CSV, JSON, Parquet or a workbook"
        "\n  fastText lines, such as '__label__billing I was charged twice'. In a .csv file "
        f"they need {Option('input_format', 'fasttext')}"
        "\n  a folder with a subfolder per label, or a mailbox per label, as in billing.mbox. "
        "For files with a text on each line, such as data/billing/all.txt, give the folder data "
        f"with {Option('input_format', 'text')}"
    )
