"""Weighs a model's terms by their rarity and their relevance to the labels."""

import numpy as np
from scipy import sparse

from textnn.averages.counting import SpelledVocabulary, counted_terms, term_matrix
from textnn.averages.learned import Vocabulary
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.support.threads import cores, in_order
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize
from textnn.training.recipe import Settings

MAX_TABLE_NUMBERS = 80_000_000
_SAMPLE_BYTES = 40e6  # enough text to tell which terms go with which labels
_TITLE_TOKENS = 16
_COUNTED_AT_ONCE, _MOST_COUNTING = 1 << 21, 4  # bytes, and threads: these bound the memory


def learn_vocabulary(
    examples: Examples, labelled: Examples, repeats: Floats, settings: Settings
) -> SpelledVocabulary:
    """Take the terms from `examples`, and measure their relevance to the labels on `labelled`.

    `repeats` has an item for each of those.
    """
    pruning = settings.pruning._replace(most_terms=MAX_TABLE_NUMBERS // settings.width)
    spelled, idf = counted_terms(examples.texts, settings.group_weights, pruning)
    relevance = _relevance(spelled.vocabulary, labelled, repeats, settings.relevance_prior)
    weights = idf**settings.idf_power * relevance**settings.relevance_power
    return spelled.weighted(weights, _opening(spelled.vocabulary, labelled.texts, relevance))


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


def _relevance(
    vocabulary: Vocabulary, examples: Examples, repeats: Floats, prior_texts: float
) -> np.ndarray:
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
        chances = share * repeats  # a rare class has no rows to spare
        examples = examples[np.random.default_rng(0).random(len(examples)) < chances]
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
