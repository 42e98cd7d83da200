"""The one message for a file in which no labels can be found."""

from textnn.errors import TextnnError

_SHOWN = 100  # characters


def no_labels(source_name: str, line_number: int, line: str) -> TextnnError:
    """The error to raise, showing one of the file's lines."""
    line = line.strip()
    shown = repr(line[:_SHOWN]) + ("..." if len(line) > _SHOWN else "")
    return TextnnError(
        f"{source_name}: no labels were found. Line {line_number} is {shown}. Labels are read from:"
        "\n  a table with a label column and a text column: TSV, CSV, JSON, Parquet or xlsx"
        "\n  fastText lines, such as '__label__billing I was charged twice'"
        "\n  a folder with a subfolder per label. For files with a text on each line, such as "
        "data/billing/all.txt, give the folder data with --input-format text"
    )
