"""Chooses a model's terms and their weights, and the word2vec rows that it keeps."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from textnn.averages.features import FrozenVectors, Vocabulary
from textnn.averages.table import LearningTable, StoredTable
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.text.index import Index, Tally
from textnn.text.terms import distinct_terms, grams
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize, word_keys
from textnn.training.defaults import Settings, is_large
from textnn.vectors.formats import WordVectors, read_vectors

MAX_TERMS = 2_000_000
MAX_TABLE_NUMBERS = 80_000_000
MAX_SPARE_VECTOR_NUMBERS = 6_000_000  # for words that the training texts lack
_SAMPLE_BYTES = 40e6  # enough text to tell which terms go with which labels
_COMMON_SHARE = 0.002  # in large data, commoner words need no help from their spelling
_PAIR_TEXTS, _GRAM_TEXTS = 2, 10  # in large data, rarer terms only slow prediction down
_SIF = 1e-3
_MEAN_LENGTH = 1.5
_MIN_COVERAGE = 0.05
_WORDS_AT_ONCE = 20_000
_COUNTED_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Learned:
    """A vocabulary, with the spellings that its words need until training ends."""

    vocabulary: Vocabulary
    spellings: list[str]

    def folded(self, table: LearningTable) -> tuple[Vocabulary, StoredTable]:
        """Add each word's n-grams to its row, so that prediction finds one row a word."""
        vocabulary = self.vocabulary
        alone = replace(vocabulary, pairs=0)
        stored = StoredTable.of(table.values)
        for start in range(0, vocabulary.words, _WORDS_AT_ONCE):
            rows = slice(start, min(start + _WORDS_AT_ONCE, vocabulary.words))
            words = Tokens.of_words(self.spellings[rows], vocabulary.keys[rows])
            folded = StoredTable.of(table.average(alone.bags(words)))
            stored.codes[rows], stored.scales[rows] = folded
        shares = (1.0, *vocabulary.group_weights[1:])
        return replace(vocabulary, spelled_from=vocabulary.words, group_weights=shares), stored


