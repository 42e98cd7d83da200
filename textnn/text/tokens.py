"""The one tokeniser, for embed, train and predict.

Text is case-folded and decomposed (NFKD) through a frozen table, then split into words, single
symbols or emoji, and single graphemes of the scripts that have no spaces.
"""

import unicodedata
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Bytes, Codes, Ints, Keys, Longs, helper, kernel, lanes
from textnn.support.threads import cores, in_order
from textnn.text.texts import CHUNK_BYTES, Texts

# Models store keys, not words, so the keys of tokens and of terms are part of their file format.
VERSION = 1  # raise it if any key changes
UNSPACED_BIT = np.uint64(1)  # set in the key of a grapheme of an unspaced script, and no other
TABLE_PATH = Path(__file__).with_name("characters.npz")
MAX_TOKEN_CHARS = 64  # the rest of a longer word is ignored

# A table entry packs a kind, a combining order, and where the character's folding is.
SPACE, LETTER, MARK, SYMBOL, UNSPACED, APOSTROPHE, JOINER, FLAG = range(8)
ORDER_SHIFT, FOLDING_SHIFT = 4, 12
_JOINING = [  # pairs of the current token's kind and a kind of character that extends it
    (LETTER, LETTER),
    (FLAG, FLAG),
    *((JOINER, kind) for kind in (SYMBOL, UNSPACED, FLAG)),
    *((kind, MARK) for kind in range(8) if kind != SPACE),
]
_JOINS = np.uint64(sum(1 << 8 * current + kind for current, kind in _JOINING))
_MAX_CHARS_PER_BYTE = 6  # U+FDFA: three bytes fold to eighteen characters
_FNV_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_WINDOW = 64  # bytes that are classified at once; no more than MAX_TOKEN_CHARS
_PIECE = 8  # bytes that are hashed at once
# In FNV, a zero byte only multiplies the hash by the prime. These modular inverses undo the zero
# padding of a piece with 0 to 8 letters.
_UNPAD = np.array([pow(int(_FNV_PRIME), n - _PIECE, 2**64) for n in range(_PIECE + 1)], np.uint64)
_ONE = np.uint64(1)


class Tokens(NamedTuple):
    """The tokens of several texts, end to end."""

    offsets: Longs  # text i has tokens offsets[i]:offsets[i + 1]
    keys: Keys  # a token's hash; see UNSPACED_BIT
    chars: Codes
    char_offsets: Ints  # token j is chars[char_offsets[j]:char_offsets[j + 1]]
    spans: Ints  # token j came from bytes spans[j, 0]:spans[j, 1] of its text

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
        spans = np.zeros((len(words), 2), np.int32)
        return cls(np.arange(len(words) + 1), keys, chars, char_offsets, spans)


def composed(words: list[str]) -> list[str]:
    """Recompose tokens (NFC), which is how people type them."""
    return [unicodedata.normalize("NFC", word) for word in words]


def tokenize(texts: Texts) -> Tokens:
    return Tokens(*_split(texts.data, texts.starts, texts.ends, *_table()))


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


@cache
def _table() -> tuple[Codes, Codes]:
    with np.load(TABLE_PATH) as stored:
        return np.repeat(stored["entries"], stored["runs"]), stored["foldings"]


@helper
def _decode(data: Bytes, at: int) -> tuple[int, int]:
    """Return the code point at a position of valid UTF-8, and the position after it."""
    lead = int(np.int64(data[np.uint64(at)]))
    if lead < 0x80:
        return lead, at + 1
    code = lead << 6 | int(np.int64(data[np.uint64(at + 1)])) & 0x3F
    if lead < 0xE0:
        return code & 0x7FF, at + 2
    code = code << 6 | int(np.int64(data[np.uint64(at + 2)])) & 0x3F
    if lead < 0xF0:
        return code & 0xFFFF, at + 3
    return (code << 6 | int(np.int64(data[np.uint64(at + 3)])) & 0x3F) & 0x1FFFFF, at + 4


