"""What one cell says about a row's labels. It may hold a label, a list, or a mapping to flags."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from textnn.data.ballots import Ballots
from textnn.files.reading import LabelNames, LabelOptions
from textnn.files.reading.cells import as_text, flag
from textnn.files.reading.nested import unpacked
from textnn.files.reading.plain import tokens_as_labels
from textnn.support.mentions import Option

BRACKETS = ("<>", "[]", "()")
# What Excel, databases and pandas write for a missing value, and nobody calls a class.
_MISSING = ("", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "\\N", "<NA>")
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"  # pasted along with a word
_RANGE = re.compile(r"[\[(][-\d][^,]*,[^,]+[\])]")
_BARE_FLAGS = re.compile(r"\(?[01](?:\.0)?(?:[ ,;|]+[01](?:\.0)?){2,}\)?")
_BREAK = re.compile(r"[\t\r\n]")
BROKEN = f"the label holds a tab or a line break. Mend it, or check {Option('label_column')}"

RowLabels = tuple[Any, ...]


class LabelValue(NamedTuple):
    """A cell's possible meanings. Its whole column decides between them."""

    labels: RowLabels | None = None  # None: nobody has labelled the row; (): no label applies
    text: str = ""  # the cell, if it is one value that was read from a table
    is_list: bool = False
    ones: RowLabels = ()  # if it could be a list of flags, as [1, 0, 1] is: where its ones are
    width: int = 0  # and its length
    interval: str = ""  # the cell, if it could be a range such as [0, 10]
    fault: str = ""  # why its `labels` cannot be used
    listed: RowLabels = ()  # a list's items with their repeats, which may be votes
    ballots: tuple[RowLabels, ...] = ()  # each annotator's labels, where they are kept apart
    denied: RowLabels | None = None  # if it is a mapping, the labels that it gives a 0


class _NoLabels(Exception):
    """Says what is wrong with a cell."""


def label_value(cell: Any, options: LabelOptions) -> LabelValue:
    separator = options.label_separator
    if isinstance(cell, Ballots):
        return _voted([label_value(own, options) for own in cell])
    if isinstance(cell, LabelNames):
        names = _names(cell, separator) if separator else tuple(cell)
        return LabelValue(_distinct(names), is_list=len(cell) != 1, listed=names)
    as_written, fault = options.labels_as_written, ""
    value = cell if as_written else unpacked(cell)
    try:
        labels = _as_written(cell, separator) if as_written else _labels(value, separator)
    except _NoLabels as error:
        labels, fault = (), f"holds {as_text(cell)[:60]!r}, and {error}"
    if labels and _BREAK.search("".join(labels)):
        fault = BROKEN
    is_list, flags = isinstance(value, list | tuple | dict), _flag_list(value)
    text = cell.strip() if isinstance(cell, str) else "" if is_list else as_text(cell)
    interval = text if not separator and _RANGE.fullmatch(text) else ""
    ones = tuple(str(at) for at, item in enumerate(flags) if float(item)) if flags else ()
    found = LabelValue(labels, "" if is_list else text, is_list, ones, len(flags), interval, fault)
    if labels is None or fault:
        return found
    by_label = {} if as_written else _flags(value)
    denied = tuple(label for label, on in by_label.items() if not on) if by_label else None
    return found._replace(labels=_distinct(labels), listed=labels, denied=denied)


def _voted(answers: list[LabelValue]) -> LabelValue:
    if all(own.labels is None for own in answers):
        return LabelValue()
    ballots = tuple(own.labels or () for own in answers)
    listed, is_list = tuple(chain.from_iterable(ballots)), any(own[1:] for own in ballots)
    fault = next((own.fault for own in answers if own.fault), "")
    return LabelValue(
        _distinct(listed), is_list=is_list, fault=fault, listed=listed, ballots=ballots
    )


def _distinct(labels: Iterable[Any]) -> RowLabels:
    return tuple(dict.fromkeys(labels))


def _flags(value: Any) -> dict[str, bool | None]:
    """What a mapping says of each label; nothing if the value is no mapping of labels."""
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = dict(item for item in value if len(item) == 2)  # Parquet's map type
    if not isinstance(value, dict) or list(map(type, value.values())) == [list]:
        return {}
    return {as_text(key).strip(): flag(on) for key, on in value.items() if on is not None}


def _as_written(cell: Any, separator: str | None) -> RowLabels | None:
    labels = _names(cell if isinstance(cell, list | tuple) else [cell], separator)
    return labels if labels or cell == [] else None


def _labels(value: Any, separator: str | None) -> RowLabels | None:
    if isinstance(value, tuple):  # what a path has gathered from a list's items
        parts = [own for item in value if (own := _labels(item, separator)) is not None]
        return tuple(chain.from_iterable(parts)) if parts else None
    if flags := _flags(value):
        if None in flags.values():
            raise _NoLabels("a mapping must give each label 0 or 1")
        return tuple(filter(flags.get, flags))
    if isinstance(value, dict):  # {"choices": ["a", "b"]}, or one that says nothing
        value = next(iter(value.values()), None)
    if isinstance(value, list):
        if any(isinstance(item, list | dict | tuple) for item in value):
            raise _NoLabels("a list must hold labels and nothing deeper")
        if any(isinstance(item, float) and 0 < item < 1 for item in value):
            raise _NoLabels("these are scores, not labels")
        return (_names(value, separator) or None) if value else ()
    if (text := as_text(value).strip().strip(_INVISIBLE)) in _MISSING:
        return None
    names: Iterable[str] = [text]
    if text.startswith("__label__"):
        names = tokens_as_labels([text])
    elif (separator or "").strip() == "," and text[0] + text[-1] in ("[]", "{}"):  # [a, b]
        names = [part.strip(" []{}\"'") for part in text.split(",")]
    return _names(names, separator) or None


def _names(items: Iterable[Any], separator: str | None) -> RowLabels:
    names = list(map(as_text, items))
    if separator:
        names = [part for name in names for part in split_at(separator, name)]
    return tuple(filter(None, map(str.strip, names)))


def split_at(separator: str, name: str) -> list[str]:
    """The parts of `a|b` or `|a|b|`. Those of `<a><b>` lose both brackets, whichever is named."""
    if (ends := name[:1] + name[-1:]) in BRACKETS and set(ends) & set(separator):
        between = rf"{re.escape(ends[1])}[\s,;|]*+{re.escape(ends[0])}"
        return [part.strip() for part in re.split(between, name[1:-1])]
    inner = name.removeprefix(separator).removesuffix(separator)
    return [part.strip() for part in inner.split(separator)]


def _flag_list(value: Any) -> list[Any]:
    """The items of [1, 0, 1], with or without its brackets; none if the value is anything else."""
    if isinstance(value, str) and _BARE_FLAGS.fullmatch(value.strip()):
        return re.findall(r"[\d.]+", value)
    is_flags = isinstance(value, list) and all(item in (0, 1, "0", "1") for item in value)
    return value if is_flags else []
