"""Chooses a model's terms and their weights."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from textnn.averages.learned import LearnedAverage, Vocabulary
from textnn.averages.table import LearningTable, StoredTable
from textnn.compiled import Ints, Keys
from textnn.data.examples import Examples
from textnn.support.threads import cores, in_order
from textnn.text.index import Tally
from textnn.text.terms import distinct_terms, grams
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize
from textnn.training.defaults import Settings

MAX_TERMS = 2_000_000
MAX_TABLE_NUMBERS = 80_000_000
_SAMPLE_BYTES = 40e6  # enough text to tell which terms go with which labels
_TITLE_TOKENS = 16
_DIGIT, _CODES_SHARE = re.compile("[0-9]"), 0.05
_WORDS_AT_ONCE = 20_000
_COUNTED_AT_ONCE, _MOST_COUNTING = 1 << 21, 4  # bytes, and threads: these bound the memory


@dataclass(frozen=True)
class SpelledVocabulary:
    """A vocabulary with its words as strings, which `folded` needs for their n-grams."""

    vocabulary: Vocabulary
    spellings: list[str]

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


def learn_vocabulary(
    examples: Examples, labelled: Examples, settings: Settings
) -> SpelledVocabulary:
    """Take the terms from `examples`, and measure their relevance to the labels on `labelled`."""
    texts, groups = examples.texts, settings.features
    cap = min(MAX_TERMS, MAX_TABLE_NUMBERS // settings.width)
    words, pairs, pieces = Tally(cap // 4), Tally(cap // 2), Tally(cap // 4)

    def terms_of(chunk: Texts) -> tuple[Tokens, Keys, Ints, Keys]:
        tokens = tokenize(chunk)
        terms = distinct_terms(tokens, "pairs" in groups)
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
    pairs.prune(settings.pair_texts)
    shapes = "chars" in groups and _has_many_codes(words)
    if "chars" in groups:
        _count_grams(words, pieces, shapes)
    pieces.prune(settings.gram_texts)

    counts = np.minimum(np.concatenate([words.counts, pairs.counts, pieces.counts]), len(texts))
    vocabulary = Vocabulary(
        keys=np.concatenate([words.keys, pairs.keys, pieces.keys]),
        weights=np.ones(len(counts), np.float32),
        documents=(counts / len(texts)).astype(np.float32),
        words=len(words.keys),
        pairs=len(pairs.keys),
        unseen_weight=1.0,
        group_weights=settings.group_weights,
        spelled_from=int((words.counts > settings.common_share * len(texts)).sum()),
        shapes=shapes,
    )
    relevance = _relevance(vocabulary, labelled, settings.relevance_prior)
    idf = (np.log((1 + len(texts)) / (1 + np.append(counts, 1))) + 1) ** settings.idf_power
    weights = idf * relevance**settings.relevance_power
    weights = weights.astype(np.float16).astype(np.float32)  # as they are stored
    vocabulary = replace(
        vocabulary,
        weights=weights[:-1],
        unseen_weight=float(weights[-1]),
        opening=_opening(vocabulary, labelled.texts, relevance),
    )
    return SpelledVocabulary(vocabulary, words.words)


def term_matrix(vocabulary: Vocabulary, texts: Texts) -> sparse.csr_array:
    """Return the weights of a chunk's terms. The last column, of unseen terms, is empty."""
    offsets, rows, weights = vocabulary.bags(tokenize(texts))
    return sparse.csr_array((weights, rows, offsets), (len(texts), len(vocabulary.keys) + 1))


def _has_many_codes(words: Tally) -> bool:
    """Whether much of the text is words with digits that occur once, such as order numbers."""
    rare = (words.words[at] for at in np.flatnonzero(words.counts == 1))
    return sum(map(bool, map(_DIGIT.search, rare))) >= _CODES_SHARE * max(words.counts.sum(), 1)


