"""Settle a file's format and hand it to that format's reader, which is imported only then."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import chain

from textnn.errors import TextnnError
from textnn.files.paths import format_of
from textnn.files.reading.batch import Batch
from textnn.files.reading.decoding import Block, decoded, is_utf8_with_line_feeds, whole_lines
from textnn.files.reading.fences import OPENING_FENCE, unfenced
from textnn.files.reading.names import is_known
from textnn.files.reading.plain import LABEL_TOKEN, read_plain
from textnn.files.reading.source import BATCH_SIZE, Source

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
_HEAD_SIZE = 64 * 1024  # characters


def read_source(
    source: Source, format: str | None, labelled: bool, wanted: Sequence[str]
) -> Iterator[Batch]:
    """Plain text comes with its texts; a table only with its columns and rows."""
    if format == "zip":
        inside = format_of(source.stream.name)
        format = None if inside == "zip" else inside
    if format == "parquet":
        from textnn.files.reading.parquet import read_parquet

        return read_parquet(source)
    if format == "xlsx":
        from textnn.files.reading.grid import read_grid
        from textnn.files.reading.xlsx import read_xlsx

        return read_grid(source, format, read_xlsx(source), wanted)
    start = next(chunks := source.chunks(), b"")
    pieces = decoded(source, chain([start], chunks))
    head, pieces = _peek(source, pieces, plain=format in (None, "text", "fasttext"))
    fence = OPENING_FENCE.match(head)
    format = format or _evident_format(
        source, head[fence.end() if fence else 0 :], labelled, wanted
    )
    if fence and format != "text":
        head, pieces = _peek(source, unfenced(whole_lines(source, pieces)), plain=False)
    if labelled and format == "tsv" and _is_fasttext_in_two_columns(head):
        format = "fasttext"
    blocks = whole_lines(source, pieces)
    if format in ("text", "fasttext"):
        if labelled and not source.options.input_format:
            from textnn.files.reading.unlabelled import check_fasttext

            check_fasttext(source, head)
        is_unread = source.delivered == len(start) and not (fence and format != "text")
        if not labelled and is_unread and is_utf8_with_line_feeds(source, start):
            from textnn.files.reading.utf8 import read_utf8

            return read_utf8(source, chain([start.removeprefix(BOM_UTF8)], chunks))
        return read_plain(source, blocks, labelled)
    if format in ("json", "jsonl"):
        from textnn.files.reading.jsons import read_json_array, read_json_lines

        if head.lstrip().startswith("["):
            return read_json_array(source, pieces)
        return read_json_lines(source, blocks)
    from textnn.files.reading.delimited import read_delimited
    from textnn.files.reading.grid import read_grid
    from textnn.files.reading.separators import find_separator
    from textnn.files.reading.unlabelled import check_table

    separator = find_separator(head, format, source.options, labelled)
    if labelled:
        check_table(source, head, separator)
    rows = read_delimited(source, blocks, head, separator)
    format = format or ("tsv" if separator == "\t" else "csv")
    return read_grid(source, format, rows, wanted, separator)


def _evident_format(source: Source, head: str, labelled: bool, wanted: Sequence[str]) -> str | None:
    """For a file whose name says nothing. None stands for TSV or CSV."""
    lines = _first_lines(head)
    is_json = _JSON_START.match(head) and all(line[0] in '[]{}"`' for line in lines[:3])
    if labelled:
        if is_json:
            return "json"
        marked = sum(bool(LABEL_TOKEN.search(line)) for line in lines)
        return "fasttext" if marked > len(lines) / 4 else None
    if is_json:
        raise _not_plain(source, "JSON objects", "jsonl")
    top = head.lstrip("\r\n").partition("\n")[0].rstrip("\r")
    cells = [cell.strip("\"'").casefold() for cell in re.split(r"[\t,;|]", top)]
    if sum(map(is_known, cells)) > 1:  # else a space after a comma is a sign of prose
        cells = list(map(str.strip, cells))
    for name in wanted:
        if len(cells) > 1 and name.casefold() in cells and not name.isdecimal():
            format = "tsv" if "\t" in top else "csv"
            raise _not_plain(source, f"a table with a column {name!r}", format)
    return "text"


def _not_plain(source: Source, content: str, format: str) -> TextnnError:
    return TextnnError(
        f"{source.name} holds {content}. Read the texts with --input-format {format}, "
        "or each line as it is with --input-format text"
    )


def _first_lines(head: str) -> list[str]:
    return [line for line in map(str.strip, head.split("\n", 20)[:20]) if line]


def _is_fasttext_in_two_columns(head: str) -> bool:
    """Whether the rows are `__label__` tokens and a text, with no header and no other column."""
    lines = _first_lines(head)
    if not lines or not LABEL_TOKEN.search(lines[0]):
        return False
    return not any("\t" in LABEL_TOKEN.sub("", line).strip() for line in lines)


def _peek(source: Source, pieces: Iterator[Block], plain: bool) -> tuple[str, Iterator[Block]]:
    """The file's start. Of a live pipe, that may be no more than one whole line."""
    seen, head = [], ""
    for piece in pieces:
        seen.append(piece)
        head += piece[1]
        has_line = "\n" in (head if plain and source.live else head.lstrip())
        if (has_line and (source.live or len(head) >= _HEAD_SIZE)) or len(head) > BATCH_SIZE:
            break
    return head, chain(seen, pieces)
