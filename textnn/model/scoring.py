"""From texts to the MLP's scores and on to answers, for a finished model and one in training."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from textnn.averages.base import Average, Averaged, concatenated
from textnn.averages.contextual import ContextualAverage
from textnn.compiled import Floats
from textnn.files.opening import explained
from textnn.model.mlp import MLP
from textnn.tasks import Task
from textnn.tasks.decisions import Outputs
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize


class Scored(NamedTuple):
    scores: Floats
    empty: np.ndarray  # the text has no tokens, and no other column has a value
    known: np.ndarray  # some average knows something in it

    @classmethod
    def joined(cls, chunks: Iterable["Scored"]) -> "Scored":
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    def outputs(self, task: Task, priors: np.ndarray) -> Outputs:
        values = task.link(self.scores)
        values[~self.known] = priors
        return Outputs(values, self.empty, self.known)


def averaged(averages: Sequence[Average], texts: Texts, tokens: Tokens) -> Averaged:
    return concatenated([_averaged(average, texts, tokens) for average in averages])


def _averaged(average: Average, texts: Texts, tokens: Tokens) -> Averaged:
    if not isinstance(average, ContextualAverage):
        return average(texts, tokens)
    # Loading checks an encoder's arrays, but not its tokeniser or its graph, which load later.
    with explained("the model's encoder", "run", ". If its file was altered, copy it again"):
        return average(texts, tokens)


def scored(
    averages: Sequence[Average], mlp: MLP, texts: Texts, tokens: Tokens | None = None
) -> Scored:
    """Score one chunk of texts."""
    tokens = tokens or tokenize(texts)
    inputs, known = averaged(averages, texts, tokens)
    empty = tokens.offsets[1:] == tokens.offsets[:-1]
    return Scored(
        mlp(inputs), empty if texts.values is None else empty > texts.have_values(), known
    )
