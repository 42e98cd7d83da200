"""Formats with a record a line: JSON Lines, a JSON array, plain text and fastText."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from typing import Any, BinaryIO

import orjson

from textnn.files.reading.batch import Batch
from textnn.files.reading.cells import as_text
from textnn.files.writing.tables import Added, Sink


def _foreign(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else as_text(value)


_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
_dumps = partial(orjson.dumps, default=_foreign, option=_OPTIONS)


@contextmanager
def open_sink(stream: BinaryIO, format: str) -> Iterator[Sink]:
    started = False

    def write(batch: Batch, added: Added) -> None:
        nonlocal started
        if format != "json":
            lines = _objects(batch, added) if format == "jsonl" else _texts(batch)
            stream.write(b"\n".join([*lines, b""]))
        elif batch.lines:
            stream.write((b",\n" if started else b"[\n") + b",\n".join(_objects(batch, added)))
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
    is_json = batch.format in ("json", "jsonl")
    columns = added if is_json else {**batch.cells, **added}
    rows = zip(*columns.values(), strict=True) if columns else [()] * len(batch.lines)
    objects = dumped(list(map(dict, map(zip, repeat(columns), rows))))
    if not is_json:
        return objects
    # The input's own JSON is kept, so that no number is rounded and no key is added or moved.
    starts = [text.strip()[:-1].rstrip().encode() for text in batch.raw]
    comma = b"," * bool(added)
    pairs = zip(starts, objects, strict=True)
    return [start + comma + ours[1:] if start != b"{" else ours for start, ours in pairs]


def dumped(records: list[Any]) -> list[bytes]:
    try:
        return list(map(_dumps, records))
    except orjson.JSONEncodeError:  # it takes integers of up to 64 bits
        return list(map(_dumps, _spelled_out(records)))


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelled_out(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled_out, value))
    return orjson.Fragment(str(value)) if type(value) is int else value
