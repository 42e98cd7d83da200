"""Adjusts the held-out rows' scores to match what the final model would give.

Those scores come from the folds' models. By chance the final model is more or less confident than
they are, and favours other labels, which a survey would mistake for a shift in the data. The
difference is measured on rows that both were trained on.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.model.model import Model
from textnn.model.scoring import Scored
from textnn.tasks import Saturation, saturated
from textnn.text.texts import Texts

_PROBED_ROWS = 500


class Probe(NamedTuple):
    """Some of a fold's training texts, and its model's scores for them."""

    texts: Texts
    scores: Floats


def probed(models: Iterable[Model], training: list[Texts]) -> list[Probe]:
    """Score a sample of each fold's training texts by that fold's model."""
    samples = [texts[:: 1 + len(texts) * len(training) // _PROBED_ROWS] for texts in training]
    pairs = zip(models, samples, strict=True)
    return [Probe(texts, model.scored(texts).scores) for model, texts in pairs]


def as_final(
    scored: Scored, rows: Examples, probes: list[Probe], model: Model
) -> tuple[Scored, Any]:
    """Return the held-out rows' scores and targets, as the final model would have them."""
    rows = completed(rows, scored, model)
    if scored.scores.shape[1] < len(model.labels):  # --refit added labels that no fold knows
        places = {name: at for at, name in enumerate(rows.task.names(rows.labels))}
        columns = [places.get(name, len(places)) for name in model.task.names(model.labels)]
        known = np.minimum(columns, scored.scores.shape[1])
        scores = np.column_stack([scored.scores, scored.scores.min(1)])[:, known]
        targets = sparse.hstack([rows.targets, sparse.csr_array((len(rows), 1))], "csr")
        return scored._replace(scores=np.ascontiguousarray(scores)), targets[:, columns]
    if probes:
        scored = scored._replace(scores=_drifted(scored.scores, probes, model))
    return scored, rows.targets


def completed(rows: Examples, scored: Scored, model: Model) -> Examples:
    """Draw the labels that rows were not asked about, by their calibrated probabilities."""
    if not rows.has_unasked:
        return rows
    dense, chances = rows.dense_targets(), model.task.link(scored.scores)
    own, drawn = dense[:, : chances.shape[1]], np.random.default_rng(0).random(chances.shape)
    np.copyto(own, drawn < chances, where=np.isnan(own))
    return replace(rows, targets=sparse.csr_array(np.nan_to_num(dense)), shares=None)


def _drifted(scores: Floats, probes: list[Probe], model: Model) -> Floats:
    saturation = model.mlp.saturation
    before = _unsaturated(np.concatenate([probe.scores for probe in probes]), saturation)
    after = _unsaturated(
        np.concatenate([model.scored(probe.texts).scores for probe in probes]), saturation
    )
    scores = _unsaturated(scores, saturation)
    for block in model.task.blocks:
        old, new = before[:, block], after[:, block]
        scale = _lead(new) / _lead(old)
        scores[:, block] = scale * scores[:, block] + (new - scale * old).mean(0)
    return saturated(scores, saturation)


def _lead(scores: Floats) -> float:
    """Return the mean gap between a row's top and mean score, after centring each label."""
    centred = scores - scores.mean(0)
    return float(np.mean(centred.max(1) - centred.mean(1))) + 1e-6


def _unsaturated(scores: Floats, saturation: Saturation | None) -> Floats:
    knee, slope = saturation or (0, 1)
    return scores + np.maximum(scores - knee, 0) * np.float32(1 / slope - 1)
