"""Which words and columns drove a prediction: how far the log-odds fall when each is deleted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textnn.compiled import Bytes, Ints, Keys, Longs, kernel
from textnn.model.model import Model
from textnn.support.threads import cores
from textnn.text.texts import ABSENT, CHUNK_BYTES, Texts
from textnn.text.tokens import Tokens, tokenize

# Deleting each word in turn is quadratic, so longer texts are taken in pieces.
_PIECE_TOKENS = 500
# For one text: a budget of tokens to encode, and the fewest words to test anyway.
_ENCODED_TOKENS, _LEAST_WORDS = 4000, 8
_SPACE = ord(" ")


class Word(NamedTuple):
    start: int
    end: int
    weight: float  # shared by all occurrences of the word


class Weighed(NamedTuple):
    """The tokens of several texts, end to end."""

    rows: Longs  # the text that each token is in
    spans: Longs  # its start and end in that text, in characters
    firsts: Longs  # the first token of the same word in that text
    weights: np.ndarray


def attribute(model: Model, text: Texts, column: int) -> list[Word]:
    """Weigh each token of one text for the label in `column`."""
    _, spans, _, weights = weighed(model, text, np.array([column]))
    return list(map(Word, *spans.T.tolist(), weights.tolist()))


def weighed(model: Model, texts: Texts, columns: Longs) -> Weighed:
    """Weigh each token of text i for the label `columns[i]`."""
    tokens, fast = tokenize(texts, with_spans=True), model.using_encoder("never")
    rows = np.repeat(np.arange(len(texts)), np.diff(tokens.offsets))
    firsts = _firsts(tokens.offsets, tokens.keys)
    weights = _falls(fast, tokens, texts.values, firsts, columns)
    if second := model.second:
        asked = fast.map(lambda fast, chunk: second.asked(fast.scored(chunk)), texts, 1)
        for row in np.flatnonzero(np.concatenate(list(asked))):
            own = slice(*tokens.offsets[row : row + 2])
            _, words, numbers = np.unique(tokens.keys[own], return_index=True, return_inverse=True)
            words += own.start
            again = weights[words] * np.take(second.fast_weight, columns[row], mode="clip")
            if len(words):
                _weigh_again(model, texts[[row]], tokens.spans[own], numbers, again, columns[row])
            weights[words] = again
    characters = np.append(0, np.cumsum(texts.data & 0xC0 != 0x80))
    starts = texts.starts[rows, None]
    spans = characters[starts + tokens.spans] - characters[starts]
    return Weighed(rows, spans, firsts, weights[firsts])


def column_weights(model: Model, texts: Texts, labels: Longs) -> np.ndarray:
    """Return how far the log-odds of each text's label fall without each input column."""
    assert texts.values is not None
    count = texts.values.shape[1] + 1
    variants = texts[np.arange(len(texts)).repeat(count)]
    left_out = np.tile(np.eye(count, count - 1, dtype=bool), (len(texts), 1))
    variants = replace(variants, values=np.where(left_out, ABSENT, texts.values.repeat(count, 0)))
    scores = np.concatenate(
        [model.scored(variants[rows]).scores for rows in model.slices(variants)]
    )
    odds = model.task.evidence(scores, labels.repeat(count)).reshape(-1, count)
    return odds[:, -1:] - odds[:, :-1]


