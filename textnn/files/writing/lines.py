"""Formats with a record a line: JSON Lines, a JSON array, plain text and fastText."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import orjson

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.files.writing.tables import Added, Sink


def _foreign(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else as_text(value)


_dumps = partial(orjson.dumps, default=_foreign, option=orjson.OPT_SERIALIZE_NUMPY)


@contextmanager
def open_sink(stream: BinaryIO, format: str) -> Iterator[Sink]:
    started = False

    def write(batch: Batch, added: Added) -> None:
        nonlocal started
        if format == "jsonl":
            stream.write(_objects(batch, added))
        elif format != "json":
            stream.write(b"\n".join([*_texts(batch), b""]))
        elif batch.lines:
            records = _objects(batch, added, b",\n")[: -len(b",\n")]
            stream.write((b",\n" if started else b"[\n") + records)
            started = True
        stream.flush()

    yield write
    if format == "json":
        stream.write(b"\n]\n" if started else b"[]\n")


def _texts(batch: Batch) -> list[bytes]:
    if batch.raw and batch.format in ("text", "fasttext"):
        return list(map(str.encode, batch.raw))
    return [" ".join(text.splitlines()).encode() for text in batch.texts]


def _objects(batch: Batch, added: Added, ending: bytes = b"\n") -> bytes:
    if not batch.objects:
        columns = {name: batch.column(name) for name in batch.columns}
        return _filled([b"{"] * len(batch.lines), b"", columns | added, ending)
    # The input's own JSON is kept, so that no number is rounded and no key is added or moved.
    if batch.verbatim:
        return _filled(batch.verbatim.split(b"}\n")[:-1], b",", added, ending)
    if not added:
        return b"".join([text.strip().encode() + ending for text in batch.raw])
    pairs = zip(batch.raw, batch.objects, strict=True)
    starts = [f"{text.strip()[:-1]},".encode() if some else b"{" for text, some in pairs]
    return _filled(starts, b"", added, ending)


def _filled(starts: list[bytes], comma: bytes, columns: Added, ending: bytes) -> bytes:
    """Finish each object with its value from each column."""
    step = 2 * len(columns) + 2
    pieces = [b"}" + ending] * (step * len(starts))
    pieces[::step] = starts
    for at, (name, values) in enumerate(columns.items() if starts else ()):
        pieces[2 * at + 1 :: step] = [(b"," if at else comma) + _dumps(name) + b":"] * len(starts)
        pieces[2 * at + 2 :: step] = _dumped(values)
    return b"".join(pieces)


def _dumped(column: list[Any]) -> list[bytes]:
    """Each value's JSON. One call does a whole column of scalars, which come out one a line."""
    try:
        listing = _dumps(column, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_INDENT_2)
    except orjson.JSONEncodeError:  # it takes integers of up to 64 bits
        return list(map(_dumps, _spelled_out(column)))
    if listing.count(b"\n") == len(column) + 1:
        return listing[len(b"[\n  ") : -len(b"\n]")].split(b",\n  ")
    return list(map(_dumps, column))


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelled_out(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled_out, value))
    return orjson.Fragment(str(value)) if type(value) is int else value
