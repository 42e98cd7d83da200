"""JSON Lines, JSON arrays, and documents that hold their records further in."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from typing import Any

import orjson

from textnn.files.paths import format_of
from textnn.files.reading.batch import Batch, Lazy, View
from textnn.files.reading.decoding import Block, invalid_bytes, is_damaged, split_lines
from textnn.files.reading.json_documents import records_in
from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, TOO_LONG, Source

_SPACE = re.compile(r"\s*")
# Python and pandas write NaN for a missing value, which orjson refuses.
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None)
_DIGITS = bytes.maketrans(b"-123456789", b"0000000000")
_LONG_NUMBER = b"0" * 20


def read_json_lines(source: Source, blocks: Iterable[Block]) -> Iterator[Batch]:
    """Where the file is one document after all, the records that it holds."""
    blocks = iter(blocks)
    if (source.options.input_format or format_of(source.name)) != "jsonl":
        seen, records = _as_document(source, blocks)
        if records is not None:
            yield from _numbered(source, records)
            return
        blocks = chain(seen, blocks)
    for first, text in blocks:
        quickly = _regular(source, first, text) if source.suits_kernels(text) else None
        yield quickly or _lines(source, first, text)


def _lines(source: Source, first: int, text: str) -> Batch:
    raw = split_lines(text)
    return _batch(source, "jsonl", range(first, first + len(raw)), raw)


def _regular(source: Source, first: int, text: str) -> Batch | None:
    """A batch whose records become objects only if they are asked for."""
    from textnn.files.reading.quick import json_strings

    block = (text.replace("\r\n", "\n") if "\r" in text else text).encode()
    if not (found := json_strings(block)):
        return None
    count, strings = found
    parsed = cache(partial(_lines, source, first, text))
    return Batch(
        source.name,
        range(first, first + count),
        format="jsonl",
        columns=list(strings),
        rows=Lazy(count, lambda: parsed().rows),
        raw=Lazy(count, lambda: parsed().raw),
        objects=Lazy(count, lambda: parsed().objects),
        encoded={name: cells for name, cells in strings.items() if cells},
        verbatim=block,
    )


def _as_document(source: Source, blocks: Iterator[Block]) -> tuple[list[Block], list[Any] | None]:
    """The blocks that it took to tell, and the records if the file is not one object a line."""
    seen: list[Block] = []
    opening: list[Any] = []  # what the first two lines are, each on its own
    records = None
    for block in blocks:
        seen.append(block)
        opening += map(_value, islice(filter(str.strip, split_lines(block[1])), 2 - len(opening)))
        if len(opening) == 1 and isinstance(opening[0], dict) and source.live:
            records = records_in(source, opening[0])
        if len(opening) == 2 or (opening and source.live and opening[0] and not records):
            break
    if len(opening) == 1 and isinstance(opening[0], dict):
        return seen, records or records_in(source, opening[0])
    if not opening or any(isinstance(value, dict) for value in opening) or opening[0] is not None:
        return seen, None
    documents = list(_values(source, "".join(text for _, text in chain(seen, blocks))))
    if len(documents) == 1 and isinstance(documents[0], dict):
        return seen, records_in(source, documents[0]) or documents
    return seen, documents


def _value(line: str) -> Any:
    try:
        return _LENIENT.decode(line)
    except (ValueError, RecursionError):
        return None


def _invalid(error: Exception) -> str:
    return f"not valid JSON ({getattr(error, 'msg', error)})"


def _values(source: Source, text: str) -> Iterator[Any]:
    """JSON values that follow each other, as jq prints them."""
    at = 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = _LENIENT.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise source.error(getattr(error, "lineno", 1), _invalid(error)) from None
        yield value


def _numbered(source: Source, records: list[Any]) -> Iterator[Batch]:
    """A document's records have numbers in place of lines."""
    raw: list[str] = []
    size = 0
    for number, record in enumerate(records, 1):
        raw.append(json.dumps(record, ensure_ascii=False))
        if (size := size + len(raw[-1])) >= BATCH_SIZE or number == len(records):
            yield _batch(source, "json", range(number - len(raw) + 1, number + 1), raw)
            raw, size = [], 0


def read_json_array(source: Source, pieces: Iterable[Block]) -> Iterator[Batch]:
    """Stream an array's items, so that the file need not fit in memory."""
    text, line, number, retry_at = "", 1, 0, 0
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
                cause = _invalid(error)
                raise source.error(line, f"{cause}, or {TOO_LONG}" if piece else cause) from None
            number = max(line, number + 1)  # the items of an array on one line count from 1
            lines.append(number)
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
    else:
        _restore_long_integers(objects, raw)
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


def _restore_long_integers(objects: list[Any], raw: list[str]) -> None:
    """orjson rounds an integer of more than 64 bits to a float, so two ids could become one."""
    # A regular expression would take longer over this than the parsing does.
    if _LONG_NUMBER in "".join(raw).encode().translate(_DIGITS):
        for at, text in enumerate(raw):
            if _LONG_NUMBER in text.encode().translate(_DIGITS):
                objects[at] = _value(text)


def _parse(source: Source, line: int, text: str) -> tuple[dict[str, Any], str] | None:
    """One record and its JSON, or None for a blank or bad one."""
    if not (text := text.lstrip("\ufeff").strip()):
        return None
    try:
        record = _LENIENT.decode(text)
    except (ValueError, RecursionError) as error:
        cause = f"{_invalid(error)}. Each line must be one object"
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
