"""Which texts a model finds unfamiliar, and what share of some texts is unlike its training.

A text is "foreign" if it has unusually many unknown words, which suggests another language or
subject. It is "familiar" if it is not foreign and one label clearly leads the others. The lack of
such a lead suggests a class that the model has not seen.
"""

from math import hypot
from typing import NamedTuple

import numpy as np

from textnn.averages.learned import LearnedAverage, Vocabulary
from textnn.compiled import Floats
from textnn.evaluation.wilson import Z, wilson
from textnn.model.model import Model
from textnn.model.reference import Reference
from textnn.model.scoring import Scored
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command
from textnn.surveying.recalibration import TINY
from textnn.surveying.shares import Estimate, HeldOut
from textnn.tasks import Task
from textnn.tasks.decisions import likeliest
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize

# The cutoffs are set so that these shares of held-out rows have a clear lead, or are foreign.
LEADING_SHARE, FOREIGN_SHARE = 0.8, 0.02
_PASSING = 0.35  # how often texts of unseen classes pass as familiar, relative to ordinary texts
_MODELS_DIFFER = 0.01  # the expected gap in a rate between the final and the validated models
# Added to each text's word count, so that a short text is not judged on one unknown word.
_SPARE_WORDS = 3


class Seen(NamedTuple):
    """Some texts' scores, and how familiar each is to the model."""

    scored: Scored
    familiarity: Floats  # under zero for an unfamiliar text
    is_foreign: np.ndarray


def unfamiliar(model: Model, texts: Texts, threads: int = 1) -> np.ndarray:
    """Mark the texts that the model finds unfamiliar.

    That takes in most texts of unseen classes, and about a fifth of ordinary ones.
    """
    chunks = model.map(seen, texts, threads)
    return np.concatenate([(one.familiarity < 0) & ~one.scored.empty for one in chunks])


def seen(model: Model, texts: Texts) -> Seen:
    """Run one chunk of texts through the model."""
    reference, tokens = reference_of(model), tokenize(texts)
    scored = model.scored(texts, tokens)
    excess = unknown_shares(vocabulary_of(model), tokens) - reference.most_unknown
    margins = leads(scored, model.task, reference.usual) - reference.least_lead
    # The foreign texts come below all others, the most foreign lowest.
    return Seen(
        scored, np.where(excess > 0, -reference.least_lead - 1 - excess, margins), excess > 0
    )


def reference_of(model: Model) -> Reference:
    """Return what validation showed, or say how to get it."""
    if not model.task.has_labels:
        raise TextnnError(
            "a survey needs labels, and a regression model has none. Train a model on ranges of "
            f"the number, or average what {Command('predict')} gives, which leans towards the "
            "training mean"
        )
    if model.reference is None:
        remedy = model.how_to_validate()
        if model.about.validation and not model.about.shrunk_to:
            remedy = f"An older release made it: train it again with {Command('train')}"
        raise TextnnError(f"this model holds no validation to compare texts with. {remedy}")
    return model.reference


def leads(scored: Scored, task: Task, usual: np.ndarray) -> Floats:
    """How far each text's best score is above its mean score. With nothing known, it is -1.

    Each label's usual score is taken off, so that rare labels lead as far as common ones.
    """
    block = task.finest.block
    scores = scored.scores[:, block] - usual[block].astype(np.float32)
    means = np.einsum("ij->i", scores) / np.float32(scores.shape[1])
    return np.where(scored.known, likeliest(scores)[1] - means, np.float32(-1))


def vocabulary_of(model: Model) -> Vocabulary | None:
    return learned.vocabulary if (learned := model.average(LearnedAverage)) else None


def unknown_shares(terms: Vocabulary | None, tokens: Tokens, were_counted: bool = False) -> Floats:
    """Return the share of each text's words that the vocabulary lacks.

    `were_counted` says that the vocabulary was built from these texts. Its rarest words then count
    as unknown, as they would be if the text had been left out.
    """
    if not (terms and terms.words):
        return np.zeros(len(tokens.offsets) - 1, np.float32)
    rows = terms.index.find(tokens.keys)
    is_unknown = rows < 0
    if were_counted:
        is_unknown |= terms.documents[rows] < 1.25 * terms.documents[: terms.words].min()
    counts = np.diff(np.flatnonzero(is_unknown).searchsorted(tokens.offsets))
    return (counts / (np.diff(tokens.offsets) + _SPARE_WORDS)).astype(np.float32)


def memberships(probabilities: np.ndarray) -> np.ndarray:
    """Normalise each row to sum to 1."""
    return probabilities / (probabilities.sum(1, keepdims=True) + TINY)


def unfamiliar_share(
    texts: int, familiar: int, foreign: int, estimate: Estimate, held: HeldOut, repeats_gain: float
) -> list[float]:
    """Return the share of unfamiliar texts, and the ends of its 95% interval.

    The share is how far the familiar texts fall short of the number expected for this mix of
    labels.
    """
    rates, mix = held.familiar_rates, memberships(estimate.posteriors).mean(0, dtype=float)
    expected, found = float(mix @ rates), familiar / texts
    of_rates = mix**2 @ (rates * (1 - rates) / (held.support + 1))
    of_mix = np.sum((estimate.errors / max(estimate.shares.sum(), 1) * (rates - expected)) ** 2)
    reach = Z * np.sqrt(of_rates + of_mix + _MODELS_DIFFER**2)
    down, up = (hypot(side, reach) for side in wilson(found, texts))
    up = hypot(up, repeats_gain * expected)  # data with fewer repeats must not look unfamiliar
    short = 1 - np.array([found, found + up, min(found, expected) - down]) / expected
    # The excess of foreign texts. Its lower bound allows three times the usual rate, since some
    # labels have more unknown words than others.
    down, up = wilson(foreign / texts, texts)
    usual = FOREIGN_SHARE * np.array([1, 3, 1]) + [0, wilson(FOREIGN_SHARE, held.rows)[1], 0]
    sure = ((foreign / texts + np.array([0, -down, up]) - usual) / (1 - usual)).clip(0)
    # Scale up the shortfall that foreign texts do not explain, since some texts of unseen classes
    # pass as familiar.
    return (
        np.maximum(sure, short + (short - sure[0]).clip(0) * _PASSING / (1 - _PASSING))
        .clip(0, 1)
        .tolist()
    )
