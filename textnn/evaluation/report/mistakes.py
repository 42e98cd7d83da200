"""The worst predictions, cut into pieces for highlighting."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from textnn.evaluation.attribution import Word, attribute, column_weights
from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.text.texts import Texts

MAX_SHOWN = 25
MAX_CHARACTERS = 600
_MAX_WEIGHED = 20_000  # characters: weighing words costs far more than predicting
_FAINTEST = 0.1  # of the strongest word's weight


def worst(model: Model, judged: Judged, first: int = 0) -> list[dict[str, Any]]:
    """Describe the most confident mistakes, or the largest errors. Empty texts have no words.

    For one of several targets, `first` is where its labels start among the model's.
    """
    if not model.task.has_labels:
        badness = abs(judged.confidence - judged.examples.targets[:, 0])
        wrong = badness > 0
    else:
        # A multi-label row whose likeliest label is right comes after the others.
        badness, wrong = judged.confidence * ~judged.best_is_right, ~judged.is_right
    (rows,) = (wrong & (judged.best >= 0)).nonzero()
    rows = rows[np.argsort(-badness[rows], kind="stable")[:MAX_SHOWN]]
    return [_describe(model, judged, row, first) for row in rows]


def _describe(model: Model, judged: Judged, row: int, first: int) -> dict[str, Any]:
    examples, column = judged.examples, int(judged.best[row])
    text = examples.texts.string(row)
    facts: dict[str, Any] = {"place": examples.place(row)}
    if not model.task.has_labels:
        facts |= {"actual": examples.targets[row, 0], "predicted": judged.confidence[row]}
    else:
        actual, predicted = examples.targets[[row]].indices, judged.predicted[[row]].indices
        probabilities = model.outputs(examples.texts[[row]]).values[0, first:]
        if model.task.is_multilabel:
            disputed = [at for at in np.setxor1d(actual, predicted) if at < len(model.labels)]
            column = int(max(disputed, key=probabilities.__getitem__, default=column))
        facts |= {
            "actual": [examples.labels[at] for at in actual],
            "predicted": [examples.labels[at] for at in predicted],
            "explained": model.labels[first + column],
            "probability": probabilities[column],
        }
    opening = Texts.of([text[:_MAX_WEIGHED]], examples.texts[[row]].values)
    facts["pieces"], facts["columns"] = (
        list(pieces(text, attribute(model, opening, first + column))),
        [],
    )
    if model.inputs:
        (weights,) = column_weights(model, opening, np.array([first + column])).tolist()
        facts["columns"] = sorted(
            zip(model.inputs.names, weights, strict=True), key=lambda x: -abs(x[1])
        )
    return facts


def pieces(text: str, words: list[Word]) -> Iterator[tuple[str, float]]:
    """Cut the passage around the strongest word into pieces, with strengths from -1 to 1."""
    strongest = max(words, key=lambda word: abs(word.weight), default=Word(0, 0, 0))
    at = max(min(strongest.start - MAX_CHARACTERS // 2, len(text) - MAX_CHARACTERS), 0)
    stop = at + MAX_CHARACTERS
    yield "… " * (at > 0), 0
    for start, end, weight in words:
        if at <= start and end <= stop and abs(weight) > _FAINTEST * abs(strongest.weight):
            yield text[at:start], 0
            yield text[start:end], weight / abs(strongest.weight)
            at = end
    yield text[at:stop] + " …" * (stop < len(text)), 0
