"""The weighted sum of a text's learned embeddings: of words, pairs and character n-grams."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from textnn.averages.base import Arrays, Averaged, TrainedAverage, restored_table
from textnn.averages.table import Bags, LearningTable, StoredTable
from textnn.compiled import Floats, Ints, Keys, Longs, helper, kernel, lanes
from textnn.text.index import Index
from textnn.text.terms import distinct_terms, grams
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens

_LANES = lanes.FLOAT_LANES
_RECENT_WORDS = 1 << 14
_OPENING_TOKENS = 40  # stored models depend on it
_FACTS = ("words", "pairs", "unseen_weight", "group_weights", "spelled_from", "opening", "shapes")
_HALVED = ("weights", "documents")  # stored as float16
_REPEATS = 1 + np.log(np.arange(1, 257, dtype=np.float32))  # a term's weight by its count


@dataclass(frozen=True)
class Vocabulary:
    """The terms with a learned embedding: words, commonest first, then pairs, then n-grams."""

    keys: Keys
    weights: Floats
    documents: Floats  # the share of training texts with each term
    words: int
    pairs: int
    unseen_weight: float
    group_weights: tuple[float, float, float]  # words, pairs, n-grams
    # Words from this row on also add their n-grams' embeddings. In a stored model, those are
    # already folded into the words' own rows, so only unseen words add them.
    spelled_from: int
    opening: float = 0.0  # the extra weight of a text's first token, which fades over the next ones
    shapes: bool = False  # a word's pattern of letters and digits counts among its n-grams

    @cached_property
    def index(self) -> Index:
        return Index(self.keys)

    @cached_property
    def _weighing(self) -> tuple[Floats, Floats]:
        """The arrays for `_weigh`: term weights, with an unseen term's first, and the settings."""
        weights = np.append(np.float32(self.unseen_weight), self.weights)
        return weights, np.array([*self.group_weights, self.opening], np.float32)

    def bags(self, tokens: Tokens) -> Bags:
        terms = distinct_terms(tokens, self.pairs > 0)
        rows = self.index.find(terms.keys)
        spelled, spellings, firsts = _spelled(terms.keys, rows, terms.tokens, self.spelled_from)
        gram_offsets, gram_keys = grams(tokens, firsts, self.shapes)
        found = _weigh(
            tokens.offsets,
            terms.offsets,
            terms.counts,
            terms.tokens,
            rows,
            spelled,
            spellings,
            gram_offsets,
            self.index.find(gram_keys),
            *self._weighing,
        )
        return Bags(*found)


@dataclass(frozen=True, eq=False, repr=False)
class LearnedAverage(TrainedAverage):
    """A vocabulary with its table."""

    kind = "learned"

    vocabulary: Vocabulary
    table: StoredTable | LearningTable

    def __call__(self, texts: Texts, tokens: Tokens) -> Averaged:
        bags = self.vocabulary.bags(tokens)
        return Averaged(self.table.average(bags), bags.offsets[1:] > bags.offsets[:-1])

    def state(self) -> tuple[dict[str, Any], Arrays]:
        terms = self.vocabulary
        halved = {name: getattr(terms, name).astype(np.float16) for name in _HALVED}
        facts = {name: getattr(terms, name) for name in _FACTS}
        return facts, {"keys": terms.keys, **halved, **self.stored._asdict()}

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        weights, documents = (arrays[name].astype(np.float32) for name in _HALVED)
        return cls(Vocabulary(arrays["keys"], weights, documents, **facts), restored_table(arrays))

    def described(self) -> dict[str, Any]:
        terms = self.vocabulary
        ngrams = len(terms.keys) - terms.words - terms.pairs
        return {"terms": {"words": terms.words, "pairs": terms.pairs, "character_ngrams": ngrams}}


@kernel
def _spelled(keys: Keys, rows: Ints, sources: Ints, spelled_from: int) -> tuple:
    """Find the words that add their n-grams, and de-duplicate them to cut each only once.

    Return their positions among the terms, an id for each that equal words share, and a token for
    each id.
    """
    found, filled = np.empty(len(rows) + 1, np.int64), 0
    for term in range(len(rows)):
        found[np.uint64(filled)] = term
        # As unsigned, the row -1 of an unseen word is past every limit.
        filled += (np.uint32(rows[term]) >= spelled_from) & (sources[term] >= 0)
    numbers, firsts, count = np.empty(filled, np.int32), np.empty(filled, np.int32), 0
    # A hash table of recent words. A collision only repeats some work.
    recent = np.zeros(min(filled, _RECENT_WORDS), np.int32)
    for at in range(filled):
        key = keys[found[at]]
        slot = (key >> np.uint64(32)) * np.uint64(len(recent)) >> np.uint64(32)
        is_new = (at == 0) | (keys[found[recent[slot]]] != key)
        numbers[at] = count if is_new else numbers[recent[slot]]
        firsts[count], recent[slot] = sources[found[at]], at
        count += is_new
    return found[:filled], numbers, firsts[:count]


