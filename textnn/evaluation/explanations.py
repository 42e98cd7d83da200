"""Explanations: each answer with its weightiest words."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Longs
from textnn.evaluation.attribution import Weighed, column_weights, weighed
from textnn.files.reading import Batch
from textnn.files.reading.cells import as_texts
from textnn.model.model import Model
from textnn.support.options import Rule
from textnn.tasks.decisions import Decisions, rounded
from textnn.text.texts import Texts

Record = dict[str, Any]


class Side(NamedTuple):
    """The strongest words for, or against, the answers to several texts, in flat lists."""

    words: list[str]
    weights: list[float]
    spans: Longs  # of each word's first occurrence
    repeats: list[tuple[int, list[int]]]  # a word's position here, and a later span
    ends: list[int]  # offsets: text i has `words[ends[i] : ends[i + 1]]`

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
    """Explanations of several texts, as parallel lists, since a dict for each word is slow."""

    texts: list[str]
    labels: list[Any] | None  # a regression model has none
    values: list[float | None]  # an empty text has none
    words: Side
    against: Side
    targets: list[str] | None = None  # with several targets, the one that each explanation is for
    columns: list[list[Record]] | None = None  # each input column's cell and weight

    def records(self) -> list[Record]:
        records = self._of_words()
        for key, items in ("target", self.targets), ("columns", self.columns):
            for record, item in zip(records, items or (), strict=False):
                record[key] = item
        return records

    def _of_words(self) -> list[Record]:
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


def explanations(model: Model, batch: Batch, label: Any, top: int) -> Explanations:
    """Explain each text's likeliest label, or the one given. Several targets get one each."""
    rule = Rule(score=(label,)) if label is not None else Rule(k=1) if model.labels else Rule()
    texts, targets = list(batch.texts), None
    encoded, rows = Texts.of(texts, batch.values), np.arange(len(texts))
    decisions = model.decide(encoded, rule)
    if model.task.target_names and label is None:
        rows, targets = rows.repeat(decisions.counts), [*model.task.target_names] * len(texts)
        texts, encoded = [texts[row] for row in rows], encoded[rows]
        shown = decisions.columns >= 0
        decisions = Decisions(1 * shown, decisions.columns[shown], decisions.values[shown], 0)
    answered, columns = decisions.counts > 0, np.zeros(len(texts), np.int64)
    values, names = np.full((2, len(texts)), None)
    columns[answered] = decisions.columns
    values[answered] = rounded(decisions.values, model.task.digits)
    tokens = weighed(model, encoded, columns)
    tokens.weights[~answered[tokens.rows]] = 0
    words, against = _sides(texts, tokens, top, model.task.has_labels)
    if model.labels:
        names[answered] = model.answers[decisions.columns]
    labels = names.tolist() if model.labels else None
    found = Explanations(texts, labels, values.tolist(), words, against, targets)
    if not model.inputs:
        return found
    weights = column_weights(model, encoded, columns) * answered[:, None]
    return found._replace(columns=_columns(model, batch, rows, weights))


def _columns(model: Model, batch: Batch, rows: Longs, weights: np.ndarray) -> list[list[Record]]:
    """For each explanation, the input columns from the weightiest down."""
    cells = {name: as_texts(batch.column(name)) for name in batch.schema.inputs}
    shown = _shown(weights.ravel(), model.task.has_labels).reshape(weights.shape).tolist()
    return [
        sorted(
            (
                {"column": n, "value": cells[n][row], "weight": w}
                for n, w in zip(cells, own, strict=True)
            ),
            key=lambda entry: -abs(entry["weight"]),
        )
        for row, own in zip(rows.tolist(), shown, strict=True)
    ]


def _shown(weights: np.ndarray, are_odds: bool) -> np.ndarray:
    return weights.astype(float).round(4) if are_odds else np.array(rounded(weights, 5))


def _sides(texts: list[str], tokens: Weighed, top: int, are_odds: bool) -> Iterator[Side]:
    """Yield each text's weightiest words for the answer, and then those against it."""
    weights = _shown(tokens.weights, are_odds)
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
    """For each token, return the first earlier one that it repeats in its text, or -1.

    A repeat has the same key and, ignoring case, the same source characters. Both are compared
    because one character can give several tokens, as ½ gives three.
    """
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
