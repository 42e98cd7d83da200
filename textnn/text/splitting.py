"""The tokeniser's kernel. It takes a text in windows of up to 64 bytes, which end at a space.

A window of ASCII has its tokens found all at once, as bit masks. Any other is decoded, folded, and
then walked a character at a time. Where tokens start and end is unpredictable, so these loops
compute rather than branch.
"""

from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from textnn.compiled import Bytes, Codes, Ints, Keys, Longs, helper, kernel, lanes
from textnn.compiled.windows import WINDOW, window_at
from textnn.text.characters import (
    APOSTROPHE,
    FLAG,
    FOLDING_SHIFT,
    JOINER,
    KINDS,
    LETTER,
    MARK,
    ORDER_SHIFT,
    SPACE,
    SYMBOL,
    UNSPACED,
    stored_table,
)

UNSPACED_BIT = np.uint64(1)  # set in the key of a grapheme of an unspaced script, and no other
MAX_TOKEN_CHARS = 64  # the rest of a longer word is ignored; no less than WINDOW

_MAX_CHARS_PER_BYTE = 6  # U+FDFA: three bytes fold to eighteen characters
_FNV_BASIS, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_PIECE = 8  # bytes of ASCII that are hashed at once
_PARTS = 4  # characters of a folding that are copied at once
# In FNV, a zero byte only multiplies the hash by the prime. These modular inverses undo the zero
# padding of a piece with 0 to 8 letters.
_UNPAD = np.array([pow(int(_FNV_PRIME), n - _PIECE, 2**64) for n in range(_PIECE + 1)], np.uint64)
_ONE, _KIND_COUNT = np.uint64(1), np.uint64(len(KINDS))


def _move(token: int, char: int) -> tuple[int, bool]:
    """Given the kinds of a token and the next character: the kind then read, and if it is new."""
    if char == MARK:
        return (LETTER, True) if token == SPACE else (token, False)
    if (token, char) in ((LETTER, LETTER), (SYMBOL, JOINER)):
        return char, False
    if (token == JOINER and char in (SYMBOL, UNSPACED, FLAG)) or token == char == FLAG:
        return SYMBOL, False
    return char, char != SPACE


class CharacterTable(NamedTuple):
    entries: Codes
    foldings: Codes
    next_kinds: Bytes  # by the kinds of a token and of a character
    starts: Bytes


@cache
def full_table() -> CharacterTable:
    moves = np.array([_move(token, char) for token in KINDS for char in KINDS], np.uint8)
    return CharacterTable(*stored_table(), *moves.T.copy())


class _Found(NamedTuple):
    """The arrays of `Tokens`, as they are filled. `spans` is empty if they are not wanted."""

    keys: Keys
    chars: Codes
    char_offsets: Ints
    spans: Annotated[Ints, 2]


class _Scratch(NamedTuple):
    window: Bytes
    codes: Codes  # the character that would start at each of its bytes
    folded: Codes
    sources: Longs  # the byte that each folded character comes from


class _Place(NamedTuple):
    """How far the tokens have come."""

    tokens: int
    chars: int
    kind: int  # of the last token, or SPACE once that has ended
    state: np.uint64  # its hash so far


@kernel
def split_texts(
    data: Bytes, starts: Longs, ends: Longs, table: CharacterTable, with_spans: bool
) -> tuple:
    room = _room(data, starts, ends)
    found = _Found(
        np.empty(room, np.uint64),
        np.empty(room, np.uint32),
        np.empty(room, np.int32),
        np.empty((room * with_spans, 2), np.int32),
    )
    most = WINDOW * _MAX_CHARS_PER_BYTE + _PARTS
    scratch = _Scratch(
        np.zeros(WINDOW + _PIECE, np.uint8),
        np.empty(WINDOW, np.uint32),
        np.empty(most, np.uint32),
        np.empty(most, np.int64),
    )
    offsets, place = np.zeros(len(starts) + 1, np.int64), _Place(0, 0, SPACE, _FNV_BASIS)
    for row in range(len(starts)):
        text, at = data[starts[row] : ends[row]], 0
        place = _Place(place.tokens, place.chars, SPACE, _FNV_BASIS)
        while at < len(text):
            window = lanes.lower_case(window_at(data, starts[row] + at, ends[row]))
            inside = lanes.first_bits(len(text) - at)
            lanes.store(scratch.window, 0, window)
            spaces, leads = (window <= 32) | (window == 127), ~(window - 128 <= 63)
            is_whole = len(text) - at <= WINDOW
            if not is_whole:  # end after the last space, or else before the last character
                size = lanes.bit_length(spaces) or lanes.bit_length(leads >> _ONE) or WINDOW
                inside = lanes.first_bits(size)
            is_plain = not ((window > 127) | (window == 96)) & inside  # a backtick folds
            if is_plain and place.kind == SPACE and (is_whole or spaces):
                place = _add_ascii(found, place, scratch.window, inside & ~spaces, at)
            else:
                count = _fold(scratch, leads & inside, table, at)
                place = _add_folded(found, place, scratch, count, table, text)
            at += lanes.bit_length(inside)
        offsets[row + 1] = place.tokens
    keys, chars, char_offsets, spans = found
    count, char_offsets[place.tokens] = place.tokens, place.chars
    return offsets, keys[:count], chars[: place.chars], char_offsets[: count + 1], spans[:count]