def learn_vocabulary(examples: Examples, labelled: Examples, settings: Settings) -> Learned:
    """Take the terms from `examples`, and their ties to the labels from `labelled`."""
    texts, large, groups = examples.texts, is_large(examples), settings.features
    cap = min(MAX_TERMS, MAX_TABLE_NUMBERS // settings.width)
    words, pairs, pieces = Tally(cap // 4), Tally(cap // 2), Tally(cap // 4)
    for tokens in map(tokenize, texts.chunks()):
        terms = distinct_terms(tokens, "pairs" in groups)
        is_word = terms.tokens >= 0
        firsts = words.add(terms.keys[is_word])
        words.words += tokens.words(terms.tokens[is_word][firsts])
        pairs.add(terms.keys[~is_word])
    words.prune()
    pairs.prune(_PAIR_TEXTS if large else 1)
    for start in range(0, len(words.words) * ("chars" in groups), _WORDS_AT_ONCE):
        rows = slice(start, start + _WORDS_AT_ONCE)
        tokens = Tokens.of_words(words.words[rows], words.keys[rows])
        offsets, keys = grams(tokens, np.arange(len(tokens.keys), dtype=np.int32))
        pieces.add(keys, np.repeat(words.counts[rows], np.diff(offsets)))
    pieces.prune(_GRAM_TEXTS if large else 2)

    counts = np.minimum(np.concatenate([words.counts, pairs.counts, pieces.counts]), len(texts))
    vocabulary = Vocabulary(
        keys=np.concatenate([words.keys, pairs.keys, pieces.keys]),
        weights=np.ones(len(counts), np.float32),
        documents=(counts / len(texts)).astype(np.float32),
        words=len(words.keys),
        pairs=len(pairs.keys),
        unseen_weight=1.0,
        group_weights=settings.group_weights,
        spelled_from=int((words.counts > _COMMON_SHARE * len(texts)).sum()) if large else 0,
    )
    relevance = _relevance(vocabulary, labelled, settings)
    idf = (np.log((1 + len(texts)) / (1 + np.append(counts, 1))) + 1) ** settings.idf_power
    weights = (idf * relevance).astype(np.float16).astype(np.float32)  # as they are stored
    vocabulary = replace(vocabulary, weights=weights[:-1], unseen_weight=float(weights[-1]))
    return Learned(vocabulary, words.words)


def _relevance(vocabulary: Vocabulary, examples: Examples, settings: Settings) -> np.ndarray:
    """Weigh each term, and lastly an unseen one, by how far its labels stray from the usual."""
    if (share := _SAMPLE_BYTES / max(examples.texts.size, 1)) < 1:
        examples = examples[np.random.default_rng(0).random(len(examples)) < share]
    classes, width = examples.classes(), len(vocabulary.keys) + 1
    counts = sparse.csr_array((classes.shape[1], width), dtype=np.float32)
    for part in examples.texts.slices(chunk_bytes=_COUNTED_AT_ONCE):
        some = examples.texts[part]
        offsets, rows, _ = vocabulary.bags(tokenize(some))
        present = sparse.csr_array(
            (np.ones(len(rows), np.float32), rows, offsets), (len(some), width)
        )
        counts += classes[part].T.tocsr() @ present
        some.release()
    together = counts.tocoo()  # labels x terms
    totals, priors = together.sum(axis=0), together.sum(axis=1) + 1.0
    priors = (priors / priors.sum())[together.row]

    # The divergence from the priors, smoothed towards them, from the non-zero counts alone.
    unused = settings.relevance_prior / (totals + settings.relevance_prior)
    shares = (together.data + settings.relevance_prior * priors) / (
        totals + settings.relevance_prior
    )[together.col]
    seen = shares * np.log(shares / priors) - priors * (unused * np.log(unused))[together.col]
    divergence = np.bincount(together.col, seen, width) + unused * np.log(unused)
    relevance = (2 * np.sqrt(2 * np.maximum(divergence, 0)) + 0.1) ** settings.relevance_power
    rarest = totals == totals[totals > 0].min(initial=np.inf)
    return np.where(totals > 0, relevance, relevance[rarest].mean() if rarest.any() else 1.0)


def load_vectors(path: str, texts: Texts) -> WordVectors:
    """Read the vectors of the texts' words, and of the commonest others."""
    words = Tally(MAX_TERMS // 8)
    for tokens in map(tokenize, texts.chunks()):
        words.add(tokens.keys)
    words.prune()
    vectors = read_vectors(path, MAX_SPARE_VECTOR_NUMBERS, Index(words.keys))
    # Punctuation is shared by every language, so it is no sign of a fit.
    keys = word_keys([word for word in vectors.words if word[0].isalpha()])
    covered = words.counts[Index(keys).find(words.keys) >= 0].sum() / max(words.counts.sum(), 1)
    if covered < _MIN_COVERAGE:
        raise TextnnError(
            f"{path} shares almost no words with the texts ({covered:.1%} of them). "
            "Embed a corpus like these texts, or train with --no-vectors"
        )
    return replace(vectors, made=vectors.made | {"coverage": round(float(covered), 4)})


def freeze(vectors: WordVectors, texts: Texts, weighted: bool) -> FrozenVectors:
    """Prepare word vectors for averaging."""
    keys, values = word_keys(vectors.words), vectors.table
    centre = np.zeros(values.shape[1], np.float32)
    if not weighted:
        return FrozenVectors(keys, StoredTable.of(values), False, centre, 1.0)
    # Vector files hold no counts, but are sorted by them: Zipf's law stands in.
    shares = 1 / (np.arange(len(values)) + 2.7)
    weights = _SIF / (_SIF + shares / shares.sum())
    values = values - values.mean(0)
    values *= (weights / np.maximum(np.linalg.norm(values, axis=1), 1e-12))[:, None]
    frozen = FrozenVectors(keys, StoredTable.of(values), True, centre, 1.0)
    sample = texts[np.arange(0, len(texts), 1 + len(texts) // 2000)]
    found = [frozen.means(tokenize(chunk)) for chunk in sample.chunks()]
    means: Floats = np.concatenate([means[known] for means, known in found])
    if len(means) < 2:
        return frozen
    gain = _MEAN_LENGTH / max(float(np.sqrt(means.var(0).sum())), 0.05)
    return replace(frozen, centre=means.mean(0) * np.float32(gain), gain=gain)
