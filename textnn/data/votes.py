"""Tells several raters' votes from a set of labels, from grades and from counts of votes."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from textnn.data.label_column import LabelColumn
from textnn.support.mentions import Option

_MOSTLY = 0.9
_MANY = 0.1  # of the rows
_ZEROS = 0.4  # of the cells
_LEAST_KAPPA = 0.05  # raters agree more than this; counts of votes do not
_LEAST_ROWS = 20
_REMEDIES = (
    f"If they are raters' votes, give {Option('task', 'multiclass')}; if each column answers "
    f"another question, {Option('task', 'multitarget')}. For one set of labels, write 1 and 0 in "
    f"them, or take the values with {Option('labels_as_written', True)}"
)
_COUNTS = (
    "numbers that look like counts of votes or grades, and as labels would not say which column "
    "is meant. Write 1 where a label has "
    f"enough votes and 0 elsewhere. Or list each row's votes and give "
    f"{Option('task', 'multiclass')}, which also reads a column for each rater. For an answer in "
    f"each column, give {Option('task', 'multitarget')}; if the numbers are classes, "
    f"{Option('labels_as_written', True)}"
)


def are_one_hot(ones: np.ndarray) -> bool:
    """Whether rows with so many flags set have a flag for each class, and not for each rater."""
    return bool(ones.max(initial=0) <= 1 or np.mean(ones == 1) >= _MOSTLY)


def repeated_values(mentions: sparse.csr_array, labels: Sequence[Any]) -> str | None:
    """`mentions` counts how many of each row's columns hold each label."""
    rows, repeated = (mentions > 1).nonzero()
    if len(np.unique(rows)) <= _MANY * mentions.shape[0]:
        return None
    value = str(labels[int(np.bincount(repeated).argmax())])
    return (
        f"often hold the same value in one row, such as {value[:60]!r}, which as a label would not "
        f"say which column is meant. {_REMEDIES}"
    )


def repeated_items(
    mentions: sparse.csr_array, labels: Sequence[Any], task: str | None
) -> str | None:
    """Detect lists that mostly name a label more than once."""
    if len(np.unique((mentions > 1).nonzero()[0])) <= mentions.shape[0] / 2:
        return None
    if (counts := counts_as_votes(mentions, labels)) or task:
        return counts
    return (
        f"are lists that repeat a value. If they are votes, give {Option('task', 'multiclass')}, "
        f"and otherwise {Option('task', 'multilabel')}"
    )


def counts_in_columns(columns: Collection[LabelColumn], may_be_targets: bool) -> str | None:
    """Detect whole numbers that are often 0, or that have the same sum in each row.

    Numbered targets have a class 0 too, so it takes more zeros to doubt them.
    """
    texts = (value.text for column in columns for value in column.values[1:])
    if not all(text.removesuffix(".0").isdecimal() for text in texts):
        return None
    numbers = np.array([own.by_row(lambda v: float(v.text or "nan")) for own in columns]).T
    if not len(numbers := numbers[~np.isnan(numbers).all(1)]):
        return None
    totals = np.unique(np.nansum(numbers, 1), return_counts=True)[1]
    has_zeros = (
        np.mean(numbers == 0) >= (_ZEROS if may_be_targets else _MANY)
        and np.mean(np.isnan(numbers)) < _MANY
    )
    return f"hold {_COUNTS}" if has_zeros or totals.max() >= _MOSTLY * len(numbers) else None


def counts_as_votes(votes: sparse.csr_array, labels: Sequence[Any]) -> str | None:
    """Detect numbers that agree within a row no more than by chance, by Fleiss's kappa."""
    votes = votes[votes.sum(axis=1) > 1]
    are_counts = all(str(label).removesuffix(".0").isdecimal() for label in labels)
    if not are_counts or len(labels) < 3 or votes.shape[0] < _LEAST_ROWS:
        return None
    voters, chance = votes.sum(axis=1), np.square(votes.sum(axis=0) / votes.sum()).sum()
    agreeing = (votes.data @ (votes.data - 1)) / (voters @ (voters - 1))
    return f"hold {_COUNTS}" if agreeing - chance < _LEAST_KAPPA * (1 - chance) else None
