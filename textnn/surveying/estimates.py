"""Everything that `survey` reports, ready for JSON."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from textnn.evaluation.wilson import Z, wilson
from textnn.model.categories import gap_names
from textnn.model.model import Model
from textnn.surveying.familiarity import reference_of, unfamiliar_share
from textnn.surveying.recalibration import recalibrated, terms
from textnn.surveying.shares import HeldOut, SurveySample, estimated
from textnn.surveying.tally import Counted, SurveyCounts
from textnn.tasks.classification import Classification
from textnn.tasks.multitarget import END

_SORTS_BY_TIME = re.compile(r"\d{4}\D.*|\d+|")  # as 2026-03 and 2026-Q1 do, and numbers


def results(model: Model, tally: SurveyCounts, has_groups: bool) -> dict[str, Any]:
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
    counts, columns, *_ = task.decide(counted.sample)
    answers = np.zeros((len(counts), len(model.labels) + 1), bool)
    answers[np.arange(len(counts)).repeat(counts), columns] = True
    predicted, names, shares = np.append(counted.predicted / texts, 0), task.names(model.labels), {}
    for number, target in enumerate(task.targets):
        _, kind, block = target
        assert isinstance(kind, Classification)
        own = [*range(len(names))[block], *[len(names)] * kind.is_multilabel]
        parts = terms(counted.sample.values[:, block], reference.training[block], kind)
        corrected = kind.with_none(recalibrated(parts, reference.weights[number], kind))
        priors, support, rates = reference.by_label[:, own].astype(float)
        held = HeldOut(
            reference.rows if task.is_multilabel else support.sum() + 1, priors, support, rates
        )
        estimate = estimated(
            SurveySample(corrected, answers[:, own], texts, predicted[own], task.is_multilabel),
            held,
        )
        reaches = Z * estimate.errors + 0.5 / texts
        for at, share, reach in zip(own, estimate.shares.tolist(), reaches.tolist(), strict=True):
            if at < len(names) and not (target.name and model.labels[at] == END):
                shares[names[at]] = {
                    "share": share,
                    "interval": [max(share - reach, 0.0), min(share + reach, 1.0)],
                    "predicted": float(predicted[at]),
                    "training": float(f"{reference.training[at]:.4g}"),
                }
        if target == task.finest:
            if not counted.is_foreign.all():  # their labels say nothing of the others' mix
                estimate = estimate._replace(posteriors=estimate.posteriors[~counted.is_foreign])
            unlike, *limits = unfamiliar_share(*counted[:3], estimate, held, reference.repeats_gain)
    changes = list(_changed_categories(model, counted))
    # The records that a changed column adds are unfamiliar, whatever their texts.
    unlike, *limits = np.max([[unlike, *limits], *(excess for _, excess in changes)], 0).tolist()
    return {
        "texts": texts,
        "shares": shares,
        "unfamiliar": {"share": unlike, "interval": limits},
        "changed_columns": [change for change, _ in changes],
    }


def _changed_categories(model: Model, counted: Counted) -> Iterator[tuple[dict[str, Any], list]]:
    """Yield the category gaps that are clearly commoner than in validation.

    With each comes the excess share, and the ends of its interval.
    """
    if not (model.promises and model.promises.by_gap and (validation := model.about.validation)):
        return
    shares = (counted.gaps / counted.texts).tolist()
    usual = (model.promises.by_gap.rows / validation.rows).tolist()
    for (column, gap), share, before in zip(gap_names(model), shares, usual, strict=True):
        (down, up), (lower, higher) = wilson(share, counted.texts), wilson(before, validation.rows)
        excess = share - before
        if excess > down + higher:
            change = {"column": column, "cells": gap, "share": share, "validation": before}
            yield change, [excess, excess - down - higher, min(excess + up + lower, 1)]


def _in_order(names: list[str]) -> list[str]:
    """Sort numbers and dates that start with the year. Others, such as Jan, stay as they came."""
    if not all(map(_SORTS_BY_TIME.fullmatch, names)):
        return names
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))