@helper
def _step(state: np.uint64, code: int) -> np.uint64:
    return (state ^ np.uint64(code)) * _FNV_PRIME


@helper
def _finish(state: np.uint64, kind: int) -> np.uint64:
    state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    state ^= state >> np.uint64(29)
    return state | UNSPACED_BIT if kind == UNSPACED else state & ~UNSPACED_BIT


@helper
def _place_mark(chars: Codes, first: int, last: int, entries: Codes) -> np.uint64:
    """Move the last mark of a token into canonical order, and return the token's new hash."""
    at, mark = last, chars[last]
    order = entries[mark] >> ORDER_SHIFT & 0xFF
    while order and at > first and entries[chars[at - 1]] >> ORDER_SHIFT & 0xFF > order:
        chars[at] = chars[at - 1]
        at -= 1
    chars[at] = mark
    state = _FNV_BASIS
    for index in range(first, last + 1):
        state = _step(state, chars[index])
    return state


@helper
def _kind_at(data: Bytes, at: int, end: int, entries: Codes, foldings: Codes) -> int:
    """Return the kind of the next character once folded."""
    if at >= end:
        return SPACE
    entry = entries[_decode(data, at)[0]]
    folding = entry >> FOLDING_SHIFT
    if folding and foldings[folding]:
        entry = entries[foldings[folding + 1]]
    return entry & 0xF


@helper
def _window(data: Bytes, at: int, end: int) -> tuple[Any, np.uint64]:
    """Return the bytes from a position on, and a bit for each of them that comes before `end`."""
    inside = lanes.first_bits(end - at)
    if at + _WINDOW <= len(data):
        return lanes.load(data, at, _WINDOW), inside
    return lanes.load_first(data, at, lanes.spread(np.uint8(0), _WINDOW), end - at), inside


@helper
def _ascii_tokens(window: Any, inside: np.uint64, is_last: bool) -> tuple:
    """Return bit masks of the first and last bytes of the tokens in a lower-case window.

    They stop short of any word that needs the Unicode table or may continue past the window. Also
    return how many bytes they cover.
    """
    spaces = (window <= 32) | (window == 127)
    folding = ((window > 127) | (window == 96)) & inside  # a backtick is an apostrophe
    if folding or not is_last:
        before = spaces & inside & (folding - _ONE) & ~folding
        inside = lanes.first_bits(lanes.bit_length(before))
    letters = ((window - 97 <= 25) | (window - 48 <= 9)) & inside
    words = letters | (window == 39) & letters << _ONE & letters >> _ONE
    symbols = inside & ~(words | spaces)
    firsts, lasts = words & ~(words << _ONE) | symbols, words & ~(words >> _ONE) | symbols
    return firsts, lasts, lanes.bit_length(inside)


@helper
def _steps(state: np.uint64, letters: Bytes, at: int, size: int) -> np.uint64:
    """Hash one to eight letters, without branching on how many there are."""
    piece = lanes.word(letters, at) & lanes.first_bits(8 * size)
    for place in range(_PIECE):
        state = _step(state, piece >> np.uint64(8 * place) & np.uint64(0xFF))
    return state * _UNPAD[np.uint64(size)]


