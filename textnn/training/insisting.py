"""Repeats the corrections that a run still gets wrong.

A correction often contradicts what the other rows teach, and one visit an epoch may not outweigh
them. Repeating all of them from the start would cost accuracy on other texts.
"""

from collections.abc import Callable

import numpy as np

from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.model.scoring import Scored
from textnn.text.texts import Texts
from textnn.training.objective import Objective

_VISITS = 200  # if it were repeated throughout
_FROM = 0.3  # of the schedule; before that, the run has yet to learn most rows
_TAKEN = 0.6  # the probability of the correction's label


def correction_visits(
    examples: Examples,
    objective: Objective,
    span: tuple[float, float],
    scored: Callable[[Texts], list[Scored]],
) -> Floats:
    """Return how often each row should come in the epoch that covers `span` of the schedule."""
    visits, task = np.ones(len(examples), np.float32), objective.task
    if span[1] <= _FROM or not len(rows := examples.corrections()):
        return visits
    # The copies of a text share its visits, and only one needs scoring.
    keys = examples[rows].input_keys
    _, firsts, texts, copies = np.unique(keys, True, True, True)
    some, is_due = examples[rows[firsts]], np.ones(len(firsts), bool)
    if task.has_labels:
        values = task.link(Scored.joined(scored(some.texts)).scores + objective.start)
        is_due = task.doubts(values, some.dense_targets()) > -np.log(_TAKEN)
    wanted = min(_VISITS * (span[1] - span[0]), len(examples) / max(is_due.sum(), 1))
    visits[rows] = np.maximum(is_due * wanted / copies, 1)[texts]
    return visits
