"""Recognises rows that describe the classes, which are no sample of the texts to come."""

import numpy as np

from textnn.data.examples import Examples
from textnn.tasks import MultiClass

_DIFFERENT = 0.8  # of a list's rows have a label of their own
_LEAST_CLASSES = 10  # fewer could each come once by chance


def class_descriptions(examples: Examples) -> np.ndarray:
    """Mark each file that has about one row a label, or else a list of all classes at its top."""
    marks = np.zeros(len(examples), bool)
    if not isinstance(examples.task, MultiClass):
        return marks
    classes, count = examples.first_classes(), len(examples.labels)
    for rows in np.split(np.arange(len(examples)), np.flatnonzero(np.diff(examples.files)) + 1):
        whole, top, after = (
            len(np.unique(classes[part])) for part in (rows, rows[:count], rows[count:][:count])
        )
        if whole >= max(_DIFFERENT * len(rows), 2):
            marks[rows] = True
        elif top == count >= _LEAST_CLASSES and after < count:  # else the classes just take turns
            marks[rows[:count]] = True
    return marks
