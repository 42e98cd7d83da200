"""Settle a file's format and hand it to that format's reader, which is imported only then."""

import re
from collections.abc import Iterator

from textnn.files.paths import DOCUMENTS, WORKBOOKS
from textnn.files.reading.batch import Batch
from textnn.files.reading.decoding import as_utf8, line_blocks, peeked
from textnn.files.reading.mailboxes import sniffed
from textnn.files.reading.names import is_known
from textnn.files.reading.plain import LABEL_TOKEN, read_plain
from textnn.files.reading.refusals import no_labels
from textnn.files.reading.source import Source
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')
# Markdown's, around a table that was pasted from a chat or a page.
_OPENING_FENCE = re.compile(r"\A(\s*)```+ ?\w*(?=[ \t\r]*\n)")
_FENCES = re.compile(_OPENING_FENCE.pattern.encode() + rb"|(?<=\n)```+\s*\Z")
_GLUED = re.compile(r"[,;|](?!\d|__label__|$)")


def read_source(source: Source, format: str | None, labelled: bool) -> Iterator[Batch]:
    """Plain text and documents come with their texts; a table only with its cells."""
    if format == "parquet":
        from textnn.files.reading.parquet import read_parquet

        return read_parquet(source)
    if format in WORKBOOKS:
        from textnn.files.reading.grid import read_grid
        from textnn.files.reading.workbooks import read_workbook

        return read_grid(source, format, read_workbook(source, format))
    format, chunks = sniffed(source, format)
    if format in DOCUMENTS:
        from textnn.files.reading.documents import batched, documents

        return batched(source.name, documents(source, format, chunks), source.may_wait)
    head, pieces = peeked(source, as_utf8(chunks, source.options.encoding), format)
    format = format or _evident_format(source, _OPENING_FENCE.sub("", head), labelled)
    if _OPENING_FENCE.match(head) and format != "text":
        head, pieces = peeked(source, iter([_FENCES.sub(rb"\1", b"".join(pieces))]), "csv")
    if labelled and format == "tsv" and _is_fasttext(head):
        format = "fasttext"
    blocks = line_blocks(source, pieces)
    if format in ("text", "fasttext"):
        if labelled and not source.options.input_format and _are_glued(LABEL_TOKEN.findall(head)):
            raise no_labels(source.name, head)
        return read_plain(source, blocks, labelled)
    if format in ("json", "jsonl"):
        from textnn.files.reading.jsons import are_lines, read_json, read_json_lines

        if are_lines(source, head):
            return read_json_lines(source, blocks)
        return read_json(source, pieces)
    from textnn.files.reading.grid import read_grid
    from textnn.files.reading.separators import read_delimited

    separator, rows = read_delimited(source, format, head, blocks, labelled)
    return read_grid(source, format or ("tsv" if separator == "\t" else "csv"), rows, separator)


def _evident_format(source: Source, head: str, labelled: bool) -> str | None:
    """Guess the format from the content, where the name does not tell. None means TSV or CSV."""
    lines = _first_lines(head)
    is_json = _JSON_START.match(head) and all(line[0] in '[]{}"`' for line in lines[:3])
    if labelled:
        marked = sum(bool(LABEL_TOKEN.search(line)) for line in lines)
        return "json" if is_json else "fasttext" if marked > len(lines) / 4 else None
    top = "".join(lines[:1])
    cells = [cell.strip("\"'").casefold() for cell in re.split(r"[\t,;|]", top)]
    if sum(map(is_known, cells)) > 1:  # else a space after a comma is a sign of prose
        cells = list(map(str.strip, cells))
    named = [name for name in cells if len(cells) > 1 and name in source.asked]
    if not (is_json or named):
        return "text"
    format = "jsonl" if is_json else "tsv" if "\t" in top else "csv"
    content = "JSON objects" if is_json else f"a table with a column {named[0]!r}"
    how = f"the ending .{format}" if source.wanted.is_corpus else Option("input_format", format)
    raise TextnnError(
        f"{source.name} holds {content}. Read the texts with {how}, "
        f"or each line as it is with {Option('input_format', 'text')}"
    )


def _first_lines(head: str) -> list[str]:
    return [line for line in map(str.strip, head.split("\n", 20)[:20]) if line]


def _is_fasttext(head: str) -> bool:
    """Whether a TSV's rows are `__label__` tokens and a text, with no header or other column."""
    lines = _first_lines(head)
    has_tokens = bool(lines and LABEL_TOKEN.search(lines[0]))
    return has_tokens and not any("\t" in LABEL_TOKEN.sub("", line).strip() for line in lines)


def _are_glued(labels: list[str]) -> bool:
    """As in `__label__billing,I was charged twice`, where the label runs into the text."""
    glued = list(filter(_GLUED.search, labels))
    return len(glued) > 0.9 * len(labels) and len(set(glued)) > 1
