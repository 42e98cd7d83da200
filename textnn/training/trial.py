"""The one test of whether a change helps: vectors, columns, a corpus, fine-tuning or tuning."""

from typing import NamedTuple

import numpy as np

from textnn.training.validation import Validation

_STANDARD_ERRORS = 1.0
_LEAST_GAIN = 0.001  # of the targets' variance. Where all is right, any noise would seem clear.


class Trial(NamedTuple):
    """The answers for the same held-out rows, with a change and without it."""

    using: Validation
    without: Validation

    @property
    def helps(self) -> bool:
        return _is_clearly_better(self.using, self.without)

    @property
    def harms(self) -> bool:
        return _is_clearly_better(self.without, self.using)

    def effect(self, pronoun: str) -> str:
        after, before = (side.judged.headline() for side in self)
        return f"{self.using.task.headline} {after:.4f} with {pronoun} and {before:.4f} without"


def _is_clearly_better(one: Validation, other: Validation) -> bool:
    """A paired test, in which a row gains by being right and by a smaller squared error.

    Being right is what counts, so that must not fall. But it changes for few rows, whereas the
    error shows a small gain on every row.
    """
    gains = one.answers.merits() - other.answers.merits() + other.errors - one.errors
    # The rows of a group gain or lose together.
    gains = np.bincount(one.split.scored.units(np.arange(len(gains))), gains)
    least = _LEAST_GAIN * np.nan_to_num(one.split.scored.dense_targets()).var(0).sum()
    is_clear = gains.mean() > max(_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)), least)
    return bool(is_clear and one.judged.merits().sum() >= other.judged.merits().sum())
