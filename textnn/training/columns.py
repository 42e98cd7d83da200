"""Tests which input columns predict the label, and builds their vocabularies."""

from typing import NamedTuple

import numpy as np

from textnn.averages.columns import STRIDES, Column, ColumnVocabulary
from textnn.data.examples import Examples
from textnn.data.targets import one_target

_WEIGHT = 2.0
_MOST_CATEGORIES = 100_000  # of one column
_ROWS_A_KNOT, _MOST_INTERVALS, _CROWD = 25, 64, 6
_SAMPLE_ROWS, _SHUFFLES, _BINS = 50_000, 4, 12
_CLEAR = 4.0  # standard deviations above what shuffled labels show
# A column determines the label if it removes this share of the majority-class baseline's errors.
_DETERMINED, _LEAST_ROWS = 0.9, 30


class ColumnUse(NamedTuple):
    """The input columns, by their positions."""

    predictive: tuple[int, ...] = ()  # each is clearly associated with the label by itself
    doubtful: tuple[int, ...] = ()
    leaking: tuple[int, ...] = ()  # each nearly determines the label, so it may be a leak


def column_vocabulary(examples: Examples, positions: tuple[int, ...]) -> ColumnVocabulary | None:
    """Choose each column's categories or knots, without looking at the labels."""
    if not (positions and examples.inputs):
        return None
    assert examples.texts.values is not None
    columns, first_number = [], len(examples.inputs.categories)
    for at in sorted(positions):
        values = (own := examples.texts.values[:, at])[np.isfinite(own)]
        points = _knots(values) if at >= first_number else _common(values)
        columns.append(Column(at, at >= first_number, points))
    return ColumnVocabulary(tuple(columns), _WEIGHT)


def _knots(values: np.ndarray) -> np.ndarray:
    """Place the knots near quantiles, so that neither the numbers' scale nor their skew matters.

    A model can be read, so each knot is the mean of a crowd of rows, less its lowest and highest.
    None is a value that only a few rows have.
    """
    crowds = len(values) // _CROWD
    ordered = np.sort(values)[len(values) % _CROWD // 2 :][: crowds * _CROWD].reshape(-1, _CROWD)
    intervals = int(np.clip(len(values) // _ROWS_A_KNOT, STRIDES[-1], _MOST_INTERVALS))
    inner = ordered[np.linspace(0, crowds - 1, (intervals + 1) * (crowds > 0)).round().astype(int)]
    means = inner[:, 1] + (inner[:, 1:-1] - inner[:, [1]]).mean(1)  # exact where they are equal
    distinct, counts = np.unique(values, return_counts=True)
    knots = np.setdiff1d(means, distinct[counts < _CROWD])
    return knots if len(knots) else np.zeros(1)


def _common(keys: np.ndarray) -> np.ndarray:
    """Return the categories that get their own embedding.

    Those that occur once share an embedding, which then serves for unseen ones. With only a handful
    of rows, every category gets its own.
    """
    distinct, counts = np.unique(keys, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return np.sort(distinct[commonest[counts[commonest] > (len(keys) >= _LEAST_ROWS)]])


def column_use(examples: Examples, seed: int) -> ColumnUse:
    if not examples.inputs:
        return ColumnUse()
    random = np.random.default_rng(seed)
    rows = examples[np.sort(random.permutation(len(examples))[:_SAMPLE_ROWS])]
    parts = [rows]
    if rows.task.target_names:
        parts = [one_target(rows, target)[0] for target in range(len(rows.task.target_names))]
    predictive, leaking, positions = set(), set(), range(len(examples.inputs.names))
    for part in filter(len, parts):
        outcomes = _outcomes(part)
        for at in positions:
            if _is_tied(_bins(part, at, _BINS), outcomes, random):
                predictive.add(at)
                leaking |= (
                    {at} if _determines(_bins(part, at, _MOST_INTERVALS), outcomes) else set()
                )
    doubtful = tuple(at for at in positions if at not in predictive)
    return ColumnUse(tuple(sorted(predictive)), doubtful, tuple(sorted(leaking)))


def _outcomes(rows: Examples) -> np.ndarray:
    """Return each row's class number, or for regression, its target's quartile."""
    if rows.task.has_labels:
        return rows.first_classes() + 1
    return np.quantile(rows.targets, (0.25, 0.5, 0.75)).searchsorted(rows.targets[:, 0])


def _bins(rows: Examples, position: int, most: int) -> np.ndarray:
    """Return each row's bin: its category, or one of about `most` quantile ranges of a number."""
    assert rows.inputs and rows.texts.values is not None
    values = rows.texts.values[:, position]
    if position >= len(rows.inputs.categories) and np.isfinite(values).any():
        shares = np.linspace(0, 1, min(most, 2 + len(rows) // 10))
        edges = np.nanquantile(values, shares, method="nearest")
        values = edges.searchsorted(values)
    return np.unique(values, return_inverse=True)[1]


def _is_tied(bins: np.ndarray, outcomes: np.ndarray, random: np.random.Generator) -> bool:
    """Test for association by a G-test against shuffled labels, which suits sparse counts too."""

    def log_likelihood(labels: np.ndarray) -> float:
        counts = np.unique(bins * (labels.max() + 1) + labels, return_counts=True)[1]
        return float(counts @ np.log(counts))

    by_chance = np.mean([log_likelihood(random.permutation(outcomes)) for _ in range(_SHUFFLES)])
    freedom = min(int(bins.max()) * int(outcomes.max()), len(bins))
    return bool(log_likelihood(outcomes) - by_chance > _CLEAR * np.sqrt(freedom / 2) + 1)


def _determines(bins: np.ndarray, outcomes: np.ndarray) -> bool:
    """Whether each bin's commonest label is nearly always right.

    A label that occurs only once in its bin is no evidence, so it counts as wrong.
    """
    pairs, counts = np.unique(np.stack([bins, outcomes]), axis=1, return_counts=True)
    best = np.zeros(bins.max() + 1, int)
    np.maximum.at(best, pairs[0], counts)
    mistakes = len(bins) - best[best > 1].sum()
    without = len(bins) - np.bincount(outcomes).max()
    return bool(len(bins) >= _LEAST_ROWS and mistakes <= (1 - _DETERMINED) * without)
