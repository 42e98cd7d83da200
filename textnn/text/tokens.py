"""The one tokeniser, for embed, train and predict.

Text is case-folded and decomposed (NFKD) through a frozen table, then split into words, single
symbols or emoji, and single graphemes of the scripts that have no spaces.
"""

import unicodedata
from typing import NamedTuple

import numpy as np

from textnn.compiled import Codes, Ints, Keys, Longs, kernel
from textnn.support.threads import cores, in_order
from textnn.text.splitting import full_table, split_texts
from textnn.text.texts import CHUNK_BYTES, Texts

# Models store keys, not words, so the keys of tokens and of terms are part of their file format.
VERSION = 1  # raise it if any key changes


class Tokens(NamedTuple):
    """The tokens of several texts, end to end."""

    offsets: Longs  # text i has tokens offsets[i]:offsets[i + 1]
    keys: Keys  # a token's hash; see splitting.UNSPACED_BIT
    chars: Codes
    char_offsets: Ints  # token j is chars[char_offsets[j]:char_offsets[j + 1]]
    spans: Ints  # token j came from bytes spans[j, 0]:spans[j, 1] of its text, if asked for

    def words(self, positions: np.ndarray) -> list[str]:
        """Return the tokens at these positions as strings, in decomposed form (NFKD)."""
        letters = self.chars.tobytes().decode("utf-32-le")
        starts, ends = self.char_offsets[positions], self.char_offsets[positions + 1]
        bounds = zip(starts.tolist(), ends.tolist(), strict=True)
        return [letters[start:end] for start, end in bounds]

    def fingerprints(self) -> Keys:
        """Return a key for each text that depends on its tokens and their order; 0 if empty."""
        return _fingerprints(self.offsets, self.keys)

    @classmethod
    def of_words(cls, words: list[str], keys: Keys) -> "Tokens":
        """Turn token strings back into `Tokens`, as texts of one token each."""
        chars = np.frombuffer(bytearray("".join(words), "utf-32-le"), np.uint32)
        char_offsets = np.cumsum([0, *map(len, words)], dtype=np.int32)
        return cls(np.arange(len(words) + 1), keys, chars, char_offsets, np.empty((0, 2), np.int32))


def composed(words: list[str]) -> list[str]:
    """Recompose tokens (NFC), which is how people type them."""
    return [unicodedata.normalize("NFC", word) for word in words]


def tokenize(texts: Texts, with_spans: bool = False) -> Tokens:
    return Tokens(*split_texts(texts.data, texts.starts, texts.ends, full_table(), with_spans))


def fingerprints(texts: Texts) -> Keys:
    """Return a key for each text, equal where texts have the same tokens."""
    threads = min(cores(), 1 + texts.size // CHUNK_BYTES)
    found = in_order(lambda chunk: tokenize(chunk).fingerprints(), texts.chunks(), threads)
    return np.concatenate([np.empty(0, np.uint64), *found])


def split(text: str) -> list[str]:
    """Return one text's tokens as strings."""
    tokens = tokenize(Texts.of([text]))
    return composed(tokens.words(np.arange(len(tokens.keys))))


def word_keys(words: list[str]) -> Keys:
    """Return each word's key, or 0 where a word is not exactly one token."""
    keys = np.zeros(len(words), np.uint64)
    texts = Texts.of(words)
    for rows in texts.slices():
        tokens = tokenize(texts[rows])
        single = np.diff(tokens.offsets) == 1
        keys[rows][single] = tokens.keys[tokens.offsets[:-1][single]]
    return keys


@kernel
def _fingerprints(offsets: Longs, keys: Keys) -> Keys:
    sums = np.zeros(len(offsets) - 1, np.uint64)
    for text in range(len(sums)):
        for place, key in enumerate(keys[offsets[text] : offsets[text + 1]]):
            mixed = key * np.uint64(2 * place + 1)
            sums[text] += mixed ^ mixed >> np.uint64(29)
    return sums
