"""The weighted sum of a text's learned embeddings: of words, pairs and character n-grams."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from textnn.averages.base import Arrays, Average, Averaged, restored_table
from textnn.averages.table import Bags, LearningTable, StoredTable
from textnn.compiled import Floats, Ints, Keys, Longs, kernel, prefetch
from textnn.text.index import Index
from textnn.text.terms import distinct_terms, grams
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens

_AHEAD = 32
_OPENING_TOKENS = 40  # stored models depend on it
_FACTS = ("words", "pairs", "unseen_weight", "group_weights", "spelled_from", "opening")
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
    # Words from this row on add their n-grams. In a stored model their rows already hold them.
    spelled_from: int
    opening: float = 0.0  # the extra weight of a text's first token, which fades over the next ones

    @cached_property
    def index(self) -> Index:
        return Index(self.keys)

    def bags(self, tokens: Tokens) -> Bags:
        terms = distinct_terms(tokens, self.pairs > 0)
        rows = self.index.find(terms.keys)
        # As unsigned, the row -1 of an unseen word is past every limit.
        spelled = np.where(rows.view(np.uint32) >= self.spelled_from, terms.tokens, np.int32(-1))
        gram_offsets, gram_keys = grams(tokens, spelled)
        found = _weigh(
            tokens.offsets,
            terms.offsets,
            terms.counts,
            terms.tokens,
            rows,
            gram_offsets,
            self.index.find(gram_keys),
            self.weights,
            np.array([*self.group_weights, self.unseen_weight, self.opening], np.float32),
        )
        return Bags(*found)


@dataclass(frozen=True, eq=False, repr=False)
class LearnedAverage(Average):
    """A vocabulary with its table, which is a LearningTable until training ends."""

    kind = "learned"

    vocabulary: Vocabulary
    table: StoredTable | LearningTable

    @property
    def stored(self) -> StoredTable:
        assert isinstance(self.table, StoredTable), "training has not ended"
        return self.table

    @property
    def width(self) -> int:
        return self.stored.codes.shape[1]

    def __call__(self, texts: Texts, tokens: Tokens) -> Averaged:
        return self.of_bags(self.vocabulary.bags(tokens))

    def of_bags(self, bags: Bags) -> Averaged:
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
def _weigh(
    token_offsets: Longs,
    term_offsets: Longs,
    counts: Ints,
    sources: Ints,
    term_rows: Ints,
    gram_offsets: Longs,
    gram_rows: Ints,
    row_weights: Floats,
    settings: Floats,
) -> tuple:
    """Scale a text's known words to one length, its pairs to another, and share each word's
    weight among its n-grams."""
    word_share, pair_share, gram_share, unseen_weight, opening = settings
    offsets = np.zeros(len(term_offsets), np.int64)
    rows = np.empty(len(term_rows) + len(gram_rows) + 1, np.int32)
    weights, raw = np.empty(len(rows), np.float32), np.empty(len(term_rows), np.float32)
    zero, filled = np.float32(0), 0
    for term, row in enumerate(term_rows):
        prefetch(row_weights, term_rows[min(term + _AHEAD, len(term_rows) - 1)])
        weight = row_weights[np.uint64(max(row, 0))]
        raw[term] = weight if row >= 0 else unseen_weight
    for term, count in enumerate(counts):
        raw[term] *= _REPEATS[np.uint64(min(count, len(_REPEATS)) - 1)]
    for text in range(len(offsets) - 1):
        terms = range(np.uint64(term_offsets[text]), np.uint64(term_offsets[text + 1]))
        if opening:
            for term in terms:  # in the order in which they first occur
                place = max(sources[term], ~sources[term]) - token_offsets[text]
                if place >= _OPENING_TOKENS:
                    break
                raw[term] *= 1 + opening * (1 - place / _OPENING_TOKENS)
        words = pairs = zero
        for term in terms:
            square = raw[term] * raw[term]
            words += square if sources[term] >= 0 else zero
            pairs += square if sources[term] < 0 and term_rows[term] >= 0 else zero
        word_scale = np.float32(1) / np.sqrt(words)
        scales = word_scale * word_share, pair_share / np.sqrt(pairs)
        for term in terms:
            rows[np.uint64(filled)] = term_rows[term]
            weights[np.uint64(filled)] = raw[term] * (scales[1] if sources[term] < 0 else scales[0])
            filled += term_rows[term] >= 0
            first, length = filled, zero
            for gram in range(gram_offsets[term], gram_offsets[term + np.uint64(1)]):
                if gram_rows[gram] >= 0:
                    rows[filled], weights[filled] = gram_rows[gram], row_weights[gram_rows[gram]]
                    length += weights[filled] * weights[filled]
                    filled += 1
            for at in range(first, filled):
                weights[at] *= raw[term] * word_scale * gram_share / np.sqrt(length)
        offsets[text + 1] = filled
    return offsets, rows[:filled], weights[:filled]
