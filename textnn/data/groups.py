"""Finds near-duplicate texts, which a split must keep on one side.

Each text is compared only with the few shorter ones that share its rarest phrases (word trigrams),
so the cost is linear. Two texts are linked when the phrases that they share outweigh those that
they do not, and rarer phrases weigh more. The groups are the connected components of the links.
"""

from typing import NamedTuple

import numpy as np

from textnn.compiled import Codes, Floats, Ints, Longs, helper, kernel, lanes
from textnn.data.phrases import MAX_COUNT, Phrases, Shorts, distinct_phrases
from textnn.text.texts import Texts

_BOILERPLATE_SHARE = 0.1  # a phrase in more than this share of the texts is boilerplate
# A passage in more texts than this is taken for a signature or footer, not a quotation. It does not
# link texts that also have content of their own.
_MAX_QUOTES = 8
# A run of this many unshared phrases is content of a text's own, which the code calls a message. A
# shorter run is just a name or an edit.
_MESSAGE_PHRASES = 5
_MOVED = 0.2  # scales an unshared phrase's weight if the other text has its middle word elsewhere
# To link two texts, their shared weight must reach _FLOOR, plus _LESSER times the smaller of their
# unshared weights, plus _GREATER times the larger. The larger is capped, since a reply of any
# length may quote the other text.
_FLOOR, _LESSER, _GREATER, _GREATER_CAP = 1.0, 1.5, 0.3, 2.0

_NOMINEES = 3
_LEAST_OVERLAP = 0.1  # pairs that share less of the shorter text's phrases are skipped
_KEYS = 2**32


class _Rarity(NamedTuple):
    weights: Floats  # by document frequency: 1 for a phrase in two texts, about 0 for one in all
    boilerplate: int  # the document frequency from which a phrase is boilerplate


class _Overlap(NamedTuple):
    """One text's phrases, weighed against another's."""

    shared: float
    rare: float  # the part of `shared` from phrases that few other texts have
    own: float
    has_message: bool


