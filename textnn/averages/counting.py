"""Counts the terms of some texts, and keeps the commonest as a vocabulary."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textnn.averages.learned import LearnedAverage, Vocabulary
from textnn.averages.table import LearningTable, StoredTable
from textnn.compiled import Ints, Keys
from textnn.support.threads import cores, in_order
from textnn.text.index import Tally
from textnn.text.terms import distinct_terms, grams
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize

MAX_TERMS = 2_000_000
_DIGIT, _CODES_SHARE = re.compile("[0-9]"), 0.05
_WORDS_AT_ONCE = 20_000


class Pruning(NamedTuple):
    """Which terms are worth keeping."""

    most_terms: int = MAX_TERMS
    pair_texts: int = 1  # the fewest texts that a pair must be in
    gram_texts: int = 2
    common_share: float = 1.0  # a word in more of the texts than this adds no n-grams


@dataclass(frozen=True)
class SpelledVocabulary:
    """A vocabulary with its words as strings, which `folded` needs for their n-grams."""

    vocabulary: Vocabulary
    spellings: list[str]

    def weighted(self, weights: np.ndarray, opening: float = 0.0) -> Self:
        """Give each term its weight. The last weight is for unseen terms."""
        weights = weights.astype(np.float16).astype(np.float32)  # as they are stored
        vocabulary = replace(
            self.vocabulary, weights=weights[:-1], unseen_weight=float(weights[-1]), opening=opening
        )
        return replace(self, vocabulary=vocabulary)

    def folded(self, table: LearningTable) -> LearnedAverage:
        """Add each word's n-gram embeddings into its own, so that prediction needs one look-up."""
        vocabulary = self.vocabulary
        alone = replace(vocabulary, pairs=0)
        stored = StoredTable.of(table.values)
        for start in range(0, vocabulary.words, _WORDS_AT_ONCE):
            rows = slice(start, min(start + _WORDS_AT_ONCE, vocabulary.words))
            words = Tokens.of_words(self.spellings[rows], vocabulary.keys[rows])
            folded = StoredTable.of(table.average(alone.bags(words)))
            stored.codes[rows], stored.scales[rows] = folded
        shares = (1.0, *vocabulary.group_weights[1:])
        vocabulary = replace(vocabulary, spelled_from=vocabulary.words, group_weights=shares)
        return LearnedAverage(vocabulary, stored)


def counted_terms(
    texts: Texts, group_weights: tuple[float, float, float], pruning: Pruning
) -> tuple[SpelledVocabulary, np.ndarray]:
    """Return a vocabulary of equal weights, and each term's idf, with an unseen term's last.

    Pairs and n-grams are left out if their group has no weight.
    """
    cap, (_, has_pairs, has_grams) = min(pruning.most_terms, MAX_TERMS), map(bool, group_weights)
    words, pairs, pieces = Tally(cap // 4), Tally(cap // 2), Tally(cap // 4)

    def terms_of(chunk: Texts) -> tuple[Tokens, Keys, Ints, Keys]:
        tokens = tokenize(chunk)
        terms = distinct_terms(tokens, has_pairs)
        # Indexing by position is several times as fast as by a mask, which mispredicts branches.
        singles, others = np.flatnonzero(terms.tokens >= 0), np.flatnonzero(terms.tokens < 0)
        return tokens, terms.keys[singles], terms.tokens[singles], terms.keys[others]

    with ThreadPoolExecutor(1) as beside:
        for tokens, word_keys, places, pair_keys in in_order(terms_of, texts.chunks(), cores()):
            paired = beside.submit(pairs.add, pair_keys)
            firsts = words.add(word_keys)  # which may prune, and so replace, the list of words
            words.words += tokens.words(places[firsts])
            paired.result()
    words.prune()
    pairs.prune(pruning.pair_texts)
    shapes = has_grams and _has_many_codes(words)
    if has_grams:
        _count_grams(words, pieces, shapes)
    pieces.prune(pruning.gram_texts)

    counts = np.minimum(np.concatenate([words.counts, pairs.counts, pieces.counts]), len(texts))
    vocabulary = Vocabulary(
        keys=np.concatenate([words.keys, pairs.keys, pieces.keys]),
        weights=np.ones(len(counts), np.float32),
        documents=(counts / len(texts)).astype(np.float32),
        words=len(words.keys),
        pairs=len(pairs.keys),
        unseen_weight=1.0,
        group_weights=group_weights,
        spelled_from=int((words.counts > pruning.common_share * len(texts)).sum()),
        shapes=shapes,
    )
    idf = np.log((1 + len(texts)) / (1 + np.append(counts, 1))) + 1
    return SpelledVocabulary(vocabulary, words.words), idf


def term_matrix(vocabulary: Vocabulary, texts: Texts) -> sparse.csr_array:
    """Return the weights of a chunk's terms. The last column, of unseen terms, is empty."""
    offsets, rows, weights = vocabulary.bags(tokenize(texts))
    return sparse.csr_array((weights, rows, offsets), (len(texts), len(vocabulary.keys) + 1))


def _has_many_codes(words: Tally) -> bool:
    """Whether much of the text is words with digits that occur once, such as order numbers."""
    rare = (words.words[at] for at in np.flatnonzero(words.counts == 1))
    codes = sum(map(bool, map(_DIGIT.search, rare)))
    return codes >= _CODES_SHARE * max(int(words.counts.sum()), 1)


def _count_grams(words: Tally, pieces: Tally, shapes: bool) -> None:
    for start in range(0, len(words.words), _WORDS_AT_ONCE):
        rows = slice(start, start + _WORDS_AT_ONCE)
        tokens = Tokens.of_words(words.words[rows], words.keys[rows])
        offsets, keys = grams(tokens, np.arange(len(tokens.keys), dtype=np.int32), shapes)
        pieces.add(keys, np.repeat(words.counts[rows], np.diff(offsets)))