@helper
def _weight(row_weights: Floats, rows: Ints, at: int) -> np.float32:
    lanes.prefetch(row_weights, rows[np.uint64(min(at + lanes.AHEAD, len(rows) - 1))] + 1)
    return row_weights[np.uint64(rows[at] + 1)]


@helper
def _add_known(bag: tuple, filled: int, row: int, weight: Any) -> int:
    """Append an entry unless its row is -1, without a branch. Return the new `filled`."""
    bag[0][np.uint64(filled)], bag[1][np.uint64(filled)] = row, weight
    return filled + (row >= 0)


@helper
def _known_grams(offsets: Longs, rows: Ints, row_weights: Floats) -> tuple:
    """Drop the unseen n-grams. Return the others as bags, and the L2 norm of each bag's weights."""
    ends, lengths = np.zeros(len(offsets), np.int64), np.empty(len(offsets) - 1, np.float32)
    known, weights = (
        np.empty(len(rows) + _LANES, np.int32),
        np.empty(len(rows) + _LANES, np.float32),
    )
    filled = 0
    for word in range(len(lengths)):
        at, total = offsets[word], np.float32(0)
        while at < offsets[word + 1]:
            row = rows[np.uint64(at)]
            weight = _weight(row_weights, rows, at) * np.float32(row >= 0)
            filled, at = _add_known((known, weights), filled, row, weight), lanes.following(at)
            total += weight * weight
        ends[word + 1], lengths[word] = filled, np.sqrt(total)
    return ends, known, weights, lengths


@kernel
def _weigh(
    token_offsets: Longs,
    term_offsets: Longs,
    counts: Ints,
    sources: Ints,
    term_rows: Ints,
    spelled: Longs,
    spellings: Ints,
    gram_offsets: Longs,
    gram_rows: Ints,
    row_weights: Floats,
    settings: Floats,
) -> tuple:
    """Return each text's bag of known terms, with their final weights.

    The weights of its words are L2-normalised, and separately those of its pairs. Unseen words
    count in the norm, but unseen pairs do not. A word in `spelled` also spreads its weight over its
    n-grams.
    """
    word_share, pair_share, gram_share, opening = settings
    offsets = np.zeros(len(term_offsets), np.int64)
    gram_ends, known, gram_raw, lengths = _known_grams(gram_offsets, gram_rows, row_weights)
    room = len(term_rows) + _LANES
    for number in spellings:
        room += gram_ends[number + 1] - gram_ends[number]
    rows, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    raw, zero, filled, word = np.empty(len(term_rows), np.float32), np.float32(0), 0, 0
    for at in range(len(raw)):
        repeats = _REPEATS[np.uint64(min(counts[at], len(_REPEATS)) - 1)]
        raw[at] = _weight(row_weights, term_rows, at) * repeats
    scales = np.empty(2, np.float32)  # of words and of pairs
    for text in range(len(offsets) - 1):
        start, end = term_offsets[text], term_offsets[text + 1]
        if opening:
            for term in range(start, end):  # in the order in which they first occur
                place = max(sources[term], ~sources[term]) - token_offsets[text]
                if place >= _OPENING_TOKENS:
                    break
                raw[term] *= 1 + opening * (1 - place / _OPENING_TOKENS)
        words = pairs = lanes.spread(zero, _LANES)
        for at in range(start, end, _LANES):
            values = lanes.load_first(raw, at, lanes.spread(zero, _LANES), end - at)
            none = lanes.spread(np.int32(0), _LANES)
            is_word = lanes.load_first(sources, at, none, end - at) > -1
            is_known = lanes.load_first(term_rows, at, none, end - at) > -1
            words = lanes.multiply_add(lanes.only(values, is_word), values, words)
            pairs = lanes.multiply_add(lanes.only(values, is_known & ~is_word), values, pairs)
        word_scale = np.float32(1) / np.sqrt(lanes.total(words))
        scales[0], scales[1] = word_scale * word_share, pair_share / np.sqrt(lanes.total(pairs))
        while start < end:
            is_spelled = word < len(spelled) and spelled[word] < end
            stop = spelled[word] + 1 if is_spelled else end
            while start < stop:
                entry, start = np.uint64(start), lanes.following(start)
                weight = raw[entry] * scales[np.uint64(sources[entry] < 0)]
                filled = _add_known((rows, weights), filled, term_rows[entry], weight)
            if is_spelled:
                number = spellings[word]
                first, count = gram_ends[number], gram_ends[number + 1] - gram_ends[number]
                scale = raw[stop - 1] * word_scale * gram_share / lengths[number]
                for at in range(0, count, _LANES):  # what runs past the end is overwritten
                    lanes.store(rows, filled + at, lanes.load(known, first + at, _LANES))
                    scaled = lanes.load(gram_raw, first + at, _LANES) * scale
                    lanes.store(weights, filled + at, scaled)
                filled += count
                word += 1
        offsets[text + 1] = filled
    return offsets, rows[:filled], weights[:filled]
