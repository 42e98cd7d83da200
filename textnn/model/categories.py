"""Finds the records whose category is unseen or blank, which validation may have had few of."""

from typing import TYPE_CHECKING

import numpy as np

from textnn.averages.columns import Column, ColumnAverage
from textnn.text.texts import Texts

if TYPE_CHECKING:
    from textnn.model.model import Model

GAPS = ("unseen", "blank")  # the two ways in which a category cell tells the model nothing


def gap_names(model: "Model") -> list[tuple[str, str]]:
    """Name each gap: a category column that the model uses, and one of GAPS."""
    names = model.inputs.names if model.inputs else []
    return [(names[column.position], gap) for column in _columns(model) for gap in GAPS]


def gaps(model: "Model", texts: Texts) -> np.ndarray:
    """Mark the records that have each gap, as a matrix of gaps by records.

    A category that was too rare for an embedding of its own is unseen too.
    """
    marks = []
    for column in _columns(model):
        assert texts.values is not None
        keys, known = texts.values[:, column.position], np.append(column.points, np.inf)
        is_blank = np.isnan(keys)
        marks += [(known.take(known.searchsorted(keys), mode="clip") != keys) & ~is_blank, is_blank]
    return np.array(marks, bool).reshape(len(marks), len(texts))


def _columns(model: "Model") -> list[Column]:
    average = model.average(ColumnAverage)
    return [one for one in average.vocabulary.columns if not one.is_number] if average else []
