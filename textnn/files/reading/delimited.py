"""CSV and TSV text to rows of cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from textnn.errors import TextnnError
from textnn.files.reading.csvs import parse_csv
from textnn.files.reading.decoding import Block, undamaged
from textnn.files.reading.separators import (
    EXCEL_HINT,
    SINGLE_QUOTES,
    first_rows,
    is_single_quoted,
)
from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, TOO_LONG, Source
from textnn.files.reading.tsv import TsvParser

Rows = tuple[Sequence[int], Sequence[list[Any]]]  # each row's first line, and its cells
# Takes a block and whether it is the last; gives its rows and the text of an unfinished one.
Parser = Callable[[int, str, bool], tuple[Sequence[int], Sequence[list[str]], str]]


def read_delimited(
    source: Source, blocks: Iterable[Block], head: str, separator: str
) -> Iterator[Rows]:
    parse = _parser(source, head, separator)
    held, start, retry_at = "", 1, 0
    for first, text in chain(blocks, [(0, "")]):
        last = not text
        if first == 1 and (hint := EXCEL_HINT.match(text)):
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


def _parser(source: Source, head: str, separator: str) -> Parser:
    quote = source.options.quote
    if separator == "\t" and quote == '"':
        return TsvParser(source).parse
    rows = first_rows(head, separator, quote)
    if quote != "'" and sum(map(is_single_quoted, rows)) > max(1, len(rows) / 2):
        raise TextnnError(f"{source.name}: {SINGLE_QUOTES}")  # cut alike, they would pass as even
    top = head.lstrip().partition("\n")[0]
    spaced = 0 < top.count(separator) == top.count(separator + " ")
    dialect = {"delimiter": separator, "quotechar": quote, "skipinitialspace": spaced}
    return partial(parse_csv, source, dialect)
