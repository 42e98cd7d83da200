"""Texts as TF-IDF rows, and as the topics that those rows share."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from textnn.averages.counting import Pruning, counted_terms, term_matrix
from textnn.compiled import Floats
from textnn.text.texts import Texts

_GROUP_WEIGHTS = (1.0, 0.7, 1.0)  # words, pairs, n-grams
_TOPICS, TOPICS_WEIGHT = 256, 0.6  # LSA dimensions, and their weight relative to an encoder's


def tf_idf(texts: Texts, most_terms: int | None = None) -> sparse.csr_array:
    """Return rows of unit length, over the commonest terms that occur in several texts."""
    spelled, idf = counted_terms(texts, (1.0, 1.0, 1.0), Pruning(pair_texts=2))
    vocabulary = spelled.weighted(idf).vocabulary
    terms = sparse.vstack([term_matrix(vocabulary, chunk) for chunk in texts.chunks()], "csr")
    terms.sum_duplicates()
    edges = np.cumsum([0, vocabulary.words, vocabulary.pairs]).tolist()
    groups = [terms[:, start:stop] for start, stop in pairwise([*edges, None])]
    terms = sparse.hstack(
        [w * normalize(g) for w, g in zip(_GROUP_WEIGHTS, groups, strict=True) if g.shape[1]],
        format="csr",
    )
    counts = np.bincount(terms.indices, minlength=terms.shape[1])
    most = np.clip((counts > 1).sum(), 1, most_terms)
    return normalize(terms[:, np.sort(np.argsort(-counts, kind="stable")[:most])]).astype("f4")


def topics(terms: sparse.csr_array, seed: int) -> Floats:
    """Embed the texts by latent semantic analysis (LSA), in rows of unit length."""
    places, sizes, _ = randomized_svd(terms, _TOPICS, n_iter=2, random_state=seed)
    sizes[0] = 0  # the first component is common to all texts
    return normalize(places * sizes)
