"""Where in a JSON document its records are."""

from collections.abc import Iterator
from typing import Any

from textnn.files.reading.cells import as_text
from textnn.files.reading.chats import is_chat
from textnn.files.reading.names import ANY_LABEL_NAME, ANY_TEXT_NAME, folded
from textnn.files.reading.source import Source

_OF_A_DATA_SET_TOO = {"title", "description", "comment", "comments"}


def records_in(source: Source, document: Any) -> list[Any] | None:
    """Return the document's records, or None if the document is itself one record."""
    if not isinstance(document, dict):
        return None
    if _has_own_text(document, source.options.text_column) or any(map(is_chat, document.values())):
        return None
    if records := _laid_out(document):
        return records
    tables = dict(_tables(document, ""))
    worded = [key for key, records in tables.items() if _has_own_text(records[0], ())]
    if not worded and all(len(records) < 2 for records in tables.values()):
        return None
    return tables[source.sheet(list(tables), worded or list(tables), "key")]


def _has_own_text(record: Any, asked: tuple[str, ...]) -> bool:
    names = (ANY_TEXT_NAME - _OF_A_DATA_SET_TOO) | set(map(folded, asked))
    items = record.items() if isinstance(record, dict) else ()
    return any(isinstance(value, str) and folded(key) in names for key, value in items)


def _tables(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    """The records under each key, at any depth."""
    for key, value in document.items():
        if isinstance(value, dict) and (records := _laid_out(value)):
            yield prefix + key, records
        elif isinstance(value, dict):
            yield from _tables(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key, value
        elif isinstance(value, list) and value and all(isinstance(row, list) for row in value):
            names = document.get("columns") or [f"column_{n + 1}" for n in range(len(value[0]))]
            yield prefix + key, [dict(zip(map(str, names), row, strict=False)) for row in value]


def _laid_out(document: dict[str, Any]) -> list[Any] | None:
    """Records from a mapping of column to values, of label to texts, or of id to record."""
    values = list(document.values())
    if _are_all(values, dict) and all(value.keys() == values[0].keys() for value in values):
        is_long = 1 < len(values) < len(values[0]) and _is_numbered(values[0])
        if is_long or _names_columns(document):
            return [{name: document[name][row] for name in document} for row in values[0]]
        if _has_own_text(values[0], ()) or _is_numbered(document):
            return values
    if not _are_all(values, list):
        return None
    is_even = len(set(map(len, values))) == 1
    if is_even and (_names_columns(document) or any(map(_are_classes, values))):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _names_columns(document) or not all(_are_all(texts, str) for texts in values if texts):
        return None
    return [{"label": label, "text": text} for label, texts in document.items() for text in texts]


def _are_all(values: list[Any], kind: type) -> bool:
    return set(map(type, values)) == {kind}


def _names_columns(document: dict[str, Any]) -> bool:
    names = set(map(folded, document))
    is_sure = names & {"text", "texts", "label", "labels"}
    return bool(is_sure or (names & ANY_TEXT_NAME and names & ANY_LABEL_NAME))


def _is_numbered(document: dict[str, Any]) -> bool:
    return all(map(str.isdecimal, document))


def _are_classes(values: list[Any]) -> bool:
    """Whether the values look like labels: numbers, or short strings that repeat."""
    if any(isinstance(value, dict | list) for value in values):
        return False
    texts = list(map(as_text, values))
    is_short = sum(text.count(" ") for text in texts) < 2 * len(texts)
    return is_short and (len(set(texts)) <= len(texts) / 2 or not _are_all(values, str))
