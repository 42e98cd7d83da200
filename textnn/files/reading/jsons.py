"""JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import orjson

from textnn.files.reading.batch import Batch, View
from textnn.files.reading.decoding import Block, invalid_bytes, is_damaged, split_lines
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG, Source

_SPACE = re.compile(r"\s*")
# Python and pandas write NaN for a missing value, which orjson refuses.
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None)


def read_json_lines(source: Source, blocks: Iterable[Block]) -> Iterator[Batch]:
    for first, text in blocks:
        raw = split_lines(text)
        yield _batch(source, "jsonl", range(first, first + len(raw)), raw)


def read_json_array(source: Source, pieces: Iterable[Block]) -> Iterator[Batch]:
    """Stream an array's items, so that the file need not fit in memory."""
    text, line, retry_at = "", 1, 0
    expected = "["  # the punctuation that comes next; empty for an item or the end
    for _, piece in chain(pieces, [(0, "")]):
        text += piece
        if piece and len(text) < retry_at:
            continue
        lines, raw, at = [], [], 0
        while (start := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", at, start)
            at, mark = start, text[start]
            if mark == expected or (mark == "]" and expected in ("", ",")):
                at, expected = at + 1, "end" if mark == "]" else ""
                continue
            if expected:
                raise source.error(line, f"{mark!r} does not belong here in a JSON array")
            try:
                at = _LENIENT.raw_decode(text, start)[1]
            except (ValueError, RecursionError) as error:
                if piece and len(text) - start <= RECORD_LIMIT:
                    break  # the item may end in the next piece
                cause = f"not valid JSON ({getattr(error, 'msg', error)})"
                raise source.error(line, f"{cause}, or {TOO_LONG}" if piece else cause) from None
            lines.append(line)
            raw.append(text[start:at].replace("\n", "").replace("\r", ""))
            line += text.count("\n", start, at)
            expected = ","
        text = text[at:]
        retry_at = min(2 * len(text), RECORD_LIMIT)
        yield _batch(source, "json", lines, raw)
    if expected != "end":
        raise source.error(line, "the JSON array is never closed. Is the file cut short?")


def _batch(source: Source, format: str, lines: Sequence[int], raw: list[str]) -> Batch:
    try:
        objects = list(map(orjson.loads, raw))
    except orjson.JSONDecodeError:
        objects = [None]
    if set(map(type, objects)) != {dict} or not all(objects):
        parsed = [_parse(source, *record) for record in zip(lines, raw, strict=True)]
        lines = [line for line, record in zip(lines, parsed, strict=True) if record]
        objects = [record[0] for record in parsed if record]
        raw = [record[1] for record in parsed if record]
    columns = list(dict.fromkeys(chain.from_iterable(objects)))
    rows = View(objects, lambda record: list(map(record.get, columns)))
    return Batch(
        source.name, lines, format=format, columns=columns, rows=rows, raw=raw, objects=objects
    )


def _parse(source: Source, line: int, text: str) -> tuple[dict[str, Any], str] | None:
    """One record and its JSON, or None for a blank or bad one."""
    if not (text := text.lstrip("\ufeff").strip()):
        return None
    try:
        record = _LENIENT.decode(text)
    except (ValueError, RecursionError) as error:
        cause = f"not valid JSON ({getattr(error, 'msg', error)}). Each line must be one object"
    else:
        if isinstance(record, str):
            record, text = {"text": record}, f'{{"text":{text}}}'
        if not isinstance(record, dict):
            cause = 'a record must be a JSON object, such as {"text": "..."}'
        elif is_damaged(text):
            cause = invalid_bytes(source)
        elif is_damaged(json.dumps(record, ensure_ascii=False)):
            cause = "a \\u escape holds half a character. Mend or remove it"
        else:
            return record, text
    source.bad(line, cause, text)
    return None
