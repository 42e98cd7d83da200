"""Files in which no labels can be found, and the one message for them."""

import re

from textnn.errors import TextnnError
from textnn.files.reading.header import TITLE_ROWS, are_classes, are_numbers, is_name
from textnn.files.reading.names import is_known
from textnn.files.reading.plain import LABEL_TOKEN
from textnn.files.reading.separators import EXCEL_HINT, first_rows
from textnn.files.reading.source import Source

_ARFF = re.compile(r"\s*(?:%.*\s+)*+@relation\s", re.IGNORECASE)
_GLUED = re.compile(r"[,;|](?!\d)")
_SHOWN = 100  # characters


def no_labels(source_name: str, line_number: int, line: str) -> TextnnError:
    """The error to raise, showing one of the file's lines."""
    line = line.strip()
    shown = repr(line[:_SHOWN]) + ("..." if len(line) > _SHOWN else "")
    return TextnnError(
        f"{source_name}: no labels were found. Line {line_number} is {shown}. Labels are read from:"
        "\n  a table with a label column and a text column: TSV, CSV, JSON, Parquet or xlsx"
        "\n  fastText lines, such as '__label__billing I was charged twice'. In a .csv file "
        "they need --input-format fasttext"
        "\n  a folder with a subfolder per label. For files with a text on each line, such as "
        "data/billing/all.txt, give the folder data with --input-format text"
    )


def check_table(source: Source, head: str, separator: str) -> None:
    """Stop on lines that only happen to hold a separator here and there."""
    if _ARFF.match(head):
        raise _at_first_line(source, head)
    rows = first_rows(head, separator, source.options.quote)
    if not (source.options.header == "yes" or EXCEL_HINT.match(head) or _is_table(rows)):
        raise _at_first_line(source, head)


def check_fasttext(source: Source, head: str) -> None:
    """Stop on `__label__billing,I was charged twice`, where the label runs into the text."""
    labels = LABEL_TOKEN.findall(head)
    glued = list(filter(_GLUED.search, labels))
    if len(glued) > 0.9 * len(labels) and len(set(glued)) > 1:
        raise _at_first_line(source, head)


def _at_first_line(source: Source, head: str) -> TextnnError:
    start = len(head) - len(head.lstrip())
    return no_labels(source.name, head.count("\n", 0, start) + 1, head[start:].partition("\n")[0])


def _is_table(rows: list[list[str]]) -> bool:
    if len(rows) < 2:
        return True  # too little to tell by, as one huge row may be cut short
    if any(map(_is_header, rows[:TITLE_ROWS])):
        return True
    split = [row for row in rows if len(row) > 1]
    if len(split) <= len(rows) / 2:  # most rows may end before their label
        return len(rows[0]) > 1 and not _is_punctuated(rows[0]) and all(map(is_name, rows[0]))
    if sum(map(_is_punctuated, split)) <= len(split) / 2:
        return True
    # A table may have spaces after its commas too, but then one column is of labels throughout.
    columns = ([row[at].strip() for row in split] for at in range(-1, min(map(len, split))))
    return len(split) >= 0.9 * len(rows) and any(map(_are_labels, columns))


def _is_header(row: list[str]) -> bool:
    known = sum(map(is_known, row))
    return known > 1 or (known == 1 < len(row) and not _is_punctuated(row))


def _is_punctuated(row: list[str]) -> bool:
    """Whether the first separator ends the line or has a space after it, as in prose."""
    return row[1][:1] in ("", " ")


def _are_labels(cells: list[str]) -> bool:
    if not (cells := list(filter(None, cells[1:]))):  # the first may be a name
        return False
    if are_numbers(cells) or sum(" " not in cell for cell in cells) >= 0.9 * len(cells):
        return True
    return are_classes(cells) and sum(map(is_name, cells)) >= 0.9 * len(cells)
