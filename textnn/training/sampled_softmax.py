"""Sampled softmax: with thousands of labels, a step trains the outputs of only some of them."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np

from textnn.data.examples import Examples

_MOST_LABELS = 1000  # up to this many labels, every step trains them all
_SHARING_ROWS = 512  # rows that share one sample, since changing it costs about as much as a step
_ROOM = 1.25  # the sample's size over the number of labels in those rows; the rest are random


class LabelSample(NamedTuple):
    labels: np.ndarray
    chances: np.ndarray  # each label's probability of being sampled, for a row that lacks it


def sharing_steps(batch_size: int) -> int:
    return ceil(_SHARING_ROWS / batch_size)


def sample_size(examples: Examples, batch_size: int) -> int | None:
    """Return how many labels to sample, or None where sampling would save little."""
    rows, labels = examples.targets.shape
    if labels <= _MOST_LABELS or len(examples.task.blocks) > 1:
        return None
    size = batch_size or rows
    length = ceil(_ROOM * sharing_steps(size) * size * max(1, examples.targets.nnz / rows))
    return length if 2 * length <= labels else None


def drawn(
    targets: Any, shares: np.ndarray, length: int, random: np.random.Generator
) -> LabelSample:
    """Sample these rows' own labels, and fill up with random ones. `shares` are the priors."""
    held = targets.sum(axis=0)
    ranked = np.lexsort((random.random(len(held)), -held))
    labels, own = np.sort(ranked[:length]), int(np.count_nonzero(held))
    passed_over = min(1, (len(held) - length) / max(len(held) - own, 1))
    chances = 1 - (1 - shares[labels].clip(0, 1)) ** targets.shape[0] * passed_over
    return LabelSample(labels, chances.clip(1 / len(held)).astype(np.float32))


class Bank:
    """Stores every label's column of some Keras variables, and swaps in those of each sample."""

    def __init__(self, values: list[tuple[Any, np.ndarray]]) -> None:
        self._rows = [(variable, np.array(value.T, order="C")) for variable, value in values]
        self._lent: LabelSample | None = None

    def lend(self, sampled: LabelSample) -> None:
        if sampled is not self._lent:
            self._recall()
            for variable, rows in self._rows:
                variable.assign(np.ascontiguousarray(rows[sampled.labels].T))
            self._lent = sampled

    def whole(self, at: int) -> np.ndarray:
        """Return a copy of one variable, with every label's column."""
        self._recall()
        return np.array(self._rows[at][1].T, order="C")

    def _recall(self) -> None:
        if self._lent:
            for variable, rows in self._rows:
                rows[self._lent.labels] = np.asarray(variable.value).T
        self._lent = None
