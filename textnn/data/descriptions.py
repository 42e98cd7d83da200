"""Recognises rows that describe the classes, and so are not a sample of real texts."""

import numpy as np

from textnn.data.examples import Examples, Role
from textnn.tasks import MultiClass

_DIFFERENT = 0.8  # a file lists the classes if it has this many different labels per row
_MOST_LISTS = 2  # if more files look like lists, they are just small files, such as daily tickets
_LEAST_CLASSES = 10  # with fewer classes, the first rows could all differ by chance


def class_descriptions(examples: Examples) -> np.ndarray:
    """Mark whole files with about one row per label, and lists of all classes at a file's top."""
    marks = np.zeros(len(examples), bool)
    if not isinstance(examples.task, MultiClass):
        return marks
    lists: list[np.ndarray] = []
    classes, count = examples.first_classes(), len(examples.labels)
    for rows in np.split(np.arange(len(examples)), np.flatnonzero(np.diff(examples.files)) + 1):
        if examples.roles is not None and (examples.roles[rows] == Role.CORRECTION).all():
            continue
        whole, top, after = (
            len(np.unique(classes[part])) for part in (rows, rows[:count], rows[count:][:count])
        )
        if whole >= max(_DIFFERENT * len(rows), 2):
            lists.append(rows)
        # If the next rows cover every class too, the file just cycles through the classes.
        elif top == count >= _LEAST_CLASSES and after < count:
            lists.append(rows[:count])
    for rows in lists if len(lists) <= _MOST_LISTS else ():
        marks[rows] = True
    return marks