@helper
def _room(data: Bytes, starts: Longs, ends: Longs) -> int:
    """Return a bound on the number of folded characters, and so of tokens."""
    room = 1 + _PIECE
    for row in range(len(starts)):
        room += ends[row] - starts[row]
        for at in range(starts[row], ends[row], WINDOW):
            window, inside = window_at(data, at, ends[row]), lanes.first_bits(ends[row] - at)
            room += lanes.bit_count((window > 127) & inside) * (_MAX_CHARS_PER_BYTE - 1)
    return room


@helper
def _add_ascii(found: _Found, place: _Place, window: Bytes, visible: np.uint64, at: int) -> _Place:
    """Add the tokens of a lower-case window of ASCII, in which each of them ends."""
    chars = lanes.load(window, 0, WINDOW)
    letters = ((chars - 97 <= 25) | (chars - 48 <= 9)) & visible
    words = letters | (chars == 39) & letters << _ONE & letters >> _ONE  # as in "don't"
    symbols = visible & ~words
    firsts, lasts = words & ~(words << _ONE) | symbols, words & ~(words >> _ONE) | symbols
    count, filled = np.uint64(place.tokens), place.chars
    while firsts:
        left, right = lanes.lowest_bit(firsts), lanes.lowest_bit(lasts) + 1
        firsts, lasts, state = firsts & firsts - _ONE, lasts & lasts - _ONE, _FNV_BASIS
        found.char_offsets[count] = filled
        if lanes.seldom(len(found.spans) > 0):
            found.spans[count, 0], found.spans[count, 1] = at + left, at + right
        while True:
            piece, size = lanes.load(window, left, _PIECE), min(right - left, _PIECE)
            lanes.store(found.chars, filled, lanes.converted(piece, np.uint32))
            state, filled, left = _steps(state, window, left, size), filled + size, left + _PIECE
            if left >= right:
                break
        found.keys[count], count = _key(state, LETTER), count + _ONE
    return _Place(int(np.int64(count)), filled, SPACE, _FNV_BASIS)


@helper
def _fold(scratch: _Scratch, leads: np.uint64, table: CharacterTable, at: int) -> int:
    """Fold the characters that start at the window's `leads`. Return how many that gives."""
    _decode(scratch.window, scratch.codes)
    count = 0
    while leads:
        lead, leads = lanes.lowest_bit(leads), leads & leads - _ONE
        code = scratch.codes[np.uint64(lead)]
        folding = np.uint64(table.entries[code] >> FOLDING_SHIFT)
        parts = int(np.int64(table.foldings[folding]))
        _copy_parts(scratch, count, table, folding + _ONE, at + lead)
        if lanes.seldom(parts > _PARTS):
            for part in range(_PARTS, parts, _PARTS):
                _copy_parts(scratch, count + part, table, folding + np.uint64(1 + part), at + lead)
        first = lanes.either(folding > 0, table.foldings[folding + _ONE], code)
        scratch.folded[np.uint64(count)], count = first, count + parts
    return count


@helper
def _copy_parts(
    scratch: _Scratch, to: int, table: CharacterTable, first: np.uint64, source: int
) -> None:
    """What is copied past a folding's end will be overwritten."""
    lanes.store(scratch.folded, to, lanes.load(table.foldings, first, _PARTS))
    lanes.store(scratch.sources, to, lanes.spread(source, _PARTS))


@helper
def _decode(window: Bytes, codes: Codes) -> None:
    """Decode UTF-8 from every byte at once. Only the results for lead bytes mean anything."""
    lead = lanes.load(window, 0, WINDOW)
    one = lanes.converted(lead, np.uint32)
    two = (one << 6) + lanes.converted(lanes.load(window, 1, WINDOW), np.uint32)
    three = (two << 6) + lanes.converted(lanes.load(window, 2, WINDOW), np.uint32)
    four = (three << 6) + lanes.converted(lanes.load(window, 3, WINDOW), np.uint32)
    # Subtracting removes the bits that mark each length.
    shorter = lanes.only(one, lead <= 0x7F) + lanes.only(two - 0x3080, lead - 0xC0 <= 0x1F)
    longer = lanes.only(three - 0xE2080, lead - 0xE0 <= 0xF)
    lanes.store(codes, 0, shorter + longer + lanes.only(four - 0x3C82080, lead > 0xEF))


