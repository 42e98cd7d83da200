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
        return _dumped({name: batch.column(name) for name in batch.columns} | added)
    # The input's own JSON is kept, so that no number is rounded and no key is added or moved.
    own = [text.strip().encode() for text in batch.raw]
    if not added:
        return own
    return [
        text[:-1] + b"," + ours[1:] if record else ours
        for text, record, ours in zip(own, batch.objects, _dumped(added), strict=True)
    ]


def _dumped(columns: dict[str, list[Any]]) -> list[bytes]:
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    try:
        return list(map(_dumps, records))
    except orjson.JSONEncodeError:  # it takes integers of up to 64 bits
        return [_dumps(_spelled_out(record)) for record in records]


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelled_out(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled_out, value))
    return orjson.Fragment(str(value)) if type(value) is int else value
