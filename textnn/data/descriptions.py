"""Recognises rows that describe the classes, which are no sample of the texts to come."""

import numpy as np

from textnn.data.examples import Examples
from textnn.tasks import MultiClass

_DIFFERENT = 0.8  # of a list's rows have a label of their own
_MOST_LISTS = 2  # more such files are just small ones, such as a day's tickets each
_LEAST_CLASSES = 10  # fewer could each come once by chance


def class_descriptions(examples: Examples) -> np.ndarray:
    """Mark each file that has about one row a label, or else a list of all classes at its top."""
    marks = np.zeros(len(examples), bool)
    if not isinstance(examples.task, MultiClass):
        return marks
    lists: list[np.ndarray] = []
    classes, count = examples.first_classes(), len(examples.labels)
    for rows in np.split(np.arange(len(examples)), np.flatnonzero(np.diff(examples.files)) + 1):
        whole, top, after = (
            len(np.unique(classes[part])) for part in (rows, rows[:count], rows[count:][:count])
        )
        if whole >= max(_DIFFERENT * len(rows), 2):
            lists.append(rows)
        elif top == count >= _LEAST_CLASSES and after < count:  # else the classes just take turns
            lists.append(rows[:count])
    for rows in lists if len(lists) <= _MOST_LISTS else ():
        marks[rows] = True
    return marks
