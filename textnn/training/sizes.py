"""The measures of the data that training adapts to."""

import numpy as np

from textnn.data.examples import Examples
from textnn.data.weak import WeakRows
from textnn.text.index import distinct

FEW_ROWS = 20


def bulk(rows: Examples | WeakRows) -> float:
    """How much data there is. At 1, training a second time would cost the user noticeably."""
    return max(len(rows.texts) / 50_000, rows.texts.size / 16e6)


def is_large(rows: Examples | WeakRows) -> bool:
    return bulk(rows) > 1


def effective_classes(examples: Examples) -> float:
    """Count classes so that equal ones count in full, and a stray label hardly at all."""
    sizes = examples.classes().sum(axis=0)
    return max(float(np.sqrt(sizes).sum() ** 2 / max(sizes.sum(), 1)), 1)


def has_few_rows(examples: Examples) -> bool:
    """Whether the typical label has few rows."""
    if not examples.task.has_labels or is_large(examples):
        return False
    return bool(np.median(examples.classes().sum(axis=0)) < FEW_ROWS)


def recurrence(examples: Examples) -> float:
    """0 for most data, rising to 1 where most rows repeat another row's text and label."""
    if not examples.texts_recur:
        return 0.0
    with_labels = examples.fingerprints + examples.first_classes().astype(np.uint64)
    agreeing = 1 - len(distinct(with_labels)) / len(examples)
    return float(np.interp(agreeing, (0.6, 0.8), (0, 1)))
