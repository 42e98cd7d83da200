"""Confidence intervals and baselines for scores, and tests between two models."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from textnn.evaluation.scores import Judged
from textnn.evaluation.wilson import Z, wilson
from textnn.support.options import ERRORS

_RESAMPLES = 400
_LEAST_FALL = 0.05  # in a label's F1
_FALSE_ALARMS = 0.025  # for all labels together; the main score's test has the other half of 5%
_GROUPS = 2000  # for speed, more rows than this are pooled into random groups before resampling


def baseline(judged: Judged) -> tuple[Any, dict[str, float]]:
    """Return these rows' commonest label, or their mean, and the scores of always saying it."""
    targets, rows = judged.examples.targets, len(judged.best)
    if not judged.examples.task.has_labels:
        mean = targets.mean(dtype=float)
        means = np.full(rows, mean)
        return mean, replace(judged, confidence=means, predicted=means[:, None]).summary()
    if judged.by_target:
        ways = list(map(tuple, targets.tolil().rows))
        commonest = Counter(ways).most_common(1)[0][0]
        predicted = targets[np.full(rows, ways.index(commonest))]
        names = ", ".join(str(judged.examples.labels[at]) for at in commonest)
        return names, replace(judged, predicted=predicted, offered=predicted).summary()
    best = np.full(rows, targets.sum(axis=0).argmax())
    predicted = sparse.csr_array((np.ones(rows), best, np.arange(rows + 1)), targets.shape)
    if judged.examples.has_unasked:
        predicted.data *= ~np.isnan(judged.examples.dense_shares(best[:1])[:, 0])
        predicted.eliminate_zeros()
    scores = replace(judged, best=best, predicted=predicted).summary()
    return judged.examples.labels[best[0]], scores


def intervals(judged: Judged, found: dict[str, Any]) -> dict[str, Any]:
    """Return 95% intervals by score. One that does not vary under resampling has none."""
    rows, bounds = len(judged.best), {}
    for name, samples in _resampled(judged).items():
        samples = samples[np.isfinite(samples)]
        if len(samples) and not np.allclose(samples, samples[0], rtol=1e-6, atol=0):
            # Centred on the score, since resamples that lose rare labels are biased.
            ends = found[name] + np.array([-Z, Z]) * samples.std()
            floor, ceiling = -np.inf if name == "r2" else 0, np.inf if name in ERRORS else 1
            bounds[name] = tuple(ends.clip(floor, ceiling))
    for name in found.keys() & {"accuracy", "precision_at_1"}:
        # Wilson's interval assumes independent rows.
        if judged.examples.groups is None or name not in bounds:
            down, up = wilson(share := round(found[name] * rows) / rows, rows)
            bounds[name] = max(share - down, 0.0), min(share + up, 1.0)
    return bounds


def paired_interval(new: Judged, old: Judged) -> tuple[float, float]:
    """Return the 95% interval of the gain in the headline score, on the same rows."""
    name = new.examples.task.headline
    gains = _resampled(new)[name] - _resampled(old)[name]  # the same draws serve both
    gain, gains = new.headline() - old.headline(), gains[np.isfinite(gains)]
    reach = Z * float(gains.std()) if len(gains) else 0
    return gain - reach, gain + reach


def clearly_worse(new: Judged, predicted_before: Any) -> np.ndarray:
    """Return the labels whose F1 fell by five points, and by more than chance allows.

    The change in F1 is a sum over the rows or groups. If the models were equally good, each term
    could as well have the other sign. Bonferroni's rule allows for there being many labels.
    """
    rows = np.arange(len(new.best))
    members = sparse.csr_array((np.ones(len(rows)), (new.examples.units(rows), rows)))
    (labels,) = new.examples.targets.sum(axis=0).nonzero()
    truth, now, before = (
        part[:, labels] for part in (new.examples.targets, new.predicted, predicted_before)
    )
    f1_now, f1_before = (
        2 * one.multiply(truth).sum(axis=0) / (one + truth).sum(axis=0) for one in (now, before)
    )
    added = now - before
    terms = members @ (2 * added.multiply(truth) - added.multiply((f1_now + f1_before) / 2))
    by_chance = ndtri(_FALSE_ALARMS / max(len(labels), 1)) * np.sqrt(terms.power(2).sum(axis=0))
    return labels[(f1_before - f1_now >= _LEAST_FALL - 1e-6) & (terms.sum(axis=0) < by_chance)]


@np.errstate(divide="ignore", invalid="ignore")
def _resampled(judged: Judged) -> dict[str, np.ndarray]:
    """Return the scores of each bootstrap sample. The rows of a group are drawn together."""
    truth, rows, random = judged.examples.targets, len(judged.best), np.random.default_rng(0)
    units = judged.examples.units(np.arange(rows))
    groups = min(units.max() + 1, _GROUPS)
    group_of = (random.permutation(units.max() + 1) % groups)[units]
    members = sparse.csr_array((np.ones(rows), (group_of, np.arange(rows))))
    draws = random.multinomial(groups, np.full(groups, 1 / groups), _RESAMPLES)

    def total(values: Any) -> np.ndarray:
        return draws @ (members @ values)

    if not judged.examples.task.has_labels:
        actual = truth[:, 0].astype(float)
        errors, centred = judged.confidence - actual, actual - actual.mean()
        count, squares = total(np.ones(rows)), total(errors**2)
        spread = total(centred**2) - total(centred) ** 2 / count
        return {
            "mae": total(abs(errors)) / count,
            "rmse": np.sqrt(squares / count),
            "r2": np.where(spread > 1e-9 * (centred @ centred), 1 - squares / spread, np.nan),
        }
    hits, both = 2 * total(judged.predicted.multiply(truth)), total(judged.predicted + truth)
    return {
        "accuracy": total(judged.is_right.astype(float)) / total(np.ones(rows)),
        "micro_f1": hits.sum(1) / both.sum(1),
        "macro_f1": np.nanmean(hits / both, axis=1),
    }