@kernel
def _split(data: Bytes, starts: Longs, ends: Longs, entries: Codes, foldings: Codes) -> tuple:
    room = 1 + _PIECE
    for row in range(len(starts)):
        room += ends[row] - starts[row]
        for at in range(starts[row], ends[row], _WINDOW):
            window, inside = _window(data, at, ends[row])
            room += lanes.bit_count((window > 127) & inside) * (_MAX_CHARS_PER_BYTE - 1)
    offsets = np.zeros(len(starts) + 1, np.int64)
    keys, chars = np.empty(room, np.uint64), np.empty(room, np.uint32)
    char_offsets, spans = np.empty(room, np.int32), np.empty((room, 2), np.int32)
    letters = np.zeros(_WINDOW + _PIECE, np.uint8)
    # For the current token, `first` is its start in `chars` and `highest` its top combining class.
    count = filled = first = highest = 0
    state = _FNV_BASIS
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        at = start
        current = SPACE  # the kind of the token being read
        while at < end:
            source = at
            # Most text is ASCII, whose tokens are found a window at a time.
            if current == SPACE and data[np.uint64(at)] < 128:
                window, inside = _window(data, at, end)
                window = lanes.lower_case(window)
                firsts, lasts, settled = _ascii_tokens(window, inside, end - at <= _WINDOW)
                lanes.store(letters, 0, window)
                while firsts:
                    left, right = lanes.lowest_bit(firsts), lanes.lowest_bit(lasts) + 1
                    firsts, lasts = firsts & firsts - _ONE, lasts & lasts - _ONE
                    new, state, place = np.uint64(count), _FNV_BASIS, left
                    char_offsets[new] = filled
                    spans[new, 0], spans[new, 1] = at - start + left, at - start + right
                    while True:
                        piece, size = lanes.load(letters, place, _PIECE), min(right - place, _PIECE)
                        lanes.store(chars, filled, lanes.converted(piece, np.uint32))
                        state = _steps(state, letters, place, size)
                        filled, place = filled + size, place + _PIECE
                        if place >= right:
                            break
                    keys[new] = _finish(state, LETTER)
                    count += 1
                if settled:
                    at += settled
                    continue
            code, at = _decode(data, at)
            folding = np.int64(entries[np.uint64(code)] >> FOLDING_SHIFT)
            parts = np.int64(foldings[folding]) if folding else 1
            for part in range(parts):
                if folding:
                    code = int(np.int64(foldings[folding + 1 + part]))
                entry = int(np.int64(entries[np.uint64(code)]))
                kind, order = entry & 0xF, entry >> ORDER_SHIFT & 0xFF
                if kind == SPACE:
                    current = SPACE
                    continue
                if kind == APOSTROPHE:  # inside a word, as in "don't"
                    joins = current == _kind_at(data, at, end, entries, foldings) == LETTER
                elif kind == JOINER:  # binds emoji together, and is invisible elsewhere
                    if current != SYMBOL or _kind_at(data, at, end, entries, foldings) != SYMBOL:
                        continue
                    joins, current = True, JOINER
                else:
                    joins = bool(_JOINS >> np.uint64(8 * current + kind) & _ONE)
                    if current >= JOINER and joins and kind != MARK:
                        current = SYMBOL
                # In scripts such as Thai, token starts are unpredictable, so this avoids branches.
                new = np.uint64(count)
                char_offsets[new], spans[new, 0] = filled, source - start
                current = lanes.either(joins, current, LETTER if kind == MARK else kind)
                first, state = (
                    lanes.either(joins, first, filled),
                    lanes.either(joins, state, _FNV_BASIS),
                )
                count += not joins
                if filled - first < MAX_TOKEN_CHARS:
                    chars[np.uint64(filled)], state = code, _step(state, code)
                    if (order > 0) & (order < highest * joins) and kind == MARK:
                        state = _place_mark(chars, first, filled, entries)
                    filled, highest = filled + 1, max(order, highest * joins)
                keys[np.uint64(count - 1)] = _finish(state, current)
                spans[np.uint64(count - 1), 1] = at - start
        offsets[row + 1] = count
    char_offsets[count] = filled
    return offsets, keys[:count], chars[:filled], char_offsets[: count + 1], spans[:count]


@kernel
def _fingerprints(offsets: Longs, keys: Keys) -> Keys:
    sums = np.zeros(len(offsets) - 1, np.uint64)
    for text in range(len(sums)):
        for place, key in enumerate(keys[offsets[text] : offsets[text + 1]]):
            mixed = key * np.uint64(2 * place + 1)
            sums[text] += mixed ^ mixed >> np.uint64(29)
    return sums
