"""Files in which no labels can be found, and the one message for them."""

import re

from textnn.errors import TextnnError
from textnn.files.reading.header import TITLE_ROWS, are_classes, are_numbers, is_name
from textnn.files.reading.names import is_known
from textnn.files.reading.plain import LABEL_TOKEN
from textnn.files.reading.separators import EXCEL_HINT, first_rows, is_spaced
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
    titles = [row for row in rows[:TITLE_ROWS] if len(row) > 1 and all(map(is_name, row))]
    if any(any(map(is_known, row)) for row in titles):
        return True
    if len(rows[0]) > 1 and not is_spaced(rows[0]) and any(map(is_name, rows[0])):
        return True  # a header, or a label
    split = [row for row in rows if len(row) > 1]
    if len(split) <= len(rows) / 2:
        return False
    if sum(map(is_spaced, split)) <= len(split) / 2:
        return True
    # Prose has a space after its commas too, but not labels at the start or end of each line.
    ends = ([row[at].strip() for row in split] for at in (0, -1))
    return len(split) >= 0.9 * len(rows) and any(map(_are_labels, ends))


def _are_labels(cells: list[str]) -> bool:
    cells = cells[1:]  # which may be a name
    if are_numbers(cells) or sum(" " not in cell for cell in cells) >= 0.9 * len(cells):
        return True
    return are_classes(cells) and sum(map(is_name, cells)) >= 0.9 * len(cells)
