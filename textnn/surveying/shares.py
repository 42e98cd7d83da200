"""One target's shares among unlabelled texts, by expectation maximisation of the priors.

This is the method of Saerens, Latinne and Decaestecker (2002). It assumes that only the mix of
labels has changed, and not what each label's texts are like.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textnn.compiled import Floats
from textnn.surveying.recalibration import TINY

_ROUNDS, _SETTLED = 15, 1e-4
_HALF_TRUSTED = 5  # with this many rows of a label, half of its estimated shift is applied
_LEANING = 0.06  # in log-odds: the expected bias of the final model against the validated ones
_MISFIT = 0.2  # further error from imperfect calibration, as a share of the shift in the priors


class SurveySample(NamedTuple):
    """Some of the surveyed texts, or all of them. Its last label stands for having none."""

    probabilities: Floats  # recalibrated
    answers: np.ndarray  # marks the labels that were predicted
    texts: int  # the number of texts that it was drawn from
    predicted: np.ndarray  # each label's share of the predictions for all those texts
    is_multilabel: bool


class HeldOut(NamedTuple):
    """The model's validation statistics for the same labels, from its `Reference`."""

    rows: float
    priors: np.ndarray
    support: np.ndarray
    familiar_rates: np.ndarray


class Estimate(NamedTuple):
    shares: np.ndarray
    errors: np.ndarray  # standard errors
    posteriors: Floats  # the sample's probabilities, at those shares


def estimated(sample: SurveySample, held: HeldOut) -> Estimate:
    """Find the priors that equal the mean of the probabilities adjusted to those priors."""
    values = sample.probabilities
    missed = sample.predicted - sample.answers.mean(0)  # the sampling error of the counts
    # Effective sample size, given the noise in both sets.
    worth = 1 / (1 / sample.texts + 1 / held.rows)

    def shares_at(shifts: np.ndarray) -> np.ndarray:
        factors = np.exp(shifts, dtype=np.float32)
        if sample.is_multilabel:
            return (_reweighted(sample, held, factors).mean(0, dtype=float) + missed).clip(0, 1)
        shares = (factors * (1 / (values @ factors) @ values) / len(values) + missed).clip(0)
        return shares / shares.sum()

    def step(shifts: np.ndarray) -> np.ndarray:
        """Do one EM update. Multi-label shifts that rest on few rows are damped, to limit noise."""
        now, before = worth * shares_at(shifts), worth * held.priors
        trust = (now + before) / (now + before + 2 * _HALF_TRUSTED) if sample.is_multilabel else 1
        return trust * np.log((now + 1) / (before + 1))

    shifts = _fixed_point(step, np.zeros(len(held.priors)))
    shares, posteriors = (
        shares_at(shifts),
        _reweighted(sample, held, np.exp(shifts, dtype=np.float32)),
    )
    moved = np.sqrt(shares @ shifts**2 / (shares.sum() + TINY) + shifts**2)
    leaning = np.hypot(_LEANING, _MISFIT * moved)
    errors = _errors(sample, held, posteriors, leaning)
    if len(shares) == 2:  # each is the other's complement
        errors[:] = errors.max()
    return Estimate(shares, errors, posteriors)


def _reweighted(sample: SurveySample, held: HeldOut, factors: Floats) -> Floats:
    """Return the probabilities after multiplying each label's prior by its factor."""
    values = sample.probabilities
    weighted = values * factors
    rivals = weighted.sum(1, keepdims=True)
    if not sample.is_multilabel:
        return weighted / rivals
    # The weight of "not this label" must change too. If labels exclude each other, it follows the
    # text's other labels (`rivals`). If they are independent, it is the same for all texts
    # (`alike`). Most data lies between the two, so take the geometric mean.
    rivals = (rivals - weighted + TINY) / (values.sum(1, keepdims=True) - values + TINY)
    alike = (1 - held.priors * factors).clip(0.01) / (1 - held.priors).clip(0.01)
    return weighted / (weighted + (1 - values) * np.sqrt(rivals * alike.astype(np.float32)) + TINY)


def _fixed_point(step: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Iterate `step`, accelerated by SQUAREM (Varadhan and Roland, 2008), as plain EM is slow."""
    for _ in range(_ROUNDS):
        first = step(point) - point
        if np.mean(first**2) < _SETTLED**2:
            break
        bend = step(point + first) - point - 2 * first
        reach = np.clip(np.linalg.norm(first) / (np.linalg.norm(bend) + 1e-30), 1, 20)
        point = step(point + (2 * reach * first + reach**2 * bend).clip(-3, 3))
    return point


def _errors(
    sample: SurveySample, held: HeldOut, posteriors: Floats, leaning: np.ndarray
) -> np.ndarray:
    """Return each share's standard error, taking each label against the rest.

    The mean of a label's probability varies with these texts, with the held-out rows that
    calibrated it, and with the sample. The less it differs between the label's texts and the
    others, the further such an error moves the share.
    """
    texts, size, squares = sample.texts, len(posteriors), posteriors * posteriors
    # Add half a text with probability 0.5, so that a label with no texts still has some error.
    doubtful = 0.5 / size
    mean, second, third = (
        (moment.mean(0, dtype=float) + doubtful / 2**power) / (1 + doubtful)
        for power, moment in enumerate((posteriors, squares, squares * posteriors), 1)
    )
    # The probability's mean among the label's texts and among the others, then each group's
    # contribution to its variance.
    within, without = second / mean, (mean - second) / (1 - mean)
    own, others = third - within * second, (second - third) - without * (mean - second)
    emphasis = mean / (held.support + 1)  # how much one held-out row of the label counts
    rest = (1 - mean) / (held.rows - held.support + 1)
    if not sample.is_multilabel:  # the labels that it is mistaken for may have few rows themselves
        mixed = (posteriors @ emphasis.astype(np.float32)) @ squares / size - emphasis * third
        rest = np.maximum(rest, mixed / (second - third))
    variances = own * (emphasis + 1 / texts) + others * (rest + 1 / texts)
    variances += (leaning * (mean - second)) ** 2
    if size < texts:
        gaps = np.square(posteriors - sample.answers).mean(0) + doubtful
        variances += gaps * (1 / size - 1 / texts)
    return np.sqrt(variances.clip(0)) / np.maximum(within - without, 0.01)
