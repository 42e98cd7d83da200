"""Boils a model's held-out rows down to its reference."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from textnn.compiled import Floats
from textnn.model.model import Model
from textnn.model.promises import NEW
from textnn.model.reference import Reference
from textnn.model.scoring import Scored
from textnn.surveying.familiarity import FAMILIAR_SHARE, leads, memberships, telling_block
from textnn.surveying.recalibration import TINY, UNCHANGED, recalibrated, terms

_MOST_FITTED, _LEAST_FITTED = 200_000, 200  # scores, and rows: they settle only five weights
_LIKE_ROWS = 5  # a label's familiar rate starts from so many rows that might have been of it
_MOST_SUPPORT = 60_000  # fits 16 bits


def fitted_reference(
    model: Model, scored: Scored, targets: Any, is_new: np.ndarray, training: np.ndarray
) -> Reference:
    """`targets` are lined up with the model's labels. `is_new` marks rows that repeat no text."""
    task, training = model.task, training.astype(np.float16)
    values = scored.outputs(task, model.priors).values
    truth = targets[:, : len(training)].toarray().astype(np.float32)
    weights, priors, rates = [], np.zeros(len(training)), np.zeros(len(training) + 1)
    for number, block in enumerate(task.blocks):
        rows = ~scored.empty & (task.several | truth[:, block].any(1))
        if not rows.any():  # nothing was held out for this target
            rows = ~scored.empty
        own = truth[rows, block]
        parts = terms(values[rows, block], training[block], task.several)
        # Rare labels get more of a say, since they may not stay rare.
        stress = np.ones(len(own)) if task.several else own @ (own.sum(0) + 2) ** -0.5 + TINY
        stress = (stress / stress.mean()).astype(np.float32)
        weights.append(_weights(parts, own, stress, task.several))
        honest = recalibrated(parts, weights[-1], task.several)
        priors[block] = (stress @ honest + TINY) / len(own)
        if number == telling_block(task):
            lead = leads(scored, task)[rows]
            least = max(round(float(np.quantile(lead, 1 - FAMILIAR_SHARE)), 4), 0)
            is_familiar, is_unrepeated = lead >= least, is_new[rows]
            found = _familiar_rates(is_familiar, own, values[rows, block], task.several)
            rates[:-1][block], rates[-1] = found[:-1], found[-1]
            share_of_new = is_familiar[is_unrepeated].mean() if is_unrepeated.any() else 1
            gain = np.clip(1 - share_of_new / max(is_familiar.mean(), TINY), 0, 0.9)
    support = np.append(truth.sum(0), task.several * (~truth.any(1)).sum())
    return Reference(
        rows=min(len(truth), _MOST_SUPPORT),
        weights=weights,
        least_lead=least,
        repeats_gain=round(float(gain), 4),
        training=training,
        priors=priors.astype(np.float16),
        support=(support * min(1, _MOST_SUPPORT / len(truth))).astype(np.float16),
        familiar_rates=rates.astype(np.float16),
        answered=_answered(model, values[is_new], scored.known[is_new]).astype(np.float16),
    )


def _weights(parts: list[np.ndarray], truth: Floats, stress: Floats, several: bool) -> list[float]:
    """Minimise the log loss, with a pull towards no change that a few rows cannot overcome."""
    rows = slice(None, None, 1 + len(truth) // max(_MOST_FITTED // truth.shape[1], _LEAST_FITTED))
    parts = [part[rows] if part.ndim > 1 else part for part in parts]
    truth, stress = truth[rows], stress[rows, None]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        found, change = recalibrated(parts, weights.tolist(), several), weights - UNCHANGED
        right = np.where(truth, found, 1 - found if several else 1)
        pulls = stress * (found - truth)
        slopes = [np.vdot(pulls if part.ndim > 1 else pulls.sum(0), part) for part in parts]
        error = -(stress * np.log(right + TINY**2)).sum(dtype=float)
        return error + change @ change / 2, slopes + change

    fit = minimize(loss, UNCHANGED, jac=True, method="L-BFGS-B", options={"maxfun": 60})
    return fit.x.round(4).tolist()


def _familiar_rates(
    is_familiar: np.ndarray, truth: Floats, values: Floats, several: bool
) -> np.ndarray:
    actual, likely = (
        memberships(truth + TINY * (not several), several),
        memberships(values, several),
    )
    start = (is_familiar @ likely + FAMILIAR_SHARE) / (likely.sum(0) + 1)
    return (is_familiar @ actual + _LIKE_ROWS * start) / (actual.sum(0) + _LIKE_ROWS)


def _answered(model: Model, values: Floats, known: np.ndarray) -> np.ndarray:
    assert model.promises
    tops = np.stack([values[:, block].max(1) for block in model.task.blocks], 1)
    floors = [model.promises.thresholds(at / 100, {NEW: known}) for at in range(101)]
    return np.array([(tops >= own.reshape(len(tops), -1)).any(1).mean() for own in floors])
