"""Everything that `survey` reports, ready for JSON."""

import re
from typing import Any

import numpy as np

from textnn.model.decisions import decide_plainly
from textnn.model.model import Model
from textnn.surveying.familiarity import memberships, reference_of, telling_block, unfamiliar_share
from textnn.surveying.recalibration import recalibrated, terms
from textnn.surveying.shares import Sample, estimated, intervals
from textnn.surveying.tally import Counted, Tally
from textnn.tasks.multitarget import END

_SORTS_BY_TIME = re.compile(r"\d{4}\D.*|\d+|")  # as 2026-03 and 2026-Q1 do, and numbers


def results(model: Model, tally: Tally, has_groups: bool) -> dict[str, Any]:
    found = estimates(model, tally.whole())
    found["empty_texts"] = tally.empty
    found["unfamiliar"]["examples"] = tally.examples
    if has_groups:
        groups = {name: estimates(model, counted) for name, counted in tally.by_group()}
        found["by"] = {name: groups[name] for name in _in_order(list(groups))}
    return found


def estimates(model: Model, counted: Counted) -> dict[str, Any]:
    """Return the labels' shares and the unfamiliar share, of all texts or of one group."""
    reference, task, texts = reference_of(model), model.task, counted.texts
    training, priors, support = (
        own.astype(float) for own in (reference.training, reference.priors, reference.support[:-1])
    )
    counts, columns, *_ = decide_plainly(counted.sample, task)
    answers = np.zeros(counted.sample.values.shape, bool)
    answers[np.arange(len(counts)).repeat(counts), columns] = True
    predicted, parts = counted.predicted / texts, []
    for number, block in enumerate(task.blocks):
        own = terms(counted.sample.values[:, block], training[block], task.several)
        honest = recalibrated(own, reference.weights[number], task.several)
        sample = Sample(honest, answers[:, block], texts, predicted[block])
        estimate = estimated(sample, priors[block], training[block], task.several)
        rows = reference.rows if task.several else support[block].sum()
        bounds = intervals(sample, estimate, support[block], rows, task.several)
        parts.append(np.column_stack([estimate.shares, bounds, predicted[block], training[block]]))
        if number == telling_block(task):
            mix = memberships(estimate.posteriors, task.several).mean(0, dtype=float)
            unlike, *limits = unfamiliar_share(reference, block, mix, counted.familiar, texts)
    table = zip(task.names(model.labels), model.labels, np.vstack(parts).tolist(), strict=True)
    shares = {
        name: {
            "share": share,
            "interval": [low, high],
            "predicted": raw,
            "training": float(f"{before:.3g}"),
        }
        for name, label, (share, low, high, raw, before) in table
        if not (task.columns and label == END)
    }
    return {"texts": texts, "shares": shares, "unfamiliar": {"share": unlike, "interval": limits}}


def _in_order(names: list[str]) -> list[str]:
    """Sort numbers and dates that start with the year. Others, such as Jan, stay as they came."""
    if not all(map(_SORTS_BY_TIME.fullmatch, names)):
        return names
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))
