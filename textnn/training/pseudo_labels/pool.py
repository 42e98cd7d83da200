"""The labelled and the unlabelled texts together, as features and as a graph of neighbours."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.support.options import FEATURE_GROUPS
from textnn.support.threads import cores, in_order
from textnn.training.columns import column_vocabulary
from textnn.training.defaults import Settings
from textnn.training.vocabulary import learn_vocabulary, term_matrix

_GROUP_WEIGHTS = (1.0, 0.7, 1.0)  # words, pairs, n-grams
_MOST_COUNTS = 20_000_000  # terms times labels
_TOPICS, TOPICS_WEIGHT = 256, 0.6  # LSA dimensions, and their weight relative to an encoder's
_COLUMNS_WEIGHT = 0.5
_NEIGHBOURS = 15
_PARTS, _REMOTEST = 5, 0.05
_BLOCK_ROWS, _MOST_BLOCKS = 500, 4  # at once, which bounds the memory


@dataclass(frozen=True)
class Pool:
    terms: sparse.csr_array  # TF-IDF rows of unit length
    meanings: Floats | None  # an encoder's embeddings, centred and of unit length
    neighbours: sparse.csr_array  # each row sums to 1

    @classmethod
    def of(
        cls, rows: Examples, settings: Settings, columns: tuple[int, ...], encoded: Floats | None
    ) -> Self:
        """Build the features and the graph, without looking at the labels."""
        terms = tf_idf(rows, settings)
        places = topics(terms, settings.seed)
        if vocabulary := column_vocabulary(rows, columns):
            offsets, entries, weights = vocabulary.bags(rows.texts)
            values = sparse.csr_array((weights, entries, offsets), (len(rows), vocabulary.rows))
            values.sum_duplicates()
            values.eliminate_zeros()
            values = normalize(values[:, np.unique(values.indices)]) * np.float32(_COLUMNS_WEIGHT)
            terms = normalize(sparse.hstack([terms, values], format="csr"))
        meanings = None if encoded is None else normalize(encoded - encoded.mean(0))
        if meanings is not None:
            places = np.hstack([meanings, TOPICS_WEIGHT * places])
        return cls(terms, meanings, neighbour_graph(places))

    def nearness(self, marked: np.ndarray, usual: np.ndarray | None = None) -> Floats:
        """Measure how near each text is to the `marked` ones, by label propagation from them.

        The result is scaled so that 95% of the `usual` texts get at least 1, which counts as on
        topic. Without `usual`, the marked texts set the scale, each while it is left out of the
        sources.
        """
        parts = np.arange(len(marked)) % _PARTS
        marks = np.zeros((self.terms.shape[0], _PARTS), np.float32)
        marks[marked] = parts[:, None] != np.arange(_PARTS)
        reached = propagated(self.neighbours, marks, 0.95, 30)
        typical = reached[marked, parts] if usual is None else reached[usual].mean(1)
        return reached.mean(1) / max(np.quantile(typical, _REMOTEST), 1e-12)


def topics(terms: sparse.csr_array, seed: int) -> Floats:
    """Embed the texts by latent semantic analysis (LSA), in rows of unit length."""
    places, sizes, _ = randomized_svd(terms, _TOPICS, n_iter=2, random_state=seed)
    sizes[0] = 0  # the first component is common to all texts
    return normalize(places * sizes)


def propagated(neighbours: sparse.csr_array, values: Floats, share: float, steps: int) -> Floats:
    """Label propagation: let each text take this share of its values from its neighbours."""
    own, mixed = (1 - share) * values, values
    for _ in range(steps):
        mixed = share * (neighbours @ mixed) + own
    return mixed


def tf_idf(rows: Examples, settings: Settings) -> sparse.csr_array:
    plain = replace(
        settings,
        features=FEATURE_GROUPS,
        group_weights=(1.0, 1.0, 1.0),
        relevance_power=0,
        idf_power=1,
        pair_texts=2,
    )
    vocabulary = replace(learn_vocabulary(rows, rows, plain).vocabulary, opening=0.0)
    chunks = [term_matrix(vocabulary, chunk) for chunk in rows.texts.chunks()]
    terms = sparse.vstack(chunks, format="csr")
    terms.sum_duplicates()
    edges = np.cumsum([0, vocabulary.words, vocabulary.pairs]).tolist()
    groups = [terms[:, start:stop] for start, stop in pairwise([*edges, None])]
    terms = sparse.hstack(
        [w * normalize(g) for w, g in zip(_GROUP_WEIGHTS, groups, strict=True) if g.shape[1]],
        format="csr",
    )
    texts = np.bincount(terms.indices, minlength=terms.shape[1])
    most = np.clip((texts > 1).sum(), 1, _MOST_COUNTS // len(rows.labels))
    return normalize(terms[:, np.sort(np.argsort(-texts, kind="stable")[:most])]).astype("f4")


def neighbour_graph(places: Floats) -> sparse.csr_array:
    """Build a symmetric nearest-neighbour graph, with stronger links between mutual neighbours."""
    size, count = len(places), min(_NEIGHBOURS, len(places) - 1)

    def nearest(start: int) -> sparse.csr_array:
        distances = -places[start : start + _BLOCK_ROWS] @ places.T
        np.fill_diagonal(distances[:, start:], np.inf)
        columns = np.argpartition(distances, count - 1, axis=1)[:, :count]
        weights = np.maximum(-np.take_along_axis(distances, columns, 1), 1e-4)
        offsets = np.arange(len(columns) + 1) * count
        return sparse.csr_array((weights.ravel(), columns.ravel(), offsets), distances.shape)

    threads = min(cores(), _MOST_BLOCKS)
    links = sparse.vstack(list(in_order(nearest, range(0, size, _BLOCK_ROWS), threads)))
    return normalize(links + links.T + links.minimum(links.T), "l1")
