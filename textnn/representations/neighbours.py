"""The graph of each text's nearest neighbours, and smoothing over it."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from textnn.compiled import Floats
from textnn.support.threads import cores, in_order

_NEIGHBOURS = 15
_BLOCK_ROWS, _MOST_BLOCKS = 500, 4  # at once, which bounds the memory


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


def propagated(neighbours: sparse.csr_array, values: Floats, share: float, steps: int) -> Floats:
    """Label propagation: let each text take this share of its values from its neighbours."""
    own, mixed = (1 - share) * values, values
    for _ in range(steps):
        mixed = share * (neighbours @ mixed) + own
    return mixed
