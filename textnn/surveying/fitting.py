"""Computes a model's `Reference` from its held-out rows."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from textnn.compiled import Floats
from textnn.model.model import Model
from textnn.model.promises import NEW
from textnn.model.reference import Reference
from textnn.model.scoring import Scored
from textnn.surveying.familiarity import (
    FOREIGN_SHARE,
    LEADING_SHARE,
    leads,
    memberships,
)
from textnn.surveying.recalibration import TINY, UNCHANGED, recalibrated, terms
from textnn.tasks.classification import Classification

# The most scores, and the fewest rows, in the sample for the fit. Five weights need no more.
_MOST_FITTED, _LEAST_FITTED = 200_000, 200
_LIKE_ROWS = 5
_MOST_REPEATS = 0.25  # repeats kept for each new row, since later texts may repeat less often
_MOST_ROWS = 60_000  # fits 16 bits


def fitted_reference(
    model: Model,
    scored: Scored,
    targets: Any,
    unknown: Floats,
    is_new: np.ndarray,
    training: np.ndarray,
) -> Reference:
    """`targets` are lined up with the model's labels, `unknown` are the rows' shares of unknown
    words, and `is_new` marks the rows that repeat no training text."""
    (repeats,), kept = (~is_new).nonzero(), is_new.copy()
    kept[repeats[:: 1 + int(len(repeats) / (_MOST_REPEATS * is_new.sum() + 1))]] = True
    scored, targets = Scored(*(part[kept] for part in scored)), targets[kept]
    unknown, is_new = unknown[kept], is_new[kept]
    task, training = model.task, training.astype(np.float16)
    values, is_multilabel = scored.outputs(task, model.priors).values, task.is_multilabel
    truth = targets[:, : len(training)].toarray().astype(np.float32)
    usual = scored.scores.mean(0).astype(np.float16)
    most_unknown = round(float(np.quantile(unknown, 1 - FOREIGN_SHARE)) + 1e-4, 4)
    weights, by_label = [], np.zeros((3, len(training) + 1))
    for target in task.targets:
        _, kind, block = target
        assert isinstance(kind, Classification)
        own = [*range(len(training))[block], *[len(training)] * is_multilabel]
        rows = ~scored.empty & (is_multilabel | truth[:, block].any(1))
        rows = rows if rows.any() else np.ones(len(rows), bool)  # no row has this target
        right, parts = truth[rows, block], terms(values[rows, block], training[block], kind)
        # Give rare labels more weight, since they may be commoner in the surveyed texts.
        emphasis = (
            np.ones(len(right)) if is_multilabel else right @ (right.sum(0) + 2) ** -0.5 + TINY
        )
        emphasis = (emphasis / emphasis.mean()).astype(np.float32)
        weights.append(_weights(parts, right, emphasis, kind))
        corrected = kind.with_none(recalibrated(parts, weights[-1], kind))
        right = kind.with_none(right)
        by_label[:2, own] = emphasis @ corrected / len(right), right.sum(0)
        if target == task.finest:
            lead = leads(scored, task, usual)[rows]
            least = max(round(float(np.quantile(lead, 1 - LEADING_SHARE)), 4), 0)
            is_familiar = (lead >= least) & (unknown[rows] <= most_unknown)
            by_label[2, own] = _familiar_rates(is_familiar, right, corrected)
            # No held-out row lacks labels, so use the overall rate.
            if is_multilabel and not right[:, -1].any():
                by_label[2, -1] = is_familiar.mean()
            of_new = is_familiar[is_new[rows]].mean() if is_new[rows].any() else 1
            gain = np.clip(1 - of_new / max(is_familiar.mean(), TINY), 0, 0.9)
    by_label[1] *= min(1, _MOST_ROWS / len(truth))
    return Reference(
        rows=min(len(truth), _MOST_ROWS),
        weights=weights,
        least_lead=least,
        most_unknown=most_unknown,
        repeats_gain=round(float(gain), 4),
        training=training,
        usual=usual,
        by_label=by_label.astype(np.float16),
        answered=_answered(model, values[is_new], scored.known[is_new]).astype(np.float16),
    )


def _weights(
    parts: list[np.ndarray], truth: Floats, emphasis: Floats, task: Classification
) -> list[float]:
    """Fit the recalibration by log loss, with an L2 penalty towards leaving the scores alone."""
    rows = slice(None, None, 1 + len(truth) // max(_MOST_FITTED // truth.shape[1], _LEAST_FITTED))
    parts = [part[rows] if part.ndim > 1 else part for part in parts]
    truth, emphasis = truth[rows], emphasis[rows, None]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        found, change = recalibrated(parts, weights.tolist(), task), weights - UNCHANGED
        right = np.where(truth, found, 1 - found if task.is_multilabel else 1)
        pulls = emphasis * (found - truth)
        slopes = [np.vdot(pulls if part.ndim > 1 else pulls.sum(0), part) for part in parts]
        error = -(emphasis * np.log(right + TINY**2)).sum(dtype=float)
        return error + change @ change / 2, slopes + change

    fit = minimize(loss, UNCHANGED, jac=True, method="L-BFGS-B", options={"maxfun": 60})
    return fit.x.round(4).tolist()


def _familiar_rates(is_familiar: np.ndarray, truth: Floats, values: Floats) -> np.ndarray:
    """Return each label's share of familiar rows.

    For a label with few rows, it is smoothed towards the rate over all rows, weighted by their
    probability of that label.
    """
    actual, likely = memberships(truth), memberships(values)
    start = (is_familiar @ likely + LEADING_SHARE) / (likely.sum(0) + 1)
    return (is_familiar @ actual + _LIKE_ROWS * start) / (actual.sum(0) + _LIKE_ROWS)


def _answered(model: Model, values: Floats, known: np.ndarray) -> np.ndarray:
    assert model.promises
    tops = np.stack([values[:, block].max(1) for block in model.task.blocks], 1)
    floors = [model.promises.thresholds(at / 100, {NEW: known}) for at in range(101)]
    return np.array([(tops >= own.reshape(len(tops), -1)).any(1).mean() for own in floors])
