"""Which words drove a prediction: how far the log-odds fall when each is deleted."""

from math import ceil
from typing import NamedTuple

import numpy as np

from textnn.compiled import Ints
from textnn.model.model import Model
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize
from textnn.threads import cores

# Deleting each word in turn is quadratic, so longer texts are taken in pieces.
_PIECE_TOKENS = 500
_ENCODED_TOKENS, _LEAST_WORDS = 4000, 8  # what the encoder may spend on one text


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
    fast = model.using_encoder("never")
    weights = np.zeros(numbers.max() + 1)
    words = [word.encode() + b" " for word in tokens.words(np.arange(total))]
    for piece in np.array_split(np.arange(total), ceil(total / _PIECE_TOKENS)):
        spelled = words[piece[0] : piece[-1] + 1]
        owners = np.repeat(numbers[piece], list(map(len, spelled)))
        deleted = np.append(np.unique(numbers[piece]), -1)  # the last variant is the whole piece
        data = np.frombuffer(b"".join(spelled), np.uint8)
        variants = np.where(owners == deleted[:, None], np.uint8(ord(" ")), data)
        starts = np.arange(len(deleted)) * len(data)
        scores = fast.scored(Texts(variants.ravel(), starts, starts + len(data))).scores
        odds = model.task.evidence(scores, column)
        weights[deleted[:-1]] += (odds[-1] - odds[:-1]) * len(piece) / total
    if model.second and model.second.asked(fast.scored(texts))[0]:
        weights *= model.second.fast_weight
        _weigh_again(model, texts, tokens.spans, numbers, weights, column)
    characters = np.append(0, np.cumsum(texts.data & 0xC0 != 0x80))
    starts, ends = characters[tokens.spans].T.tolist()
    return list(map(Word, starts, ends, weights[numbers].tolist()))


def _weigh_again(
    model: Model, text: Texts, spans: Ints, numbers: np.ndarray, weights: np.ndarray, column: int
) -> None:
    """Delete words before the encoder too: all those of a short text, else the weightiest."""
    count = max(_LEAST_WORDS, _ENCODED_TOKENS // len(numbers))
    chosen = np.argsort(-np.abs(weights), kind="stable")[:count]
    variants = []
    for number in chosen:
        kept = np.append(0, spans[numbers == number].ravel())
        pieces = zip(kept[::2], [*kept[1::2], len(text.data)], strict=True)
        variants.append(
            b" ".join(text.data[a:b].tobytes() for a, b in pieces).decode(errors="replace")
        )
    always, _ = model.using_encoder("always").spread_over(cores())
    odds = model.task.evidence(always.scored(Texts.of([*variants, text.string(0)])).scores, column)
    weights[chosen] = odds[-1] - odds[:-1]
