"""Recalibrates a model's probabilities, so that the small ones are accurate too.

Training calibrates the large ones, which users act on. But a rare label's share is a sum of many
small ones, and the rarer the label, the more regularisation has flattened those.
"""

from collections.abc import Sequence

import numpy as np

from textnn.compiled import Floats
from textnn.tasks import MultiClass, MultiLabel

UNCHANGED = (1.0, 0.0, 0.0, 0.0, 0.0)
TINY = 1e-7


def terms(values: Floats, training: np.ndarray, is_multilabel: bool) -> list[np.ndarray]:
    """Return the five features whose weighted sum is a target's recalibrated scores."""
    scores = np.log((values + TINY) / (1 + TINY - values) if is_multilabel else values + TINY)
    commonness = np.log(training.astype(np.float32) + TINY)
    commonness -= commonness.mean()
    return [scores, commonness, scores * commonness, values, np.ones_like(commonness)]


def recalibrated(terms: list[np.ndarray], weights: Sequence[float], is_multilabel: bool) -> Floats:
    scores = sum(np.float32(weight) * term for weight, term in zip(weights, terms, strict=True))
    return (MultiLabel() if is_multilabel else MultiClass()).link(np.asarray(scores))


def with_none(probabilities: Floats, is_multilabel: bool) -> Floats:
    """Where a text may have no label, add a column for that."""
    if not is_multilabel:
        return probabilities
    return np.column_stack([probabilities, np.prod(1 - probabilities, 1)])
