"""A confusion matrix of bounded size, with labels that are confused side by side."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from textnn.evaluation.scores import Judged

MAX_SHOWN = 200


class Matrix(NamedTuple):
    labels: list[Any]
    counts: list[list[int]]  # right label by likeliest label
    left_out: int  # labels


def matrix(judged: Judged) -> Matrix:
    hits = judged.best[judged.best_is_right]
    confusions, size = judged.confusions(), len(judged.examples.labels)
    pairs = np.array(list(confusions), int).reshape(-1, 2).T
    counts = sparse.csr_array((list(confusions.values()), tuple(pairs)), (size, size), int)
    mixed = (counts + counts.T).sum(axis=0)
    right = np.bincount(hits, minlength=size)
    (present,) = (mixed + right).nonzero()
    shown = present[np.argsort(-mixed[present], kind="stable")[:MAX_SHOWN]]
    block = counts[shown][:, shown].toarray() + np.diag(right[shown])
    order, confused = np.arange(len(shown)), np.count_nonzero(mixed[shown])
    order[:confused] = _neighbourly(block[:confused, :confused])  # unconfused labels come last
    labels = [judged.examples.labels[column] for column in shown[order]]
    return Matrix(labels, block[np.ix_(order, order)].tolist(), len(present) - len(shown))


def _neighbourly(counts: np.ndarray) -> np.ndarray:
    """Order the labels by clustering them, starting at the end with more confusion."""
    if len(counts) < 3:
        return np.arange(len(counts))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    distances = squareform(2 - shares - shares.T, checks=False)
    order = hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))
    # Lower numbers are the more confused labels, so put the half with the lower mean first.
    return order if order[: len(order) // 2].mean() <= order.mean() else order[::-1]
