"""What separates the cells of a CSV or TSV file, judged by its first rows."""

import re
from collections import Counter
from itertools import islice

from textnn.files.reading.csvs import csv, physical_lines
from textnn.files.reading.header import SAMPLE_ROWS, TITLE_ROWS, is_name
from textnn.files.reading.names import is_known
from textnn.files.reading.options import ReadOptions

EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n')
SINGLE_QUOTES = 'The cells seem to be in single quotes. Read them with --quote "\'"'
_SEPARATORS = "\t;,|"


def first_rows(head: str, separator: str, quote: str) -> list[list[str]]:
    """Forgives any fault, which the real parse will name."""
    lines = filter(str.strip, physical_lines(head.replace("\r", "")))
    return list(islice(csv.reader(lines, delimiter=separator, quotechar=quote), SAMPLE_ROWS))


def find_separator(head: str, format: str | None, options: ReadOptions, labelled: bool) -> str:
    """The separator under which a header appears, or else the rows are most alike in width."""
    if hint := EXCEL_HINT.match(head):
        return hint[1]
    if options.input_format == "tsv":
        return "\t"
    tables = {separator: first_rows(head, separator, options.quote) for separator in _SEPARATORS}
    evenness = {separator: _evenness(rows) for separator, rows in tables.items()}
    best = max(evenness, key=evenness.__getitem__)
    for separator, rows in tables.items():
        if rows and _is_header(rows[0], format, is_most_even=evenness[separator] == evenness[best]):
            return separator
    # Without any tab, a file named .tsv has labels only if it is CSV after all.
    is_tsv = format == "tsv" and not (labelled and evenness[best] > 0.9 and "\t" not in head)
    if is_tsv or (format is None and evenness["\t"] > 0.5):
        return "\t"
    if evenness[best] <= 0.5:
        return ","
    needs_columns = labelled or any(str(name).isdecimal() for name in options.text_column)
    if best in ";|" and not needs_columns and _is_one_column(tables[best]):
        return ","
    return best


def is_single_quoted(row: list[str]) -> bool:
    """Whether every cell is in apostrophes, or a separator has cut one that is."""
    cells = list(filter(None, map(str.strip, row)))
    marks = [(cell.startswith("'"), cell.endswith("'")) for cell in cells]
    if (True, False) in marks:
        return (False, True) in marks[marks.index((True, False)) :]
    return len(marks) > 1 and set(marks) == {(True, True)}


def _evenness(rows: list[list[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0) / max(len(rows), 1)


def _is_header(row: list[str], format: str | None, is_most_even: bool) -> bool:
    """Usual names, with no sign that they are only words within a cell."""
    whole = "".join(row)
    if sum(map(is_known, row)) < 2 or "\t" in whole:
        return False
    has_other_separator = any(separator in whole for separator in _SEPARATORS)
    if _is_spaced(row):
        return format != "tsv" and all(map(is_name, row)) and not has_other_separator
    return is_most_even or not has_other_separator


def _is_spaced(row: list[str]) -> bool:
    """Whether each separator has a space after it, as punctuation has."""
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


def _is_one_column(rows: list[list[str]]) -> bool:
    """Whether the separator is only a part of the texts, as in `Headline | Source`."""
    split = [row for row in rows if len(row) > 1]
    if any(any(map(is_known, row)) and all(map(is_name, row)) for row in split[:TITLE_ROWS]):
        return False
    if len(rows[0]) == 1 and is_known(rows[0][0]):
        return True
    in_prose = [_is_spaced(row) and " " in row[0].strip() for row in split]
    starts = [row[0] for row in split]
    return sum(in_prose) > len(split) / 2 and len(set(starts)) > len(starts) / 2
