"""Explanations as records."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from textnn.compiled import Longs
from textnn.evaluation.attribution import Weighed, weighed
from textnn.model.decisions import rounded
from textnn.model.model import Model
from textnn.options import Rule
from textnn.text.texts import Texts

Record = dict[str, Any]


def explanations(model: Model, texts: list[str], label: Any, top: int) -> list[Record]:
    """Explain each text's likeliest label, or the one given."""
    rule = Rule(score=label) if label is not None else Rule(k=1) if model.labels else Rule()
    encoded = Texts.of(texts)
    decisions = model.decide(encoded, rule)
    answered, columns = decisions.counts > 0, np.zeros(len(texts), np.int64)
    values, names = np.full((2, len(texts)), None)
    columns[answered] = decisions.columns
    values[answered] = rounded(decisions.values, model.task.digits)
    sides = _sides(texts, weighed(model, encoded, columns), top, model.task.has_labels)
    if not model.labels:
        return [
            {"text": text, "prediction": value, "words": words, "against": against}
            for text, value, words, against in zip(texts, values, *sides, strict=True)
        ]
    names[answered] = np.array(model.labels, object)[decisions.columns]
    return [
        {"text": text, "prediction": name, "probability": value, "words": words, "against": against}
        for text, name, value, words, against in zip(texts, names, values, *sides, strict=True)
    ]


def _sides(texts: list[str], tokens: Weighed, top: int, are_odds: bool) -> Iterator[list[list]]:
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
        found = zip(rows.tolist(), weights[side].tolist(), tokens.spans[side].tolist(), strict=True)
        entries: list[Record] = [
            {"word": texts[row][span[0] : span[1]], "weight": weight, "spans": [span]}
            for row, weight, span in found
        ]
        places = np.full(len(weights) + 1, -1)  # the last is for tokens that repeat nothing
        places[side] = np.arange(len(side))
        (again,) = (places[repeats] >= 0).nonzero()
        for at, span in zip(
            places[repeats[again]].tolist(), tokens.spans[again].tolist(), strict=True
        ):
            entries[at]["spans"].append(span)
        ends = rows.searchsorted(np.arange(len(texts) + 1)).tolist()
        yield [entries[start:end] for start, end in pairwise(ends)]


def _repeats(texts: list[str], tokens: Weighed) -> Longs:
    """For each token, the first one of its text that is written alike but for case, or -1."""
    (some,) = (np.bincount(tokens.firsts)[tokens.firsts] > 1).nonzero()
    firsts: dict[tuple[int, str], int] = {}
    found = (part.tolist() for part in (some, tokens.rows[some], *tokens.spans[some].T))
    alike = [
        firsts.setdefault((row, texts[row][start:end].casefold()), token)
        for token, row, start, end in zip(*found, strict=True)
    ]
    repeats = np.full(len(tokens.firsts), -1)
    repeats[some] = np.where(some == alike, -1, alike)
    return repeats
