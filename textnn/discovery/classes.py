"""The classes that were found: as rows to train on, as text for a terminal and as a map."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from textnn.compiled import Floats
from textnn.data.corpus import Corpus
from textnn.discovery import grouping
from textnn.discovery.keywords import keywords, names
from textnn.files.reading.batch import NEVER_SCORED
from textnn.support.progress import counted, printable

TYPICAL_TEXTS = 10  # that each class is trained on
_SHOWN_TEXTS, _SHOWN_CHARACTERS = 3, 110
_MAPPED_TEXTS, _MAPPED_CHARACTERS, _MAP_SIZE = 2000, 300, 1000


@dataclass(frozen=True)
class Found:
    """One candidate class."""

    name: str
    size: int  # the number of distinct texts in the sample that belong to it
    keywords: list[str]
    texts: list[str]  # typical ones


class Classes:
    def __init__(self, corpus: Corpus, places: Floats, count: int | None, seed: int) -> None:
        self._corpus, self._places, self._seed = corpus, places, seed
        self._groups = groups = grouping.grouped(places, count, seed)
        self._typical = [
            rows[grouping.typical(places[rows], TYPICAL_TEXTS, seed)] for rows in groups
        ]
        words = keywords(corpus.texts, groups)
        self.found = [
            Found(name, len(rows), own, corpus.texts[typical].strings())
            for name, rows, own, typical in zip(
                names(words), groups, words, self._typical, strict=True
            )
        ]

    def records(self) -> Iterator[dict[str, Any]]:
        """Yield the table's rows. The text keeps its columns, so that the same options read it."""
        columns = self._corpus.text_columns
        for found, rows in zip(self.found, self._typical, strict=True):
            for text, cells in zip(found.texts, self._corpus.cells[rows], strict=True):
                are_own = columns and "label" not in columns and cells.keys() >= set(columns)
                own = {name: cells[name] for name in columns} if are_own else {"text": text}
                yield {"label": found.name, **own, NEVER_SCORED: 1}

    def lines(self) -> Iterator[str]:
        for found in self.found:
            share = found.size / len(self._places)
            yield f"{found.name}: {counted(found.size, 'text')} ({share:.1%})"
            yield f"  keywords: {', '.join(found.keywords)}"
            for text in found.texts[:_SHOWN_TEXTS]:
                yield f"  - {printable(_opening(text, _SHOWN_CHARACTERS))}"
            yield ""

    def page(self) -> str:
        from textnn.evaluation.report import filled

        places = self._places[:_MAPPED_TEXTS]  # the sample's order is random
        points = (grouping.mapped(places, self._seed) * _MAP_SIZE).round()
        groups = []
        for found, rows in zip(self.found, self._groups, strict=True):
            rows = rows[rows < len(places)]
            texts = [
                _opening(text, _MAPPED_CHARACTERS) for text in self._corpus.texts[rows].strings()
            ]
            middle = np.median(points[rows], axis=0).tolist() if len(rows) else None
            groups.append((found, middle, list(zip(points[rows].tolist(), texts, strict=True))))
        return filled("map.html", groups=groups, texts=len(self._places), mapped=len(places))


def _opening(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
