"""Which words drove a prediction: how far the log-odds fall when each is deleted."""

from math import ceil
from typing import NamedTuple

import numpy as np

from textnn.model.model import Model
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize

# Deleting each word in turn is quadratic, so longer texts are taken in pieces.
_PIECE_TOKENS = 500


class Word(NamedTuple):
    start: int
    end: int
    weight: float  # shared by all occurrences of the word


def attribute(model: Model, text: str, column: int) -> list[Word]:
    """Weigh each token of a text for the label in `column`."""
    texts = Texts.of([text])
    tokens = tokenize(texts)
    if not (total := len(tokens.keys)):
        return []
    _, numbers = np.unique(tokens.keys, return_inverse=True)
    weights = np.zeros(numbers.max() + 1)
    words = [word.encode() + b" " for word in tokens.words(np.arange(total))]
    for piece in np.array_split(np.arange(total), ceil(total / _PIECE_TOKENS)):
        spelled = words[piece[0] : piece[-1] + 1]
        owners = np.repeat(numbers[piece], list(map(len, spelled)))
        deleted = np.append(np.unique(numbers[piece]), -1)  # the last variant is the whole piece
        data = np.frombuffer(b"".join(spelled), np.uint8)
        variants = np.where(owners == deleted[:, None], np.uint8(ord(" ")), data)
        starts = np.arange(len(deleted)) * len(data)
        scores = model.scored(Texts(variants.ravel(), starts, starts + len(data))).scores
        odds = model.task.evidence(scores, column)
        weights[deleted[:-1]] += (odds[-1] - odds[:-1]) * len(piece) / total
    characters = np.append(0, np.cumsum(texts.data & 0xC0 != 0x80))
    starts, ends = characters[tokens.spans].T.tolist()
    return list(map(Word, starts, ends, weights[numbers].tolist()))