@helper
def _add_folded(
    found: _Found, place: _Place, scratch: _Scratch, count: int, table: CharacterTable, text: Bytes
) -> _Place:
    """Most windows need no spans and cannot overfill a token, so they get a loop without either."""
    carried = place.chars - found.char_offsets[place.tokens - 1] if place.kind != SPACE else 0
    if lanes.seldom(len(found.spans) > 0 or carried + count > MAX_TOKEN_CHARS):
        return _walk(found, place, scratch, count, table, text, True)
    return _walk(found, place, scratch, count, table, text, False)


@helper
def _walk(
    found: _Found,
    place: _Place,
    scratch: _Scratch,
    count: int,
    table: CharacterTable,
    text: Bytes,
    is_careful: bool,
) -> _Place:
    """Add each folded character to the last token, or start a new one with it."""
    tokens, filled, state = np.uint64(place.tokens), np.uint64(place.chars), place.state
    token, previous = np.uint64(place.kind), np.uint64(0)
    if token != SPACE:
        previous = _order(table.entries[found.chars[filled - _ONE]])
    for at in range(np.uint64(count)):
        code = scratch.folded[at]
        char, order = np.uint64(table.entries[code] & 0xF), _order(table.entries[code])
        if lanes.seldom((char == APOSTROPHE) | (char == JOINER)):
            after = np.uint64(_kind_at(text, _end(text, scratch.sources[at]), table))
            if char == JOINER and not token == after == SYMBOL:
                continue  # it binds emoji together, and is invisible elsewhere
            char = np.uint64(LETTER) if token == after == LETTER else char  # as in "don't"
        move = token * _KIND_COUNT + char
        token, starts = np.uint64(table.next_kinds[move]), np.uint64(table.starts[move])
        found.char_offsets[tokens], tokens = filled, tokens + starts
        # A space writes its key and its character past the end.
        is_visible = np.uint64(token != SPACE)
        own = tokens - is_visible
        if is_careful and len(found.spans):
            found.spans[own, 0] = scratch.sources[at] if starts else found.spans[own, 0]
            found.spans[own, 1] = _end(text, scratch.sources[at])
        if is_careful and np.int64(filled) - found.char_offsets[own] >= MAX_TOKEN_CHARS:
            continue
        found.chars[filled], state = code, _step(lanes.either(starts > 0, _FNV_BASIS, state), code)
        if lanes.seldom(order - _ONE < previous):  # an order of 0 wraps around
            state = _place_mark(found.chars, np.uint64(found.char_offsets[own]), filled, table)
            order = _order(table.entries[found.chars[filled]])
        found.keys[own], filled, previous = _key(state, token), filled + is_visible, order
    return _Place(int(np.int64(tokens)), int(np.int64(filled)), int(np.int64(token)), state)


@helper
def _order(entry: int) -> np.uint64:
    return np.uint64(entry >> ORDER_SHIFT & 0xFF)


@helper
def _place_mark(
    chars: Codes, first: np.uint64, last: np.uint64, table: CharacterTable
) -> np.uint64:
    """Move the last mark of a token into canonical order, and return the token's new hash."""
    at, mark, entries = last, chars[last], table.entries
    while at > first and _order(entries[chars[at - _ONE]]) > _order(entries[mark]):
        chars[at], at = chars[at - _ONE], at - _ONE
    chars[at], state = mark, _FNV_BASIS
    for index in range(first, last + _ONE):
        state = _step(state, chars[index])
    return state


@helper
def _end(text: Bytes, at: int) -> int:
    """Return the position after the character that starts at this one."""
    lead = text[np.uint64(at)]
    return at + 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@helper
def _kind_at(text: Bytes, at: int, table: CharacterTable) -> int:
    """Return the kind that the character at a position starts with, once folded."""
    if at >= len(text):
        return SPACE
    end = min(_end(text, at), len(text))
    code = np.int64(text[np.uint64(at)]) & (0xFF >> end - at)
    for inner in range(at + 1, end):
        code = code << 6 | np.int64(text[np.uint64(inner)]) & 0x3F
    folding = table.entries[code] >> FOLDING_SHIFT
    if folding and table.foldings[folding]:
        code = np.int64(table.foldings[folding + 1])
    return table.entries[code] & 0xF


@helper
def _step(state: np.uint64, code: int) -> np.uint64:
    return (state ^ np.uint64(code)) * _FNV_PRIME


@helper
def _steps(state: np.uint64, letters: Bytes, at: int, size: int) -> np.uint64:
    """Hash one to eight letters, without branching on how many there are."""
    piece = lanes.word(letters, at) & lanes.first_bits(8 * size)
    for place in range(_PIECE):
        state = _step(state, piece >> np.uint64(8 * place) & np.uint64(0xFF))
    return state * _UNPAD[np.uint64(size)]


@helper
def _key(state: np.uint64, kind: Any) -> np.uint64:
    state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (state ^ state >> np.uint64(29)) & ~UNSPACED_BIT | np.uint64(kind == UNSPACED)
