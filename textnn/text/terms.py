"""From tokens to the keys of terms: words, word pairs, and words' character n-grams.

Stored models hold these keys: a change to any of them needs a new `tokens.VERSION`.
"""

from typing import NamedTuple

import numpy as np

from textnn.compiled import Codes, Ints, Keys, Longs, helper, kernel, lanes
from textnn.text.splitting import UNSPACED_BIT
from textnn.text.tokens import Tokens

_SHORTEST_GRAM, _LONGEST_GRAM = 3, 5
_START, _END, _GRAM = np.uint64(0x51ED27A1), np.uint64(0xA54FF53A), np.uint64(0x3C6EF372)
_SHAPE, _RUNS, _SHAPES = np.uint64(0x9B05688C), np.uint64(0x1F83D9AB), 3
_ONE = np.uint64(1)
_LEAST_SLOTS = 4096  # so that a short text's terms seldom collide


class Terms(NamedTuple):
    """Each text's distinct words and pairs."""

    offsets: Longs
    keys: Keys
    counts: Ints
    tokens: Ints  # a word's first position; for a pair, the bitwise NOT of its last word's


def distinct_terms(tokens: Tokens, pairs: bool) -> Terms:
    """Return each text's distinct terms.

    Pairs include those with the text's start and end, and triples of graphemes in scripts without
    spaces.
    """
    return Terms(*_distinct(tokens.offsets, tokens.keys, pairs))


def grams(tokens: Tokens, positions: Ints, shapes: bool = False) -> tuple[Longs, Keys]:
    """Return offsets and keys of the n-grams of these tokens; a negative position has none.

    With `shapes`, each token also gets keys for its pattern of letters and digits.
    """
    return _grams(tokens.keys, tokens.chars, tokens.char_offsets, positions, shapes)


@helper
def join_keys(left: np.uint64, right: np.uint64) -> np.uint64:
    mixed = (left * np.uint64(0x9E3779B97F4A7C15) + right) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ mixed >> np.uint64(32)


@helper
def _count(found: tuple, first: int, filled: int, key: np.uint64, source: int) -> int:
    """Count a term of the text whose terms are first:filled, and return the new `filled`."""
    slots, keys, counts, sources = found
    mask, new = np.uint64(len(slots) - 1), np.uint64(filled)
    at = key >> _ONE & mask  # the shift drops UNSPACED_BIT
    # Whether a term is new is unpredictable, so write it either way rather than branch.
    keys[new], counts[new], sources[new] = key, 0, source
    while True:
        is_new = slots[at] < first
        term = lanes.either(is_new, new, np.uint64(slots[at]))
        if keys[term] == key:
            break
        at = at + _ONE & mask
    slots[at] = term
    counts[term] += 1
    return filled + is_new


@kernel
def _distinct(token_offsets: Longs, token_keys: Keys, pairs: bool) -> tuple:
    texts = len(token_offsets) - 1
    room = 3 * len(token_keys) + texts + 1
    offsets = np.zeros(texts + 1, np.int64)
    keys, counts = np.empty(room, np.uint64), np.empty(room, np.int32)
    sources = np.empty(room, np.int32)
    longest = 0
    for text in range(texts):
        longest = max(longest, token_offsets[text + 1] - token_offsets[text])
    size = _LEAST_SLOTS if texts > 1 else 64
    while size < 8 * longest:
        size *= 2
    # Slots hold term numbers, which only rise. Those of earlier texts count as empty, so the table
    # never needs clearing.
    found = np.full(size, -1, np.int32), keys, counts, sources
    filled = 0
    for text in range(texts):
        start, end, first = token_offsets[text], token_offsets[text + 1], filled
        earlier, previous = np.uint64(0), _START
        for token in range(start, end):
            word = token_keys[np.uint64(token)]
            filled = _count(found, first, filled, word, token)
            if pairs:
                pair = join_keys(previous, word)
                filled = _count(found, first, filled, pair, ~token)
                if token > start + 1 and earlier & previous & word & UNSPACED_BIT:
                    filled = _count(found, first, filled, join_keys(earlier, pair), ~token)
            earlier, previous = previous, word
        if pairs and end > start:
            filled = _count(found, first, filled, join_keys(previous, _END), ~(end - 1))
        offsets[text + 1] = filled
    return offsets, keys[:filled], counts[:filled], sources[:filled]


@helper
def _add_shapes(word: Codes, keys: Keys, filled: int) -> int:
    """For fgc6079, add the keys of aaa0000, of a0, and of aaa0000 starting with f."""
    whole, runs, previous = _SHAPE, _RUNS, _START
    for char in word:
        kind = np.uint64(ord("0") <= char <= ord("9"))
        whole, runs = join_keys(whole, kind), runs if kind == previous else join_keys(runs, kind)
        previous = kind
    keys[filled], keys[filled + 1] = whole, runs
    keys[filled + 2] = join_keys(whole, np.uint64(word[0]))
    return filled + _SHAPES


@kernel
def _grams(
    token_keys: Keys, chars: Codes, char_offsets: Ints, positions: Ints, shapes: bool
) -> tuple:
    offsets = np.zeros(len(positions) + 1, np.int64)
    sizes = _LONGEST_GRAM - _SHORTEST_GRAM + 1
    room = longest = filled = 0
    for token in positions:
        length = char_offsets[token + 1] - char_offsets[token] if token >= 0 else 0
        room, longest = room + length * sizes + _SHAPES, max(longest, length)
    keys, edged = np.empty(room, np.uint64), np.full(longest + _LONGEST_GRAM, _END)
    for number, token in enumerate(positions):
        if token >= 0 and not token_keys[token] & UNSPACED_BIT:
            first, at = char_offsets[token], 0
            length = char_offsets[token + 1] - first
            while at < length:  # one place before and one after the word stand for its edges
                edged[np.uint64(at + 1)], at = chars[np.uint64(first + at)], lanes.following(at)
            edged[np.uint64(length + 1)], at = _END, 0
            while at < length:
                key = _GRAM
                for size in range(1, _LONGEST_GRAM + 1):
                    key = join_keys(key, edged[np.uint64(at + size - 1)])
                    if size >= _SHORTEST_GRAM:  # one that runs past the edge is overwritten
                        keys[np.uint64(filled + size - _SHORTEST_GRAM)] = key
                filled, at = filled + min(sizes, length - at), lanes.following(at)
            if shapes:
                filled = _add_shapes(chars[first : first + length], keys, filled)
        offsets[number + 1] = filled
    return offsets, keys[:filled]
