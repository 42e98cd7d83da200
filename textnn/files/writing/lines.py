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
        records = _objects(batch, added) if format in ("json", "jsonl") else _texts(batch)
        if format != "json":
            stream.write(b"\n".join([*records, b""]))
        elif records:
            stream.write((b",\n" if started else b"[\n") + b",\n".join(records))
            started = True
        stream.flush()

    yield write
    if format == "json":
        stream.write(b"\n]\n" if started else b"[]\n")


def _texts(batch: Batch) -> list[bytes]:
    if batch.raw and batch.format in ("text", "fasttext"):
        return list(map(str.encode, batch.raw))
    return [" ".join(text.splitlines()).encode() for text in batch.texts]


def _objects(batch: Batch, added: Added) -> list[bytes]:
    if not batch.objects:
        return _filled(
            [b"{"] * len(batch.lines), {n: batch.column(n) for n in batch.columns} | added
        )
    # The input's own JSON is kept, so that no number is rounded and no key is added or moved.
    if not added:
        return [text.strip().encode() for text in batch.raw]
    pairs = zip(batch.raw, batch.objects, strict=True)
    return _filled(
        [f"{text.strip()[:-1]},".encode() if some else b"{" for text, some in pairs], added
    )


def _filled(starts: list[bytes], columns: dict[str, list[Any]]) -> list[bytes]:
    """Finish each object with its value from each column."""
    members = (_dumps(name).replace(b"%", b"%%") + b":%b" for name in columns)
    template = b"%b" + b",".join(members) + b"}"
    return [template % row for row in zip(starts, *map(_dumped, columns.values()), strict=True)]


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
