"""Explanations: each answer with its weightiest words."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Longs
from textnn.evaluation.attribution import Weighed, weighed
from textnn.model.decisions import rounded
from textnn.model.model import Model
from textnn.options import Rule
from textnn.text.texts import Texts

Record = dict[str, Any]


class Side(NamedTuple):
    """The weightiest words for, or against, the answers to several texts, end to end."""

    words: list[str]
    weights: list[float]
    spans: Longs  # of each word's first occurrence
    repeats: list[tuple[int, list[int]]]  # a word's position here, and a later span
    ends: list[int]  # of each text's words, after a 0

    def by_text(self, items: list) -> list[list]:
        return [items[start:end] for start, end in pairwise(self.ends)]

    def records(self) -> list[list[Record]]:
        found = zip(self.words, self.weights, self.spans[:, None].tolist(), strict=True)
        entries = [
            {"word": word, "weight": weight, "spans": spans} for word, weight, spans in found
        ]
        for at, span in self.repeats:
            entries[at]["spans"].append(span)
        return self.by_text(entries)


class Explanations(NamedTuple):
    """Of several texts, by column: a record for every word costs as much as weighing it."""

    texts: list[str]
    labels: list[Any] | None  # a regression model has none
    values: list[float | None]  # an empty text has none
    words: Side
    against: Side

    def records(self) -> list[Record]:
        columns = self.texts, self.values, self.words.records(), self.against.records()
        if self.labels is None:
            return [
                {"text": text, "prediction": value, "words": words, "against": against}
                for text, value, words, against in zip(*columns, strict=True)
            ]
        return [
            {
                "text": text,
                "prediction": label,
                "probability": p,
                "words": words,
                "against": against,
            }
            for label, text, p, words, against in zip(self.labels, *columns, strict=True)
        ]


def explanations(model: Model, texts: list[str], label: Any, top: int) -> Explanations:
    """Explain each text's likeliest label, or the one given."""
    rule = Rule(score=label) if label is not None else Rule(k=1) if model.labels else Rule()
    encoded = Texts.of(texts)
    decisions = model.decide(encoded, rule)
    answered, columns = decisions.counts > 0, np.zeros(len(texts), np.int64)
    values, names = np.full((2, len(texts)), None)
    columns[answered] = decisions.columns
    values[answered] = rounded(decisions.values, model.task.digits)
    sides = _sides(texts, weighed(model, encoded, columns), top, model.task.has_labels)
    if model.labels:
        names[answered] = np.array(model.labels, object)[decisions.columns]
    return Explanations(texts, names.tolist() if model.labels else None, values.tolist(), *sides)


def _sides(texts: list[str], tokens: Weighed, top: int, are_odds: bool) -> Iterator[Side]:
    """Yield each text's weightiest words for the answer, and then those against it."""
    weights = tokens.weights.round(4) if are_odds else np.array(rounded(tokens.weights, 5))
    repeats = _repeats(texts, tokens)
    (words,) = (repeats < 0).nonzero()
    for sign in 1, -1:
        side = words[sign * weights[words] > 0][::sign]  # ties keep this order
        side = side[np.lexsort((-sign * weights[side], tokens.rows[side]))]
        rows = tokens.rows[side]
        side = side[np.arange(len(side)) - rows.searchsorted(rows) < top]
        rows = tokens.rows[side]
        found = zip(rows.tolist(), *tokens.spans[side].T.tolist(), strict=True)
        places = np.full(len(weights) + 1, -1)  # the last is for tokens that repeat nothing
        places[side] = np.arange(len(side))
        (again,) = (places[repeats] >= 0).nonzero()
        yield Side(
            [texts[row][start:end] for row, start, end in found],
            weights[side].tolist(),
            tokens.spans[side],
            list(zip(places[repeats[again]].tolist(), tokens.spans[again].tolist(), strict=True)),
            rows.searchsorted(np.arange(len(texts) + 1)).tolist(),
        )


def _repeats(texts: list[str], tokens: Weighed) -> Longs:
    """For each token, the first of its text that is the same, and written alike but for case,
    or -1. Different tokens can be written alike: all three of ½ are."""
    (some,) = (np.bincount(tokens.firsts)[tokens.firsts] > 1).nonzero()
    firsts: dict[tuple[int, str], int] = {}
    parts = some, tokens.firsts[some], tokens.rows[some], *tokens.spans[some].T
    alike = [
        firsts.setdefault((word, texts[row][start:end].casefold()), token)
        for token, word, row, start, end in zip(*(part.tolist() for part in parts), strict=True)
    ]
    repeats = np.full(len(tokens.firsts), -1)
    repeats[some] = np.where(some == alike, -1, alike)
    return repeats
