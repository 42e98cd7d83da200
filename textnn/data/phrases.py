"""Turns texts into word trigrams, called phrases, for finding near-duplicates.

Numbers are left out, and so are a few words that no other text uses. Copies of a text typically
differ in just those: reference numbers, dates, names and typos.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textnn.compiled import Codes, Ints, Keys, Longs, helper, kernel, lanes
from textnn.support.threads import cores, in_order
from textnn.text.terms import join_keys
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize

Shorts = NDArray[np.uint16]
MAX_COUNT = 0xFFFF

# A longer text is sampled down to about this many phrases; fewer, where texts are many.
_MOST_SAMPLED, _LEAST_SAMPLED, _ALL_SAMPLED = 256, 64, 50_000_000
_MAX_STRAY_WORDS = 3  # if more of a text's words occur in no other text, they are kept as content
# Entries of the `users` table, for a word in no text or in several. Any other value is a hash of
# the only text that has the word.
_UNUSED, _SEVERAL = 0, 1
_EDGE = np.uint64(0)
_ZERO, _NINE = ord("0"), ord("9")
_AHEAD = 24


class Phrases(NamedTuple):
    """A phrase for each word: the word and its two neighbours."""

    offsets: Longs  # text i has phrases offsets[i]:offsets[i + 1]
    keys: Codes
    words: Shorts  # a hash of the middle word
    limits: Longs  # text i keeps the keys below limits[i], so long texts sample the same phrases
    counts: Shorts  # how many texts have a phrase, by its key's low bits


def distinct_phrases(texts: Texts) -> tuple[Phrases, Longs]:
    """Return the distinct texts' phrases, and which of those texts each row is."""
    users, fingerprints, total = _table(texts.size // 16, np.uint32), [], 0
    for tokens in in_order(tokenize, texts.chunks(), cores()):
        fingerprints.append(tokens.fingerprints())
        _note_users(tokens.offsets, tokens.keys, fingerprints[-1], users)
        total += len(tokens.keys)
    _, firsts, copies = np.unique(
        np.concatenate(fingerprints), return_index=True, return_inverse=True
    )
    is_first = np.zeros(len(texts), bool)
    is_first[firsts] = True
    counts = _table(total, np.uint16)
    sample = min(max(_ALL_SAMPLED // len(firsts), _LEAST_SAMPLED), _MOST_SAMPLED)
    columns = [bytearray() for _ in range(4)]  # they grow in place, with no second copy

    def words_of(chunk: Texts) -> tuple[Longs, Keys]:
        tokens = tokenize(chunk)
        return _words(tokens.offsets, tokens.keys, tokens.chars, tokens.char_offsets, users)

    for offsets, words in in_order(words_of, texts[is_first].chunks(), cores()):
        parts = _phrases(offsets, words, counts, sample)
        for column, part in zip(columns, parts, strict=True):
            column += part.data
    sizes, keys, middles, limits = (
        np.frombuffer(column, part.dtype) for column, part in zip(columns, parts, strict=True)
    )
    phrases = Phrases(np.append(0, sizes.cumsum()), keys, middles, limits, counts)
    return phrases, (is_first.cumsum() - 1)[firsts][copies]


def _table(items: int, dtype: type) -> np.ndarray:
    """Return a hash table, with spare room if it is small. Collisions only inflate counts a bit."""
    return np.zeros(1 << min(32 * items, (1 << 20) + items // 4).bit_length(), dtype)


@helper
def _user_slot(word: np.uint64, users: Codes) -> np.uint64:
    return word >> np.uint64(32) & np.uint64(len(users) - 1)


@kernel
def _note_users(offsets: Longs, tokens: Keys, fingerprints: Keys, users: Codes) -> None:
    for text in range(len(fingerprints)):
        user = np.uint32(fingerprints[text]) | np.uint32(_SEVERAL + 1)
        for at in range(offsets[text], offsets[text + 1]):
            lanes.prefetch(users, _user_slot(tokens[min(at + _AHEAD, len(tokens) - 1)], users))
            slot = _user_slot(tokens[at], users)
            users[slot] = user if users[slot] == _UNUSED or users[slot] == user else _SEVERAL


@kernel
def _words(offsets: Longs, tokens: Keys, chars: Codes, char_offsets: Ints, users: Codes) -> tuple:
    """Return offsets and keys of the tokens that are not left out."""
    digits = np.zeros(len(chars) + 1, np.int32)  # a running count of the digits
    for at, char in enumerate(chars):
        digits[at + 1] = digits[at] + (np.uint32(char - _ZERO) <= _NINE - _ZERO)
    numbers, strays = np.empty(len(tokens), np.bool_), np.empty(len(tokens), np.bool_)
    for at, token in enumerate(tokens):
        start, end = np.uint64(char_offsets[at]), np.uint64(char_offsets[at + 1])
        numbers[at] = digits[end] > digits[start]
        strays[at] = (users[_user_slot(token, users)] != _SEVERAL) & ~numbers[at]
    kept_offsets, kept = np.zeros(len(offsets), np.int64), np.empty(len(tokens), np.uint64)
    filled = 0
    for text in range(len(offsets) - 1):
        places = range(np.uint64(offsets[text]), np.uint64(offsets[text + 1]))
        stray_words = 0
        for at in places:
            stray_words += strays[at]
        # A short text's rare words carry its meaning: "cancel my order", "track my order".
        incidental = stray_words <= min(_MAX_STRAY_WORDS, len(places) // 3 - 1)
        for at in places:
            kept[np.uint64(filled)] = tokens[at]
            filled += not (numbers[at] | strays[at] & incidental)
        kept_offsets[text + 1] = filled
    return kept_offsets, kept[:filled]


@kernel
def _phrases(offsets: Longs, words: Keys, counts: Shorts, sample: int) -> tuple:
    """Count every phrase, and return each text's sample: sizes, keys, middle words and limits."""
    keys, middles = np.empty(len(words), np.uint32), np.empty(len(words), np.uint16)
    for text in range(len(offsets) - 1):
        before, end = _EDGE, np.uint64(offsets[text + 1])
        for at in range(np.uint64(offsets[text]), end):
            after = words[at + np.uint64(1)] if at + np.uint64(1) < end else _EDGE
            keys[at], before = join_keys(join_keys(before, words[at]), after), words[at]
    sizes, limits = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.int64)
    counted, mask, filled = np.full(1 << 12, -1), np.uint32(len(counts) - 1), 0
    for text in range(len(sizes)):
        limit, first = 2**32 * sample // max(offsets[text + 1] - offsets[text], sample), filled
        for at in range(offsets[text], offsets[text + 1]):
            lanes.prefetch(counts, keys[np.uint64(min(at + _AHEAD, len(keys) - 1))] & mask)
            key, new = keys[np.uint64(at)], np.uint64(filled)
            stamp, place = text << 32 | key, key & np.uint32(len(counted) - 1)
            fresh, counted[place] = counted[place] != stamp, stamp  # a text counts once
            counts[key & mask] += fresh & (counts[key & mask] < MAX_COUNT)
            keys[new], middles[new] = key, words[np.uint64(at)] >> np.uint64(16)
            filled += key < limit
        sizes[text], limits[text] = filled - first, limit
    return sizes, keys[:filled], middles[:filled], limits
