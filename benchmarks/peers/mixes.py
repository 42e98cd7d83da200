"""Splits a training file, and draws random mixes of its held-out rows, alike for every tool."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import rows

SIZE = 2000
_TRAINED = 0.7
_MOST_ROWS, _MOST_BYTES = 20_000, 10e6


class Split(NamedTuple):
    texts: list[str]
    labels: list[str]
    held_texts: np.ndarray
    held_labels: np.ndarray


def split(file: str, seed: int, unseen: float = 0) -> Split:
    """`unseen` is the share of the classes that are kept out of training."""
    every, random = list(rows(Path(file))), np.random.default_rng(seed)
    most = min(_MOST_ROWS, int(len(every) * _MOST_BYTES / Path(file).stat().st_size))
    labels, texts = np.array(every, object)[random.permutation(len(every))[:most]].T
    classes = random.permutation(np.unique(labels))
    is_trained = np.arange(len(labels)) < _TRAINED * len(labels)
    is_trained &= ~np.isin(labels, classes[: round(unseen * len(classes))])
    return Split(
        list(texts[is_trained]), list(labels[is_trained]), texts[~is_trained], labels[~is_trained]
    )


def mixes(data: Split, count: int, size: int = SIZE) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield held-out rows, drawn with replacement, and the shares of the sorted labels in them.

    Every mix of the labels is equally likely.
    """
    random = np.random.default_rng(0)
    pools = [np.flatnonzero(data.held_labels == label) for label in sorted(set(data.labels))]
    for _ in range(count):
        weights = random.exponential(size=len(pools)) * [len(pool) > 0 for pool in pools]
        sizes = random.multinomial(size, weights / weights.sum())
        drawn = [random.choice(pool, n) for pool, n in zip(pools, sizes, strict=True) if n]
        yield np.concatenate(drawn), sizes / size


def error(estimated: np.ndarray, actual: np.ndarray) -> float:
    """Half the summed absolute differences, in points."""
    return 50 * float(np.abs(estimated - actual).sum())
