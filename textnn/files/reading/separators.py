"""What separates the cells of a CSV or TSV file, judged by its first rows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from textnn.files.reading.cells import are_classes, are_codes
from textnn.files.reading.decoding import Block
from textnn.files.reading.delimited import SINGLE_QUOTES, Rows, csv, is_single_quoted, read_csv
from textnn.files.reading.header import TITLE_ROWS
from textnn.files.reading.names import is_known, is_name
from textnn.files.reading.refusals import no_labels
from textnn.files.reading.source import HEAD_ROWS, Source
from textnn.files.reading.tsv import TsvReader
from textnn.support.errors import TextnnError

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?(?=\n)')
_SEPARATORS = "\t;,|"
_FEW_ROWS = 8


def read_delimited(
    source: Source, format: str | None, head: str, blocks: Iterator[Block], labelled: bool
) -> tuple[str, Iterator[Rows]]:
    """The separator and the rows. `head` is the start of `blocks`."""
    quote = source.options.quote or '"'
    dialect = {"quoting": csv.QUOTE_NONE} if quote == "none" else {"quotechar": quote}
    lines = [f"{line}\n" for line in head.replace("\r", "").split("\n") if line.strip()]
    tables = {  # a lenient parse; the real one reports any fault
        mark: list(islice(csv.reader(lines, delimiter=mark, **dialect), HEAD_ROWS))
        for mark in _SEPARATORS
    }
    if hint := _EXCEL_HINT.match(head):
        separator, first = hint[1], next(blocks)
        size = len(hint[0].encode())
        rest = replace(first, data=first.data[size:], breaks=first.breaks - size)
        blocks = chain([rest], blocks)
    else:
        separator = _separator(source, format, tables, labelled)
        if labelled and source.options.header != "yes" and not _is_table(tables[separator]):
            raise no_labels(source.name, head)
    rows = tables.get(separator, [])
    if separator == "\t" and quote != "'":
        widths = (len(row) for row in rows if len(row) > 1)
        return separator, iter(TsvReader(source, blocks, next(widths, 1)))
    if quote == '"' and sum(map(is_single_quoted, rows)) > max(1, len(rows) / 2):
        # Every row may split alike, so no later check would notice.
        raise TextnnError(f"{source.name}: {SINGLE_QUOTES}")
    dialect |= {"delimiter": separator, "skipinitialspace": bool(rows) and _is_spaced(rows[0])}
    return separator, read_csv(source, blocks, dialect)


def _separator(
    source: Source, format: str | None, tables: dict[str, list[list[str]]], labelled: bool
) -> str:
    """Choose a tab if the format says so; else the separator that gives a header or even rows."""
    evenness = {mark: _evenness(rows) for mark, rows in tables.items()}
    best = max(evenness, key=evenness.__getitem__)
    if source.options.input_format == "tsv":
        return "\t"
    # A header outranks the number of rows, or a longer file joined on would decide.
    for mark in (mark for mark, rows in tables.items() if _starts_with_header(rows)):
        return mark
    if evenness["\t"] > 0.5 and format != "csv":
        return "\t"
    for mark, rows in tables.items():
        if any(_are_names(row) and sum(map(is_known, row)) > 1 for row in rows[:TITLE_ROWS]):
            return mark
    if format == "tsv" and (evenness["\t"] or not _is_csv_after_all(tables[best], labelled)):
        return "\t"
    needs_columns = labelled or any(map(str.isdecimal, source.options.text_column))
    is_punctuation = best in ";|" and not needs_columns and _is_one_column(tables[best])
    return "," if (evenness[best] <= 0.5 and format != "tsv") or is_punctuation else best


def _evenness(rows: list[list[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0) / max(len(rows), 1)


def _is_csv_after_all(rows: list[list[str]], labelled: bool) -> bool:
    """Whether a file named .tsv, which has no tab, is split by this separator and is not prose."""
    firsts = [row[0] for row in rows if len(row) > 1]
    if len(firsts) <= 0.9 * len(rows) or (len(rows[0]) == 1 and is_known(rows[0][0])):
        return False
    has_keys = len(firsts) > 2 and (are_classes(firsts) or are_codes(firsts[1:]))
    is_prose = not labelled and sum(map(_is_spaced, rows)) > len(rows) / 2
    return has_keys or any(map(is_known, rows[0])) or (_evenness(rows) > 0.9 and not is_prose)


def _starts_with_header(rows: list[list[str]]) -> bool:
    is_even = len(rows) > _FEW_ROWS and {len(row) for row in rows[:_FEW_ROWS]} == {len(rows[0])}
    return is_even and len(rows[0]) > 1 and _are_names(rows[0]) and not _is_spaced(rows[0])


def _are_names(row: list[str]) -> bool:
    return all(map(is_name, row)) and set(_SEPARATORS).isdisjoint("".join(row))


def _is_spaced(row: list[str]) -> bool:
    """Whether each separator has a space after it, as punctuation has."""
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


def _is_one_column(rows: list[list[str]]) -> bool:
    """Whether the separator is only a part of the texts, as in `Headline | Source`."""
    if len(rows[0]) == 1 and is_known(rows[0][0]):
        return True
    in_prose = sum(_is_spaced(row) and " " in row[0].strip() for row in rows) > len(rows) / 2
    return in_prose and not any(map(is_known, rows[0])) and not are_classes([r[0] for r in rows])


def _is_table(rows: list[list[str]]) -> bool:
    """Whether the rows are a table, and not prose that holds a separator here and there."""
    split = [row for row in rows if len(row) > 1]
    if len(rows) < 2 or any(any(map(is_known, row)) for row in [rows[0], *split[:TITLE_ROWS]]):
        return True
    if len(split) <= len(rows) / 2:  # under a header, most rows may end before their label
        return len(rows[0]) > 1 and not _is_spaced(rows[0]) and all(map(is_name, rows[0]))
    if sum(map(_is_spaced, split)) <= len(split) / 2:
        return not rows[0][0].lower().startswith(("@relation", "%"))  # ARFF
    # A table may have spaces after its commas too, but then its first or last cells are labels.
    return any(sum(is_name(row[at]) for row in split) >= 0.9 * len(rows) for at in (0, -1))