def near_duplicates(texts: Texts) -> np.ndarray:
    """Return a group number for each row, counting from 0. Copies and near-copies share one."""
    if not len(texts):
        return np.zeros(0, np.int64)
    phrases, distinct = distinct_phrases(texts)
    lengths = (np.diff(phrases.offsets) * _KEYS // phrases.limits).clip(max=0xFFFF)
    shortest_first = np.argsort(lengths.astype(np.uint16), kind="stable")
    roots = _link(*phrases, *_rarity(len(lengths)), lengths, shortest_first)
    numbers = np.cumsum(roots == np.arange(len(roots))) - 1
    groups, is_blank = numbers[roots[distinct]], texts.starts == texts.ends
    if texts.values is None or not is_blank.any():
        return groups
    groups[is_blank] = -1 - np.flatnonzero(is_blank)  # records with no text are not duplicates
    return np.unique(groups, return_inverse=True)[1]


def _rarity(texts: int) -> _Rarity:
    weights = np.log((texts + 2) / np.arange(MAX_COUNT + 1).clip(1, texts)) / np.log(texts / 2 + 1)
    boilerplate = np.clip(_BOILERPLATE_SHARE * texts, 2 * _MAX_QUOTES, MAX_COUNT)
    return _Rarity(weights.astype(np.float32), int(boilerplate))


@helper
def _fetch_text(phrases: Phrases, text: int) -> None:
    lanes.prefetch(phrases.keys, phrases.offsets[text])
    lanes.prefetch(phrases.words, phrases.offsets[text])
    lanes.prefetch(phrases.limits, text)


@helper
def _fetch_slots(phrases: Phrases, text: int, table: np.ndarray) -> None:
    for at in range(np.uint64(phrases.offsets[text]), np.uint64(phrases.offsets[text + 1])):
        lanes.prefetch(table, phrases.keys[at] & np.uint32(len(table) - 1))


@helper
def _mark(phrases: Phrases, text: int, marks: Ints) -> None:
    """Write a text's number into `marks` at its phrases and words. Old marks need no clearing."""
    for at in range(np.uint64(phrases.offsets[text]), np.uint64(phrases.offsets[text + 1])):
        marks[0, np.uint16(phrases.keys[at])] = marks[1, phrases.words[at]] = text


@helper
def _worth_weighing(phrases: Phrases, text: int, other: int, marks: Ints) -> bool:
    """Whether a text shares enough phrases with `other`, which is in `marks`, to compare them."""
    keys, shared = phrases.keys[phrases.offsets[text] : phrases.offsets[text + 1]], 0
    for key in keys:
        shared += marks[0, np.uint16(key)] == other
    return shared > 1 and shared >= _LEAST_OVERLAP * len(keys) * phrases.limits[other] / _KEYS


@helper
def _weigh(phrases: Phrases, rarity: _Rarity, text: int, other: int, marks: Ints) -> _Overlap:
    """Sum the weights of a text's shared and unshared phrases. `other` must be in `marks`.

    Shared weights are squared, so that common phrases are weak evidence.
    """
    limit = min(phrases.limits[text], phrases.limits[other])
    scale = _KEYS / limit  # how many phrases each sampled one represents
    first, last = phrases.offsets[text], phrases.offsets[text + 1] - 1
    shared = formulaic = rare = own = run = 0.0
    length, longest, framed = 0, 0, False
    for at in range(first, last + 1):
        key = phrases.keys[at]
        if key >= limit:
            continue
        count = phrases.counts[key & np.uint32(len(phrases.counts) - 1)]
        weight, boilerplate = rarity.weights[count], count >= rarity.boilerplate
        if marks[0, np.uint16(key)] == other:
            square = scale * weight * weight
            shared += 0 if boilerplate else square
            formulaic += square if boilerplate else 0
            rare += square if count <= _MAX_QUOTES else 0
            # A few unshared words next to boilerplate just fill in a template, so ignore them.
            if length * scale >= _MESSAGE_PHRASES or not (framed or boilerplate):
                own += run
            run, length, framed = 0.0, 0, boilerplate
        elif not boilerplate:
            length += 1
            longest = max(longest, length)
            if marks[1, phrases.words[at]] != other:
                run += scale * weight
            elif first < at < last:  # a quotation's first and last phrases always differ
                run += scale * weight * _MOVED
    if length * scale >= _MESSAGE_PHRASES or not framed:
        own += run
    return _Overlap(shared + min(formulaic, _FLOOR), rare, own, longest * scale >= _MESSAGE_PHRASES)


@helper
def _alike(phrases: Phrases, rarity: _Rarity, short: int, long: int, marks: Ints) -> bool:
    """Whether two texts are near-duplicates. The longer is in `marks[0]`."""
    if not _worth_weighing(phrases, short, long, marks[0]):
        return False
    _fetch_slots(phrases, short, phrases.counts)
    one = _weigh(phrases, rarity, short, long, marks[0])
    quoted_whole = one.own == 0 and one.rare > 0
    if (one.rare if one.has_message and not quoted_whole else one.shared) < _FLOOR:
        return False
    _mark(phrases, short, marks[1])
    other = _weigh(phrases, rarity, long, short, marks[1])
    maybe_signature = (one.has_message or other.has_message) and not quoted_whole
    lesser, greater = min(one.own, other.own), min(max(one.own, other.own), _GREATER_CAP)
    needed = _FLOOR + _LESSER * lesser + _GREATER * greater
    return (one.rare if maybe_signature else one.shared) >= needed


@helper
def _nominate(phrases: Phrases, text: int, holders: Ints, nominees: Longs, scores: Floats) -> None:
    """Find the earlier texts to compare with this one, best first.

    They are those that share its longest runs of rare phrases. `holders` maps each phrase to the
    last text that had it, and is updated with this text.
    """
    for place in range(_NOMINEES):
        nominees[place], scores[place] = -1, 0
    previous, score = -1, np.float32(0)
    for key in phrases.keys[phrases.offsets[text] : phrases.offsets[text + 1]]:
        slot = key & np.uint32(len(holders) - 1)
        other, holders[slot] = holders[slot], text
        score = np.float32(1) / np.float32(phrases.counts[slot]) + score * (other == previous)
        previous = other
        if score <= scores[-1] or other < 0 or other == text:
            continue
        place = 0
        while place < _NOMINEES - 1 and nominees[place] != other:
            place += 1
        best = max(score, scores[place])
        while place and best > scores[place - 1]:
            nominees[place], scores[place] = nominees[place - 1], scores[place - 1]
            place -= 1
        nominees[place], scores[place] = other, best


@helper
def _fetch_ahead(phrases: Phrases, holders: Ints, order: Longs, turn: int) -> None:
    """Prefetch for the next three texts, in stages: each reads what the one before it fetched."""
    last = len(order) - 1
    lanes.prefetch(phrases.offsets, order[min(turn + 3, last)])
    _fetch_text(phrases, order[min(turn + 2, last)])
    _fetch_slots(phrases, order[min(turn + 1, last)], phrases.counts)
    _fetch_slots(phrases, order[min(turn + 1, last)], holders)


@helper
def _root(parents: Longs, text: int) -> int:
    while parents[text] != text:
        parents[text] = parents[parents[text]]
        text = parents[text]
    return text


@kernel
def _link(
    offsets: Longs,
    keys: Codes,
    words: Shorts,
    limits: Longs,
    counts: Shorts,
    weights: Floats,
    boilerplate: int,
    lengths: Longs,
    shortest_first: Longs,
) -> Longs:
    """Return, for each text, the shortest one of its group."""
    phrases, rarity = Phrases(offsets, keys, words, limits, counts), _Rarity(weights, boilerplate)
    parents, holders = np.arange(len(limits)), np.full(len(counts), -1, np.int32)
    marks = np.full((2, 2, 1 << 16), -1, np.int32)
    nominees, scores = np.empty(_NOMINEES, np.int64), np.empty(_NOMINEES, np.float32)
    for turn, text in enumerate(shortest_first):
        _nominate(phrases, text, holders, nominees, scores)
        for place in range(_NOMINEES):
            nominee = nominees[place]
            _fetch_text(phrases, max(nominee, 0))
            lanes.prefetch(parents, nominee)
        _fetch_ahead(phrases, holders, shortest_first, turn)
        _mark(phrases, text, marks[0])
        for place in range(_NOMINEES):
            nominee = nominees[place]
            if nominee < 0:
                break
            mine, its = _root(parents, text), _root(parents, nominee)
            # Two replies may share only the text that both quote, so also try the group's root.
            if mine != its and (
                _alike(phrases, rarity, nominee, text, marks)
                or (its != nominee and _alike(phrases, rarity, its, text, marks))
            ):
                kept, joined = (its, mine) if lengths[its] <= lengths[mine] else (mine, its)
                parents[joined] = kept
    for text in range(len(parents)):
        parents[text] = _root(parents, text)
    return parents
