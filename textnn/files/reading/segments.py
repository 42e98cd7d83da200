"""A record's text columns: how they are joined, and whether two of them are a pair to compare."""

import re
from collections.abc import Iterable, Sequence

from textnn.files.reading.batch import SEGMENT_BREAK

_WORD = re.compile(r"[^\W\u3000-\U0003ffff]+|\w")  # in Chinese and Japanese, a character
_LEAST_ROWS, _MOST_ROWS, _MOST_CHARACTERS = 10, 300, 2000
_LENGTHS_APART = 2.5  # the largest ratio of lengths in a pair; a title and its body differ more
_MORE_SHARED = 0.1  # how much more of its words a text shares with its pair than with another row


def joined_texts(columns: Sequence[Sequence[str]], as_segments: bool) -> Sequence[str]:
    """An empty cell is a segment too, so that each column keeps its place."""
    if as_segments:
        return list(map(SEGMENT_BREAK.join, zip(*map(unbroken, columns), strict=True)))
    if len(columns) == 1:
        return columns[0]
    return [" ".join(filter(None, cells)) for cells in zip(*columns, strict=True)]


def unbroken(texts: Iterable[str]) -> list[str]:
    """Make each text one segment."""
    return [text.replace(SEGMENT_BREAK, " ") for text in texts]


def look_like_pair(left: Sequence[str], right: Sequence[str]) -> bool:
    """Whether two columns hold texts of a like length, which share words within a row."""
    rows = [(_words(a), _words(b)) for a, b in zip(left[:_MOST_ROWS], right, strict=False)]
    if len(rows := [row for row in rows if all(row)]) < _LEAST_ROWS:
        return False
    firsts, seconds = zip(*rows, strict=True)
    shorter, longer = sorted(sum(map(len, column)) for column in (firsts, seconds))
    others = seconds[len(rows) // 2 :] + seconds[: len(rows) // 2]
    own, by_chance = (sum(map(_shared, firsts, column)) / len(rows) for column in (seconds, others))
    return longer <= _LENGTHS_APART * shorter and own > by_chance + _MORE_SHARED


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text[:_MOST_CHARACTERS].casefold()))


def _shared(one: set[str], other: set[str]) -> float:
    return len(one & other) / min(len(one), len(other))
