"""Records that are whole documents: a mail, a page, or a file in a label's folder."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from textnn.files.reading import decoding
from textnn.files.reading.batch import Batch
from textnn.files.reading.charsets import python_codec
from textnn.files.reading.mail_records import mail_records
from textnn.files.reading.pages import declared_charset, visible_text
from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, TOO_LONG, Source

Document = tuple[int, dict[str, str]]  # its line or number, and its columns

_ROW_SIZE = 100  # what a record costs beyond its text


def documents(source: Source, format: str | None, chunks: Iterator[bytes]) -> Iterator[Document]:
    named = {"file": source.name} if source.wanted.names_files else {}
    if format in ("mail", "mbox"):
        found = mail_records(source, decoding.with_line_feeds(chunks), is_mbox=format == "mbox")
        yield from ((line, named | record) for line, record in found)
        return
    start, text = next(chunks, b""), ""
    declared = python_codec(declared_charset(start)) if format == "html" else None
    pieces = decoding.as_utf8(chain([start], chunks), declared or source.options.encoding)
    for block in decoding.line_blocks(source, decoding.peeked(source, pieces)[1]):
        text += block.text
        if len(text) > RECORD_LIMIT + 1:
            raise source.error(1, f"{TOO_LONG}. Split it into several files")
    for sound in decoding.undamaged(source, [1], [text.replace("\r\n", "\n").strip("\n")])[1]:
        yield 1, named | {"text": visible_text(sound) if format == "html" else sound}


def batched(
    name: str, found: Iterable[Document], is_due: Callable[[], bool] = bool
) -> Iterator[Batch]:
    """`is_due` says that a batch should end before it is full."""
    held: list[Document] = []
    size = 0
    for document in found:
        held.append(document)
        if (size := size + len(document[1]["text"]) + _ROW_SIZE) >= BATCH_SIZE or is_due():
            yield _batch(name, held)
            held, size = [], 0
    if held:
        yield _batch(name, held)


def _batch(name: str, held: list[Document]) -> Batch:
    lines, records = zip(*held, strict=True)
    keys = dict.fromkeys(chain.from_iterable(records))
    cells = {key: [one.get(key, "") for one in records] for key in keys}
    format = "mail" if "subject" in cells else "documents"
    return Batch(name, lines, cells["text"], format=format, cells=cells)
