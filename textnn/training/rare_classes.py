"""Repeats the rows of rare classes in training.

Among many other rows, a rare class's few steps are too weak to learn it. A weight does much less
than repeats do, since Adagrad scales a term's first step to the same size whatever the weight.
"""

import numpy as np

from textnn.compiled import Floats
from textnn.data.examples import Examples

_RARE = 4  # a class is rare from this many times smaller than the usual row's class
_ENOUGH_VISITS = 1500  # to the rows of a class, in up to six epochs, beyond which it is not rare
_POWER = 0.7
_MOST_VISITS = 120  # to one row, over all epochs


def class_repeats(examples: Examples, epochs: int) -> Floats:
    """Return how often each class's rows come in an epoch, on average."""
    sizes, enough = examples.classes().sum(axis=0).clip(1), _ENOUGH_VISITS / min(epochs, 6)
    if not examples.task.has_labels or sizes.min() >= enough:
        return np.ones(len(sizes), np.float32)
    usual = 1 / np.median(_highest(examples, 1 / sizes).clip(1 / len(examples)))
    wanted = (min(usual / _RARE, enough) / sizes) ** _POWER
    return wanted.clip(1, max(_MOST_VISITS / epochs, 1)).astype(np.float32)


def row_repeats(examples: Examples, by_class: Floats) -> Floats:
    """A row comes as often as its rarest class does."""
    if by_class.max() == 1:
        return np.ones(len(examples), np.float32)
    return _highest(examples, by_class).clip(1)


def _highest(examples: Examples, by_class: Floats) -> Floats:
    return examples.targets.multiply(by_class).tocsr().max(axis=1).toarray()
