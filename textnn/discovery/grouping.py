"""Places texts so that like ones lie close, and groups them by k-means."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

from textnn.compiled import Floats
from textnn.data.examples import Examples, indicator
from textnn.options import TrainOptions
from textnn.tasks import MultiClass
from textnn.text.texts import Texts
from textnn.training.defaults import settle
from textnn.training.pseudo_labels.pool import (
    TOPICS_WEIGHT,
    neighbour_graph,
    propagated,
    tf_idf,
    topics,
)

_WIDTH = 128
_NEIGHBOURS_SHARE, _STEPS = 0.9, 10
_TEXTS_A_STEP = 30  # in fewer texts, so many steps would blur all into one
# The mean of a long text's word vectors is much like any other's.
_VECTORS_WEIGHT_BY_BYTES = (300, 1000), (1, 0)
_COUNTS = (3, 4, 6, 8, 12, 16, 22, 30, 40)  # of classes, that a person can review
_LEAST_A_CLASS, _JUDGED_TEXTS = 10, 3000


def vectors_weight(texts: Texts) -> float:
    """How much word vectors count beside the topics."""
    return float(np.interp(np.median(texts.ends - texts.starts), *_VECTORS_WEIGHT_BY_BYTES))


def placed(texts: Texts, encoded: Floats | None, averaged: Floats | None, seed: int) -> Floats:
    """Join the texts' topics with an encoder's rows and means of word vectors, and draw each text
    towards its neighbours. The rows have unit length."""
    zeros, ones = np.zeros(len(texts), np.int64), np.ones(len(texts), np.float32)
    targets = indicator(zeros, np.arange(len(texts) + 1), 1)
    rows = Examples(MultiClass(), texts, targets, [""], ones, zeros, zeros, [""])
    views = [topics(tf_idf(rows, settle(TrainOptions(), rows, False)), seed)]
    for view, weight in (encoded, 1 / TOPICS_WEIGHT), (averaged, vectors_weight(texts)):
        if view is not None:
            views.append(np.float32(weight) * normalize(view - view.mean(0)))
    places = np.hstack(views)
    narrower = PCA(min(_WIDTH, *places.shape), random_state=seed, svd_solver="covariance_eigh")
    steps = min(_STEPS, len(texts) // _TEXTS_A_STEP)
    with np.errstate(invalid="ignore"):  # texts that share nothing have no variance to explain
        narrow = narrower.fit_transform(places)
    return normalize(propagated(neighbour_graph(places), narrow, _NEIGHBOURS_SHARE, steps))


def grouped(places: Floats, count: int | None, seed: int) -> list[np.ndarray]:
    """Return the rows of each group, the largest first."""
    count = count or _best_count(places, seed)
    # With a few classes one bad start costs much, and with many the luck evens out.
    numbers = _k_means(places, count, int(np.clip(400 // count, 3, 12)), seed)
    return sorted((np.flatnonzero(numbers == one) for one in np.unique(numbers)), key=len)[::-1]


def typical(places: Floats, count: int, seed: int) -> np.ndarray:
    """Choose rows that stand for a group, each from the middle of a part of it, the largest first.
    Those nearest the group's own middle would all say the same."""
    parts = _k_means(places, min(count, len(places)), 1, seed)
    members = sorted((np.flatnonzero(parts == one) for one in np.unique(parts)), key=len)[::-1]
    return np.array([rows[np.argmax(places[rows] @ places[rows].mean(0))] for rows in members])


def _best_count(places: Floats, seed: int) -> int:
    """Take the number whose groups stand furthest apart, by their silhouette."""
    some = places[:_JUDGED_TEXTS]  # the sample's order is random

    def silhouette(count: int) -> float:
        numbers = _k_means(some, count, 2, seed)
        return silhouette_score(some, numbers) if numbers.any() else -1

    counts = [count for count in _COUNTS if count * _LEAST_A_CLASS <= len(places)]
    return max(counts, key=silhouette, default=2)


def _k_means(places: Floats, count: int, starts: int, seed: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of equal places
        return KMeans(count, n_init=starts, max_iter=50, random_state=seed).fit_predict(places)
