"""CSV and TSV text to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from textnn.files.reading.cells import GUARDED, unguard
from textnn.files.reading.decoding import Block, undamaged
from textnn.files.reading.names import is_known
from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, TOO_LONG, Source
from textnn.files.reading.tsv import TsvParser

Rows = tuple[Sequence[int], list[list[Any]]]  # each row's first line, and its cells
# Takes a block and whether it is the last; gives its rows and the text of an unfinished one.
Parser = Callable[[int, str, bool], tuple[Sequence[int], list[list[str]], str]]

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\r?\n')


def find_separator(head: str, format: str | None) -> str:
    """The separator under which a header appears, or else the rows are most alike in width."""
    if hint := _EXCEL_HINT.match(head):
        return hint[1]
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_LIMIT))
    lines = [line + "\n" for line in head.replace("\r", "").split("\n")[:200] if line.strip()]
    evenness = {}
    for separator in "\t;,|":
        rows = list(csv.reader(lines, delimiter=separator))
        if any(sum(map(is_known, row)) > 1 for row in rows[:1]):
            return separator
        widths = Counter(len(row) for row in rows if len(row) > 1)
        evenness[separator] = max(widths.values(), default=0) / max(len(rows), 1)
    if format == "tsv" or (format is None and evenness["\t"] > 0.5):
        return "\t"
    best = max(evenness, key=evenness.__getitem__)
    return best if evenness[best] > 0.5 else ","


def read_delimited(
    source: Source, blocks: Iterable[Block], head: str, separator: str
) -> Iterator[Rows]:
    parse: Parser = TsvParser(head).parse
    if separator != "\t":
        top = head.lstrip().partition("\n")[0]
        spaced = 0 < top.count(separator) == top.count(separator + " ")
        parse = partial(_parse_csv, source, {"delimiter": separator, "skipinitialspace": spaced})
    held, start, retry_at = "", 1, 0
    for first, text in chain(blocks, [(0, "")]):
        last = not text
        if first == 1 and (hint := _EXCEL_HINT.match(text)):
            first, text = 2, text[hint.end() :]
        if held:
            first, text = start, held + text
        if not last and BATCH_SIZE < len(text) < retry_at:  # keeps a huge cell's cost linear
            held = text
            continue
        lines, rows, held = parse(first, text, last)
        if held:
            start = first + text.count("\n") - held.count("\n")
        if len(held) > RECORD_LIMIT:
            raise source.error(start, f"{TOO_LONG}. Is a closing quote mark missing?")
        retry_at = min(2 * len(held), RECORD_LIMIT)
        yield undamaged(source, lines, rows)


def _parse_csv(
    source: Source, dialect: dict[str, Any], first: int, text: str, last: bool
) -> tuple[Sequence[int], list[list[str]], str]:
    physical = text.split("\n")[:-1]
    lines: Sequence[int] = range(first, first + len(physical))
    try:
        rows, held = list(csv.reader(physical, strict=True, **dialect)), ""
    except csv.Error:
        rows = []
    if len(rows) != len(physical) or not rows:
        lines, rows, held = _parse_by_row(source, dialect, first, physical, last)
    if GUARDED.search(text):
        rows = [list(map(unguard, row)) for row in rows]
    return lines, rows, held


def _parse_by_row(
    source: Source, dialect: dict[str, Any], first: int, physical: list[str], last: bool
) -> tuple[list[int], list[list[str]], str]:
    """The slower way, for a block with line breaks inside cells or a bad row."""
    physical = [line + "\n" for line in physical]
    lines, rows, done = [], [], 0
    while done < len(physical):
        base = done
        reader = csv.reader(islice(physical, base, None), strict=True, **dialect)
        try:
            for row in reader:
                lines.append(first + done)
                rows.append(row)
                done = base + reader.line_num
        except csv.Error as error:
            if "end of data" in str(error) and not last:
                break
            cause = f"not valid CSV ({error}). Quote the whole cell, and double its quote marks"
            source.bad(first + done, cause, physical[done].rstrip("\r\n"))
            done += 1
    return lines, rows, "".join(physical[done:])
