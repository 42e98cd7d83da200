"""Three fast classifiers for self-training, which make different errors.

Each trains on some of the pool's texts, given in `known` as a sparse matrix of weights by text and
label, and scores all the texts. None favours a class for its size.
"""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from textnn.averages.table import Bags, LearningTable
from textnn.compiled import Floats

_BACKGROUND = 0.5  # smoothing: the weight of the overall term distribution in each class's
_EPOCHS, _BATCH, _RATE, _DROPOUT, _ADAGRAD_START = 2, 128, 0.5, 0.3, 0.0005


def naive_bayes(terms: sparse.csr_array, known: sparse.coo_array) -> Floats:
    """Leave each text out of its own class's counts, so that no pseudo-label confirms itself."""
    counts = (known.T @ terms).toarray().T
    usual = terms.sum(axis=0) / terms.sum()
    sizes = np.maximum(counts.sum(0), 1e-6)

    def log_ratio(count: Floats, expected: Floats) -> Floats:
        return np.log((1 - _BACKGROUND) * count / expected + _BACKGROUND)

    scores = terms @ log_ratio(counts, usual[:, None] * sizes)
    own = terms[known.row].tocoo()
    labels = known.col[own.row]
    others = np.maximum(counts[own.col, labels] - known.data[own.row] * own.data, 0)
    ratios = own.data * log_ratio(others, usual[own.col] * sizes[labels])
    scores[known.row, known.col] = np.bincount(own.row, ratios, known.nnz)
    return scores / np.maximum(terms.sum(axis=1), 1e-6)[:, None]


def logistic(
    terms: sparse.csr_array, known: sparse.coo_array, random: np.random.Generator
) -> Floats:
    targets = known.toarray()
    weights, head_start = targets.sum(1, keepdims=True), np.log1p(targets.sum(0))
    table = LearningTable(terms.shape[1], targets.shape[1], _ADAGRAD_START)
    for _ in range(_EPOCHS):
        order = random.permutation(known.row)
        bags = _bags(terms[order]).thinned(_DROPOUT, 0, random)
        for start in range(0, len(order), _BATCH):
            rows, batch = order[start : start + _BATCH], bags.part(start, start + _BATCH)
            found = softmax(table.average(batch) + head_start, axis=1)
            table.step(batch, found * weights[rows] - targets[rows], _RATE)
    return table.average(_bags(terms))


def discriminant(meanings: Floats, known: sparse.coo_array) -> Floats:
    """Score by linear discriminant analysis, with a regularised within-class covariance."""
    sizes = np.maximum(known.sum(axis=0), 1e-6)
    means = (known.T @ meanings) / sizes[:, None]
    strays = (meanings[known.row] - means[known.col]) * np.sqrt(known.data)[:, None]
    within = strays.T @ strays
    within += np.eye(len(within), dtype="f4") * (within.diagonal().mean() + 1e-6)
    directions = np.linalg.solve(within, means.T)
    return meanings @ directions - (means.T * directions).sum(0) / 2


def _bags(terms: sparse.csr_array) -> Bags:
    return Bags(terms.indptr.astype(np.int64), terms.indices.astype(np.int32), terms.data)
