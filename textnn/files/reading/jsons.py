"""JSON Lines, and JSON in any layout: an array, a document, or one value after another."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import orjson

from textnn.files.paths import format_of
from textnn.files.reading.batch import Batch
from textnn.files.reading.chats import is_chat
from textnn.files.reading.decoding import Block, invalid, is_damaged
from textnn.files.reading.json_documents import records_in
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG, Source

_RUN = 2000  # records of a document in a batch
_FILLED = re.compile(r"[^\s,]")
# orjson cannot parse just the start of a text, and refuses the NaN that Python and pandas write.
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None)
_DIGITS = bytes.maketrans(b"-123456789", b"0000000000")


def are_lines(source: Source, head: str) -> bool:
    """Whether the file's start shows a record on each line."""
    opening = [_value(line) for line in head.lstrip().split("\n", 2)[:2]]
    if head.lstrip().startswith("["):
        return is_chat(opening[0])
    if (source.options.input_format or format_of(source.name)) == "jsonl":
        return True
    if "\n" in head.strip():
        return opening[0] is not None or isinstance(opening[1], dict)
    return opening[0] is not None and not records_in(source, opening[0])


def read_json_lines(source: Source, blocks: Iterable[Block]) -> Iterator[Batch]:
    """The parser takes the lines as bytes, so they become strings only if they are written out."""
    for block in blocks:
        yield _batch(source, "jsonl", block.numbers, block.encoded(), block.data.split(b"\n")[:-1])


def read_json(source: Source, pieces: Iterable[bytes]) -> Iterator[Batch]:
    """An array's items are streamed, so that the file need not fit in memory."""
    texts = codecs.iterdecode(pieces, "utf-8", "surrogateescape")
    start = next(texts, "")
    runs = _runs(source, chain([start], texts), is_array := start.lstrip().startswith("["))
    if not is_array:
        whole = [item for run in runs for item in run.items()]
        if len(whole) == 1 and (records := records_in(source, _value(whole[0][1]))):
            whole = list(enumerate(map(partial(json.dumps, ensure_ascii=False), records), 1))
        runs = (dict(whole[at : at + _RUN]) for at in range(0, len(whole), _RUN))
    for run in runs:
        encoded = [text.encode(errors="surrogateescape") for text in run.values()]
        yield _batch(source, "json", list(run), list(run.values()), encoded)


def _runs(source: Source, pieces: Iterable[str], is_array: bool) -> Iterator[dict[int, str]]:
    """The values in arrays, or those that follow each other as jq prints them, by their line."""
    text, line, number, retry_at, is_open = "", 1, 0, 0, False
    for piece in chain(pieces, [""]):
        text += piece
        # Retry only once the text has doubled, to keep the cost linear.
        if piece and len(text) < retry_at:
            continue
        run, at = {}, 0
        while found := _FILLED.search(text, at):
            line, at = line + text.count("\n", at, found.start()), found.start()
            if is_array and found[0] == ("]" if is_open else "["):
                at, is_open = at + 1, not is_open
                continue
            try:
                end = _LENIENT.raw_decode(text, at)[1]
            except (ValueError, RecursionError) as error:
                if piece and not (is_array and len(text) - at > RECORD_LIMIT):
                    break  # it may end in the next piece
                cause = _not_json(error) + (f", or {TOO_LONG}" if piece else "")
                line += text.count("\n", at, getattr(error, "pos", at))
                raise source.error(line, cause) from None
            number = max(line, number + 1)  # the items of an array on one line count from 1
            run[number] = text[at:end].replace("\n", "").replace("\r", "")
            line, at = line + text.count("\n", at, end), end
        text, retry_at = text[at:], 2 * (len(text) - at)
        yield run
    if is_open:
        raise source.error(line, "the JSON array is never closed. Is the file cut short?")


def _batch(
    source: Source, format: str, lines: Sequence[int], raw: Sequence[str], encoded: list[Any]
) -> Batch:
    values: Sequence[Any] = ()
    with suppress(orjson.JSONDecodeError):
        values = list(map(orjson.loads, encoded))
        if _has_long_number(b"".join(encoded)):
            triples = zip(values, raw, encoded, strict=True)
            values = [_value(text) if _has_long_number(x) else own for own, text, x in triples]
    if set(map(type, values)) != {dict}:
        found = list(filter(None, map(partial(_record, source), lines, raw)))
        lines, raw, values = zip(*found, strict=True) if found else ((), (), ())
    return Batch.of_dicts(source.name, lines, values, format=format, raw=raw)


def _has_long_number(text: bytes) -> bool:
    """Whether the text has a run of 20 digits. orjson rounds integers past 64 bits, merging ids."""
    # Far quicker than a regular expression, and every fourth byte rules out most texts.
    return all(b"0" * (20 // n) in text[::n].translate(_DIGITS) for n in (4, 1))


def _value(text: str) -> Any:
    try:
        return _LENIENT.decode(text)
    except (ValueError, RecursionError):
        return None


def _not_json(error: Exception) -> str:
    return f"not valid JSON ({getattr(error, 'msg', error)})"


def _record(source: Source, line: int, text: str) -> tuple[int, str, Any] | None:
    """Parse one record into (line, JSON text, dict). Return None for a blank or rejected one."""
    if not (text := text.lstrip("\ufeff").strip()):
        return None
    try:
        record = _LENIENT.decode(text)
    except (ValueError, RecursionError) as error:
        cause = f"{_not_json(error)}. Each line must be one object"
    else:
        if isinstance(record, str) or is_chat(record):
            key = "text" if isinstance(record, str) else "messages"
            record, text = {key: record}, f'{{"{key}":{text}}}'
        if not isinstance(record, dict):
            cause = 'a record must be a JSON object, such as {"text": "..."}'
        elif is_damaged(text):
            cause = invalid(source)
        elif is_damaged(json.dumps(record, ensure_ascii=False)):
            cause = "a \\u escape holds half a character. Mend or remove it"
        else:
            return line, text, record
    source.bad(line, cause, text)
    return None
