"""Settle a file's format and hand it to that format's reader, which is imported only then."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from textnn.errors import TextnnError
from textnn.files.reading.batch import Batch
from textnn.files.reading.decoding import Block, decoded, whole_lines
from textnn.files.reading.plain import LABEL_TOKEN, read_plain
from textnn.files.reading.source import BATCH_SIZE, Source

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')


def read_source(
    source: Source, format: str | None, labelled: bool, wanted: Sequence[str]
) -> Iterator[Batch]:
    """Plain text comes with its texts; a table only with its columns and rows."""
    if format in ("parquet", "xlsx"):
        from textnn.files.reading.binary import read_parquet, read_xlsx
        from textnn.files.reading.grid import read_grid

        if format == "parquet":
            return read_parquet(source)
        return read_grid(source, format, read_xlsx(source), wanted)
    head, pieces = _peek(source, decoded(source), plain=format in (None, "text", "fasttext"))
    blocks = whole_lines(source, pieces)
    format = format or _evident_format(source, head, labelled)
    if format in ("text", "fasttext"):
        return read_plain(source, blocks, labelled)
    if format in ("json", "jsonl"):
        from textnn.files.reading.jsons import read_json_array, read_json_lines

        if head.lstrip().startswith("["):
            return read_json_array(source, pieces)
        return read_json_lines(source, blocks)
    from textnn.files.reading.delimited import find_separator, read_delimited
    from textnn.files.reading.grid import read_grid

    separator = find_separator(head, format)
    rows = read_delimited(source, blocks, head, separator)
    return read_grid(source, format or ("tsv" if separator == "\t" else "csv"), rows, wanted)


def _evident_format(source: Source, head: str, labelled: bool) -> str | None:
    """For a file whose name says nothing. None stands for TSV or CSV."""
    lines = [line for line in map(str.strip, head.split("\n", 20)[:20]) if line]
    is_json = _JSON_START.match(head) and all(line[0] in '[]{}"' for line in lines[:3])
    if is_json and not labelled:
        raise TextnnError(
            f"{source.name} holds JSON objects. Read their text with --input-format jsonl, "
            "or each line as it is with --input-format text"
        )
    if is_json:
        return "json"
    if not labelled:
        return "text"
    marked = sum(bool(LABEL_TOKEN.search(line)) for line in lines)
    return "fasttext" if marked > len(lines) / 4 else None


def _peek(source: Source, pieces: Iterator[Block], plain: bool) -> tuple[str, Iterator[Block]]:
    """The file's start, with at least one whole line if that is of ordinary length."""
    seen, head = [], ""
    for piece in pieces:
        seen.append(piece)
        head += piece[1]
        if "\n" in (head if plain and source.live else head.lstrip()) or len(head) > BATCH_SIZE:
            break
    return head, chain(seen, pieces)
