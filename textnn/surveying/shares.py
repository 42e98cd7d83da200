"""One target's shares among unlabelled texts, by expectation maximisation of the priors.

This is the method of Saerens, Latinne and Decaestecker (2002). It assumes that only the mix of
labels has changed, and not what each label's texts are like.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textnn.compiled import Floats
from textnn.surveying.recalibration import TINY

Z = 1.96  # standard errors in a 95% interval
_ROUNDS, _SETTLED = 30, 1e-5
_LEANING = 0.04  # in log-odds: how far the final model may lean unlike the validated ones


class Sample(NamedTuple):
    """Some of the surveyed texts, or all of them."""

    probabilities: Floats  # recalibrated
    answers: np.ndarray  # marks the labels that were predicted
    texts: int  # how many it stands for
    predicted: np.ndarray  # each label's share of the predictions for all those


class Estimate(NamedTuple):
    shares: np.ndarray
    posteriors: Floats  # the sample's probabilities, at those shares


def estimated(sample: Sample, priors: np.ndarray, training: np.ndarray, several: bool) -> Estimate:
    """Find the shares at which the texts' probabilities add up to those same shares."""
    values, texts = sample.probabilities, sample.texts
    missed = sample.predicted - sample.answers.mean(0)  # by the sample, by chance
    odds = values / (1 + TINY - values) if several else values
    # A text or two for each label keeps the labels that the model can hardly tell from extremes.
    pseudo = np.ones(len(priors)) if several else 1 + training * len(training)
    total = texts + (1 / training.clip(TINY) if several else pseudo.sum())

    def log_odds(shares: np.ndarray) -> np.ndarray:
        return np.log(shares.clip(TINY) / ((1 - shares).clip(TINY) if several else 1))

    def posteriors(shifts: np.ndarray) -> Floats:
        shifted = odds * np.exp(shifts, dtype=np.float32)
        shifted /= shifted + 1 if several else shifted.sum(1, keepdims=True)
        return shifted

    def shares_at(shifts: np.ndarray) -> np.ndarray:
        if several:
            return (posteriors(shifts).mean(0, dtype=float) + missed).clip(0, 1)
        factors = np.exp(shifts, dtype=np.float32)  # this spares a matrix in each step
        shares = (factors * (1 / (odds @ factors) @ odds) / len(odds) + missed).clip(0)
        return shares / shares.sum()

    def step(shifts: np.ndarray) -> np.ndarray:
        return log_odds((shares_at(shifts) * texts + pseudo) / total) - log_odds(priors)

    shifts = _fixed_point(step, np.zeros(len(priors)))
    return Estimate(shares_at(shifts), posteriors(shifts))


def _fixed_point(step: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Plain steps crawl where a model is weak, so extrapolate them (Varadhan and Roland, 2008)."""
    for _ in range(_ROUNDS):
        first = step(point) - point
        if np.mean(first**2) < _SETTLED**2:
            break
        bend = step(point + first) - point - 2 * first
        reach = np.clip(np.linalg.norm(first) / (np.linalg.norm(bend) + 1e-30), 1, 20)
        leap = 2 * reach * first + reach**2 * bend
        point = step(point + leap.clip(-3, 3))
    return point


def intervals(
    sample: Sample, estimate: Estimate, support: np.ndarray, rows: int, several: bool
) -> np.ndarray:
    """Return each share's 95% interval, taking each label against the rest.

    The mean of a label's probability varies with these texts, with the held-out rows that
    calibrated it, and with the sample. The less it differs between the label's texts and the
    others, the further such an error moves the share.
    """
    values, texts, size = estimate.posteriors, sample.texts, len(estimate.posteriors)
    squares = values * values
    # Half a text that could go either way keeps a label with no texts from having no doubt.
    doubtful = 0.5 / size
    mean, second, third = (
        (moment.mean(0, dtype=float) + doubtful / 2**power) / (1 + doubtful)
        for power, moment in enumerate((values, squares, squares * values), 1)
    )
    within, without = second / mean, (mean - second) / (1 - mean)
    slopes = np.maximum(within - without, 0.01)
    own = third - within * second
    others = (second - third) - without * (mean - second)
    stress = mean / (support + 1)  # how much one held-out row of the label counts
    if several:
        rest = (1 - mean) / (rows - support + 1)
    else:  # the labels that it is mistaken for may have few rows themselves
        mixed = (values @ stress.astype(np.float32)) @ squares / size - stress * third
        rest = np.maximum(mixed / (second - third), (1 - mean) / (rows - support + 1))
    variances = own * (stress + 1 / texts) + others * (rest + 1 / texts)
    variances += (_LEANING * (mean - second)) ** 2
    if size < texts:
        gaps = np.square(values - sample.answers).mean(0) + doubtful
        variances += gaps * (1 / size - 1 / texts)
    reach = Z * np.sqrt(variances.clip(0)) / slopes + 0.5 / texts
    return np.stack([estimate.shares - reach, estimate.shares + reach], 1).clip(0, 1)
