"""Embeds texts, and clusters them by a consensus of k-means runs."""

from functools import cache, partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import OneHotEncoder, normalize
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import ThreadpoolController

from textnn.compiled import Floats
from textnn.representations.neighbours import neighbour_graph, propagated
from textnn.representations.tf_idf import TOPICS_WEIGHT, tf_idf, topics
from textnn.support.threads import cores, in_order
from textnn.text.texts import Texts

_WIDTH, _RUNS = 128, 8
_NEIGHBOURS_SHARE, _STEPS = 0.9, 10
_TEXTS_A_STEP = 30  # texts needed for each propagation step, or a small sample would blur together
# The mean of a long text's word vectors is much like any other's.
_VECTORS_WEIGHT_BY_BYTES = (300, 1000), (1, 0)
_COUNTS = (3, 4, 6, 8, 12, 16, 22, 30, 40)  # numbers of classes to try, few enough to review
_LEAST_A_CLASS, _JUDGED_TEXTS = 10, 3000


def vectors_weight(texts: Texts) -> float:
    """Return the weight of word vectors, relative to that of the LSA dimensions."""
    return float(np.interp(np.median(texts.ends - texts.starts), *_VECTORS_WEIGHT_BY_BYTES))


def placed(texts: Texts, encoded: Floats | None, averaged: Floats | None, seed: int) -> Floats:
    """Embed the texts for clustering, in rows of unit length.

    LSA dimensions, encoder embeddings and mean word vectors are concatenated, reduced by PCA, and
    smoothed over the graph of nearest neighbours.
    """
    views = [topics(tf_idf(texts), seed)]
    for view, weight in (encoded, 1 / TOPICS_WEIGHT), (averaged, vectors_weight(texts)):
        if view is not None:
            views.append(np.float32(weight) * normalize(view - view.mean(0)))
    places = np.hstack(views)
    narrower = PCA(min(_WIDTH, *places.shape), random_state=seed, svd_solver="covariance_eigh")
    steps = min(_STEPS, len(texts) // _TEXTS_A_STEP)
    narrow = narrower.fit_transform(places)
    return normalize(propagated(neighbour_graph(places), narrow, _NEIGHBOURS_SHARE, steps))


def grouped(places: Floats, count: int | None, seed: int) -> list[np.ndarray]:
    """Return the rows of each group, the largest first."""
    count = count or _best_count(places, seed)
    # One run of k-means splits some classes and merges others by chance. So embed each text again
    # by its clusters in several runs, and cluster that. Texts that usually fall together stay
    # together.
    runs = in_order(partial(_k_means, places, count, 1), range(seed, seed + _RUNS), cores())
    members = OneHotEncoder(dtype=np.float32).fit_transform(np.column_stack([*runs]))
    members = members.multiply(np.asarray(members.sum(0)) ** -0.25).tocsr()
    agreed, sizes, _ = randomized_svd(members, round(1.2 * count) + 1, n_iter=3, random_state=seed)
    return _members(_k_means(normalize(agreed * sizes), count, 3, seed))


def typical(places: Floats, count: int, seed: int) -> np.ndarray:
    """Choose representative rows of a group: the most central of each subcluster, largest first.

    The rows nearest the centre of the whole group would all say the same thing.
    """
    members = _members(_k_means(places, min(count, len(places)), 1, seed))
    return np.array([rows[np.argmax(places[rows] @ places[rows].mean(0))] for rows in members])


def mapped(places: Floats, seed: int) -> np.ndarray:
    """Lay the texts out in the unit square."""
    layout = TSNE(perplexity=min(30, len(places) / 4), max_iter=500, random_state=seed)
    with _controller().limit(limits=1):
        points = layout.fit_transform(places)
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)


def _best_count(places: Floats, seed: int) -> int:
    """Return the number of clusters with the best silhouette score."""
    some = places[:_JUDGED_TEXTS]  # the sample's order is random

    def silhouette(count: int) -> float:
        numbers = _k_means(some, count, 2, seed)
        return silhouette_score(some, numbers) if numbers.any() else -1

    counts = [count for count in _COUNTS if count * _LEAST_A_CLASS <= len(places)]
    return max(zip(in_order(silhouette, counts, cores()), counts, strict=True), default=(0, 2))[1]


def _members(numbers: np.ndarray) -> list[np.ndarray]:
    return sorted((np.flatnonzero(numbers == one) for one in np.unique(numbers)), key=len)[::-1]


def _k_means(places: Floats, count: int, starts: int, seed: int) -> np.ndarray:
    with _controller().limit(limits=1, user_api="openmp"):
        return KMeans(count, n_init=starts, max_iter=30, random_state=seed).fit_predict(places)


@cache
def _controller() -> ThreadpoolController:
    """Used to limit OpenMP to one thread: more would sum in no fixed order, and busy-wait."""
    return ThreadpoolController()