def _count_grams(words: Tally, pieces: Tally, shapes: bool) -> None:
    for start in range(0, len(words.words), _WORDS_AT_ONCE):
        rows = slice(start, start + _WORDS_AT_ONCE)
        tokens = Tokens.of_words(words.words[rows], words.keys[rows])
        offsets, keys = grams(tokens, np.arange(len(tokens.keys), dtype=np.int32), shapes)
        pieces.add(keys, np.repeat(words.counts[rows], np.diff(offsets)))


def _opening(vocabulary: Vocabulary, texts: Texts, relevance: np.ndarray) -> float:
    """Return the extra weight for a text's first tokens, if they are more relevant than the rest.

    They often are where texts start with a title.
    """
    tokens = tokenize(texts[np.arange(0, len(texts), 1 + texts.size // _COUNTED_AT_ONCE)])
    if not len(tokens.keys):
        return 0.0
    places = np.arange(len(tokens.keys)) - np.repeat(tokens.offsets[:-1], np.diff(tokens.offsets))
    told = relevance[vocabulary.index.find(tokens.keys)]
    ratio = told[places < _TITLE_TOKENS].mean() / told.mean()
    return round(float(np.interp(ratio, (1.05, 1.3), (0, 1.5))), 2)


def _relevance(vocabulary: Vocabulary, examples: Examples, prior_texts: float) -> np.ndarray:
    """Weigh each term by how far its mix of labels is from the overall mix.

    With n(c) the term's texts in class c, n their sum, q(c) the class's share of all terms' counts
    and m = `prior_texts`, the term's smoothed mix of labels and its weight are

        p(c) = (n(c) + m q(c)) / (n + m)
        2 sqrt(2 KL(p || q)) + 0.1

    For two balanced classes and a weak association, 2 sqrt(2 KL) is the size of the log-count
    ratio of Wang and Manning's NBSVM (2012). The last entry is for unseen terms, which get the
    mean weight of the rarest ones. A character n-gram counts once for each word that has it.
    """
    if (share := _SAMPLE_BYTES / max(examples.texts.size, 1)) < 1:
        examples = examples[np.random.default_rng(0).random(len(examples)) < share]
    classes, width = examples.classes(), len(vocabulary.keys) + 1

    def counted(rows: np.ndarray) -> sparse.csr_array:
        some = examples.texts[rows]
        present = term_matrix(vocabulary, some)
        present.data[:] = 1
        some.release()
        return classes[rows].T.tocsr() @ present

    # Sorting the rows by class gives each chunk few labels, which keeps its count matrix small.
    order = np.argsort(examples.first_classes(), kind="stable")
    chunks = (order[part] for part in examples.texts[order].slices(chunk_bytes=_COUNTED_AT_ONCE))
    threads = min(cores(), _MOST_COUNTING)
    together = _summed(list(in_order(counted, chunks, threads)))  # labels x terms
    totals, priors = together.sum(axis=0), together.sum(axis=1) + 1.0
    priors = (priors / priors.sum())[together.row]

    # The divergence from the priors, smoothed towards them, from the non-zero counts alone.
    unused = prior_texts / (totals + prior_texts)
    shares = (together.data + prior_texts * priors) / (totals + prior_texts)[together.col]
    seen = shares * np.log(shares / priors) - priors * (unused * np.log(unused))[together.col]
    divergence = np.bincount(together.col, seen, width) + unused * np.log(unused)
    relevance = 2 * np.sqrt(2 * np.maximum(divergence, 0)) + 0.1
    rarest = totals == totals[totals > 0].min(initial=np.inf)
    return np.where(totals > 0, relevance, relevance[rarest].mean() if rarest.any() else 1.0)


def _summed(parts: list[sparse.csr_array]) -> sparse.coo_array:
    """Sum sparse matrices of one shape, by a matrix product, which avoids sorting their entries."""
    stacked = sparse.vstack(parts, format="csr")
    adding = sparse.hstack([sparse.eye_array(parts[0].shape[0], dtype="f4")] * len(parts), "csr")
    return (adding @ stacked).tocoo()
