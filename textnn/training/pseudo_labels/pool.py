"""The labelled and the unlabelled texts together, as features and as a graph of neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.representations.neighbours import neighbour_graph, propagated
from textnn.representations.tf_idf import TOPICS_WEIGHT, tf_idf, topics
from textnn.training.columns import column_vocabulary

_MOST_COUNTS = 20_000_000  # terms times labels
_COLUMNS_WEIGHT = 0.5
_PARTS, _REMOTEST = 5, 0.05


@dataclass(frozen=True)
class Pool:
    terms: sparse.csr_array  # TF-IDF rows of unit length
    meanings: Floats | None  # an encoder's embeddings, centred and of unit length
    neighbours: sparse.csr_array  # each row sums to 1

    @classmethod
    def of(
        cls, rows: Examples, seed: int, columns: tuple[int, ...], encoded: Floats | None
    ) -> Self:
        """Build the features and the graph, without looking at the labels."""
        terms = tf_idf(rows.texts, _MOST_COUNTS // len(rows.labels))
        places = topics(terms, seed)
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
