"""Repeats the rows of rare classes in training.

Among many other rows, a rare class's few steps are too weak to learn it. A weight does much less
than repeats do, since Adagrad scales a term's first step to the same size whatever the weight.
"""

import numpy as np

from textnn.compiled import Floats
from textnn.data.examples import MAX_FINGERPRINTS, Examples
from textnn.text.tokens import fingerprints

_RARE = 4  # a class is rare from this many times smaller than the usual row's class
_ENOUGH_VISITS = 1500  # to the rows of a class, in up to six epochs, beyond which it is not rare
_POWER = 0.7  # at 1, a rare class would be visited as often as the smallest that is not
_MOST_VISITS = 120  # to one row, over all epochs


class Repeats:
    """How often rows come in an epoch, on average. A row goes by its rarest class."""

    def __init__(self, examples: Examples, epochs: int) -> None:
        self.by_class, self._contested = _by_class(examples, epochs), np.zeros(0, np.uint64)
        # Repeats would distort the odds of a text that rows of common classes have too.
        if self.by_class.max() > 1 and len(examples) <= MAX_FINGERPRINTS:
            keys, is_rare = examples.fingerprints, _highest(examples, self.by_class) > 1
            self._contested = keys[is_rare][np.isin(keys[is_rare], keys[~is_rare])]

    def __call__(self, examples: Examples) -> Floats:
        if self.by_class.max() == 1:
            return np.ones(len(examples), np.float32)
        found = _highest(examples, self.by_class).clip(1)
        if len(self._contested) and len(rare := np.flatnonzero(found > 1)):
            found[rare[np.isin(fingerprints(examples.texts[rare]), self._contested)]] = 1
        return found


def _by_class(examples: Examples, epochs: int) -> Floats:
    sizes, enough = examples.classes().sum(axis=0).clip(1), _ENOUGH_VISITS / min(epochs, 6)
    if not examples.task.has_labels or sizes.min() >= enough:
        return np.ones(len(sizes), np.float32)
    usual = 1 / np.median(_highest(examples, 1 / sizes).clip(1 / len(examples)))
    wanted = (min(usual / _RARE, enough) / sizes) ** _POWER
    return wanted.clip(1, max(_MOST_VISITS / epochs, 1)).astype(np.float32)


def _highest(examples: Examples, by_class: Floats) -> Floats:
    # Rows that only validate may have more labels, which come last and are never trained on.
    by_class = np.pad(by_class, (0, examples.targets.shape[1] - len(by_class)))
    return examples.targets.multiply(by_class).tocsr().max(axis=1).toarray()
