"""Self-training: each round, fast classifiers train on more of their confident pseudo-labels."""

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from textnn.compiled import Floats
from textnn.representations.neighbours import propagated
from textnn.training.pseudo_labels import classifiers
from textnn.training.pseudo_labels.pool import Pool

_SHARES = (0.3, 0.55, 0.8)  # of each predicted class, round by round
_LABELLED_WEIGHT = 3
# The voting weights of the teacher, naive Bayes, logistic regression and the linear discriminant.
_VOTES, _VOTES_WITH_ENCODER = (0.25, 0.45, 0.3), (0.5, 0.15, 0.1, 0.25)
_SHARPNESS = 2.0
_NEIGHBOURS_SHARE, _STEPS = 0.45, 5


def self_trained(
    pool: Pool, known: sparse.coo_array, open_rows: np.ndarray, first: Floats, seed: int
) -> Floats:
    """Return probabilities for all rows. Only `open_rows` are pseudo-labelled and trained on.

    `known` has the labelled rows' weights, by label. `first` has the scores for all rows from the
    teacher, which trained on the labelled ones. The teacher votes in every round, since otherwise
    small classes would absorb parts of large ones.
    """
    random = np.random.default_rng(seed)

    def agreed(opinions: list[Floats], votes: tuple[float, ...]) -> Floats:
        total = np.zeros_like(first)
        for scores, vote in zip(opinions, votes, strict=True):
            centred = scores - scores.mean(1, keepdims=True)
            total += centred * (vote / max(float(centred[open_rows].std()), 1e-12))
        own = softmax(_SHARPNESS * total, axis=1)
        own[known.row] = 0
        own[known.row, known.col] = 1
        return propagated(pool.neighbours, own, _NEIGHBOURS_SHARE, _STEPS)

    found = agreed([first], (1,))
    for share in _SHARES:
        sure = open_rows[_ranks(found[open_rows]) < share]
        chosen = np.ones(len(sure), np.float32), (sure, found[sure].argmax(1))
        targets = (_LABELLED_WEIGHT * known + sparse.coo_array(chosen, known.shape)).tocoo()
        opinions = [
            first,
            classifiers.naive_bayes(pool.terms, targets),
            classifiers.logistic(pool.terms, targets, random),
        ]
        if pool.meanings is not None:
            opinions.append(classifiers.discriminant(pool.meanings, targets))
        found = agreed(opinions, _VOTES if pool.meanings is None else _VOTES_WITH_ENCODER)
    return found


def multilabel_scores(
    pool: Pool, targets: sparse.csr_array, known: np.ndarray, open_rows: np.ndarray, first: Floats
) -> Floats:
    """Return multi-label scores for all rows, scaled so that a label applies from 0.5.

    `known` lists the rows whose `targets` may be used. The cutoff gives `open_rows` as many labels
    on average as those rows have, since the teacher's cutoff would not suit the propagated scores.
    """
    own = expit(first)
    own[known] = targets[known].toarray()
    found = propagated(pool.neighbours, own, _NEIGHBOURS_SHARE, _STEPS)
    cutoff = np.quantile(found[open_rows], 1 - own[known].mean())
    return found / max(2 * cutoff, 1e-12)


def _ranks(probabilities: Floats) -> Floats:
    """Rank each row within its predicted class, from 0 for the most confident to 1."""
    classes = probabilities.argmax(1)
    order, sizes = np.lexsort((-probabilities.max(1), classes)), np.bincount(classes)
    places = np.empty(len(order), np.float32)
    places[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[classes[order]]
    return places / sizes[classes]
