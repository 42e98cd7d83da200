"""Recalibrates a model's probabilities, so that the small ones are accurate too.

Training calibrates the large ones, which users act on. But a rare label's share is a sum of many
small ones, and the rarer the label, the more regularisation has flattened those.
"""

from collections.abc import Sequence

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.classification import Classification

UNCHANGED = (1.0, 0.0, 0.0, 0.0, 0.0)
TINY = 1e-7


def terms(values: Floats, training: np.ndarray, task: Classification) -> list[np.ndarray]:
    """Return the five features whose weighted sum is a target's recalibrated scores."""
    scores, commonness = task.logits(values, TINY), np.log(training.astype(np.float32) + TINY)
    commonness -= commonness.mean()
    return [scores, commonness, scores * commonness, values, np.ones_like(commonness)]


def recalibrated(terms: list[np.ndarray], weights: Sequence[float], task: Classification) -> Floats:
    scores = sum(np.float32(weight) * term for weight, term in zip(weights, terms, strict=True))
    return task.link(np.asarray(scores))