def _falls(
    fast: Model, tokens: Tokens, values: np.ndarray | None, firsts: Longs, columns: Longs
) -> np.ndarray:
    """Return how far the log-odds fall without each word, stored at the word's first token."""
    spaced = np.insert(tokens.chars[: tokens.char_offsets[-1]], tokens.char_offsets[1:], _SPACE)
    data = np.frombuffer(bytearray(spaced.tobytes().decode("utf-32-le"), "utf-8"), np.uint8)
    leads = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
    places = leads[tokens.char_offsets + np.arange(len(tokens.char_offsets))]  # of tokens in data

    sizes = np.diff(tokens.offsets)
    counts = -(-sizes // _PIECE_TOKENS)
    rows = np.repeat(np.arange(len(sizes)), counts)  # of the pieces, which are of even length
    numbers = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    lengths = sizes[rows] // counts[rows] + (numbers < sizes[rows] % counts[rows])
    edges = np.append(0, lengths.cumsum())
    shares = (lengths / sizes[rows]).astype(np.float32)

    weights = np.zeros(len(firsts))
    costs = Texts(data, np.zeros(len(rows), int), np.diff(places[edges]) * (lengths + 1))
    for some in costs.slices(chunk_bytes=4 * CHUNK_BYTES):
        out, bounds, deleted = _variants(data, places, firsts, edges[some.start : some.stop + 1])
        pieces = some.start + (is_whole := deleted < 0).cumsum() - 1
        own = None if values is None else values[rows[pieces]]
        variants = Texts(out, bounds[:-1], bounds[1:], own)
        labels, odds = columns[rows[pieces]], []
        for chunk in fast.slices(variants):
            odds.append(fast.task.evidence(fast.scored(variants[chunk]).scores, labels[chunk]))
        after = np.concatenate(odds)
        falls = (after[is_whole][pieces - some.start] - after) * shares[pieces]
        np.add.at(weights, deleted[~is_whole], falls[~is_whole].astype(float))
    return weights


@kernel
def _firsts(offsets: Longs, keys: Keys) -> Longs:
    firsts, slots = np.empty(len(keys), np.int64), np.empty(2 * len(keys), np.int64)
    for text in range(len(offsets) - 1):
        table = slots[: 2 * (offsets[text + 1] - offsets[text])]
        for slot in range(len(table)):
            table[slot] = -1
        for token in range(offsets[text], offsets[text + 1]):
            slot = int(np.int64(keys[token] >> np.uint64(32))) * len(table) >> 32
            while table[slot] >= 0 and keys[table[slot]] != keys[token]:
                slot = (slot + 1) % len(table)
            if table[slot] < 0:
                table[slot] = token
            firsts[token] = table[slot]
    return firsts


@kernel
def _variants(
    data: Bytes, places: Longs, firsts: Longs, edges: Longs
) -> tuple[Bytes, Longs, Longs]:
    """Write each piece whole, then without each of its words. Return those texts, their bounds,
    and for each the first token of the deleted word, or -1."""
    room, most = 0, edges[-1] - edges[0] + len(edges)
    for piece in range(len(edges) - 1):
        first, last = edges[piece], edges[piece + 1]
        room += (last - first + 1) * (places[last] - places[first])
    out, bounds = np.empty(room, np.uint8), np.zeros(most + 1, np.int64)
    deleted, count = np.empty(most, np.int64), 0
    for piece in range(len(edges) - 1):
        first, last, whole = edges[piece], edges[piece + 1], count
        start, size = places[first], places[last] - places[first]
        for token in range(first - 1, last):
            word, variant = firsts[token] if token >= first else -1, whole
            while variant < count and deleted[variant] != word:
                variant += 1
            at = bounds[variant]
            if variant == count:
                deleted[count], bounds[count + 1], count = word, at + size, count + 1
                for place in range(size):
                    out[np.uint64(at + place)] = data[np.uint64(start + place)]
            if word >= 0:
                for place in range(places[token], places[token + 1]):
                    out[at + place - start] = _SPACE
    return out, bounds[: count + 1], deleted[:count]


def _weigh_again(
    model: Model, text: Texts, spans: Ints, numbers: np.ndarray, weights: np.ndarray, column: int
) -> None:
    """Redo `weights` with the encoder: for every word of a short text, else for the strongest."""
    data = text.data[text.starts[0] : text.ends[0]].tobytes()
    count = max(_LEAST_WORDS, _ENCODED_TOKENS // len(numbers))
    chosen = np.argsort(-np.abs(weights), kind="stable")[:count]
    variants = []
    for number in chosen:
        kept = np.append(0, spans[numbers == number].ravel())
        pieces = zip(kept[::2], [*kept[1::2], len(data)], strict=True)
        variants.append(b" ".join(data[a:b] for a, b in pieces).decode(errors="replace"))
    always, _ = model.using_encoder("always").spread_over(cores())
    values = None if text.values is None else text.values.repeat(len(variants) + 1, 0)
    scores = always.scored(Texts.of([*variants, data.decode(errors="replace")], values)).scores
    odds = model.task.evidence(scores, np.full(len(scores), column))
    weights[chosen] = odds[-1] - odds[:-1]
