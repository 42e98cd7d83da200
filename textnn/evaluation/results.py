"""Everything that `evaluate` reports, ready for JSON."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np

from textnn.data.examples import Examples
from textnn.evaluation.label_curves import LabelCurve, label_curves
from textnn.evaluation.scores import Judged
from textnn.evaluation.thresholds import CONFIDENCE
from textnn.evaluation.uncertainty import clearly_worse, paired_interval
from textnn.model.label_promises import MEASURES, UNPROMISED, fewest_rows
from textnn.model.model import Model

_CONFUSIONS = 10
# If a smaller share of the rows reaches the precision, the model is weak: more rows won't help.
_USEFUL_SHARE = 0.2
_COVERAGES = (0.5, 0.7, 0.8, 0.9, 0.95, 1.0)


def results(
    model: Model, judged: Judged, precision: float, threshold: float | None = None
) -> dict[str, Any]:
    examples = judged.examples
    found: dict[str, Any] = {
        "task": model.task.name,
        "rows": len(examples),
        **judged.summary(),
        "unlabelled_rows": examples.skipped.get("no label", 0),
        "empty_texts": int((judged.best < 0).sum()),
        "unknown_texts": int((~judged.known & (judged.best >= 0)).sum()),
        "in_training": in_training(model, examples),
    }
    if not model.task.has_labels:
        return found
    if not judged.by_target:
        return found | _by_label(judged, len(model.labels), precision, threshold)
    sizes = {target.name: len(model.labels[target.block]) for target in model.task.targets}
    targets: dict[str, dict[str, Any]] = {
        name: {"rows": len(one.best), **one.summary()}
        | _by_label(one, sizes[name], precision, threshold)
        for name, one in judged.by_target.items()
    }
    unseen = {
        f"{n}={x}": rows for n, own in targets.items() for x, rows in own["unseen_labels"].items()
    }
    return found | {"unseen_labels": unseen, "targets": targets}


def _by_label(
    judged: Judged, known: int, precision: float, threshold: float | None
) -> dict[str, Any]:
    """Return the results for each label. The model knows only the first `known` labels."""
    names, per_label = list(map(str, judged.examples.labels)), judged.per_label()
    return {
        "per_label": per_label,
        "unseen_labels": {name: per_label[name]["support"] for name in names[known:]},
        "confusions": [
            {"label": names[label], "predicted": names[predicted], "rows": rows}
            for (label, predicted), rows in judged.confusions().most_common(_CONFUSIONS)
        ],
    } | _by_threshold(judged, known, precision, threshold)


def in_training(model: Model, examples: Examples) -> int | None:
    return None if model.fingerprints is None else int(model.has_seen(examples.fingerprints).sum())


def _by_threshold(
    judged: Judged, labels: int, precision: float, asked: float | None
) -> dict[str, Any]:
    curve, targets = judged.coverage(), judged.examples.targets
    _, probabilities, right = judged.offers()
    foreign = (targets[:, :labels].sum(axis=1) == 0) & (targets.sum(axis=1) > 0)

    def point(threshold: float) -> dict[str, float | None]:
        passing = judged.known & (judged.confidence >= threshold)
        shown = right[probabilities >= threshold]
        return {
            "threshold": float(threshold),
            "coverage": float(passing.mean()),
            "answers": len(shown),
            "accuracy": float(shown.mean()) if len(shown) else None,
            "unseen_rows": int(foreign.sum()),
            "unseen_turned_away": float((~passing[foreign]).mean()) if foreign.any() else None,
        }

    marks = np.unique(curve.shares.searchsorted(_COVERAGES).clip(max=len(curve.shares) - 1))
    promised = curve.promised(precision)
    names, under = judged.examples.labels, np.empty(0, int)
    if promised is not None:
        (under,) = judged.clearly_under(np.array([promised]), np.array([precision]))[:, 0].nonzero()
    return {
        "labels_under_precision": [str(names[at]) for at in under],
        "coverage": [point(curve.thresholds[at]) for at in marks if at >= 0],
        "wanted_precision": precision,
        "at_wanted_precision": None if promised is None else point(promised),
        "too_few_rows": promised is None and curve.reach(precision) >= _USEFUL_SHARE,
        "at_threshold": None if asked is None else point(asked),
    }


def for_labels(
    model: Model, judged: Judged, columns: list[int], promise: tuple[str, float], asked: Any
) -> dict[str, Any]:
    """Advise a threshold for each of these labels, and show the effect of one that is `asked`."""
    side, share, found = MEASURES.index(promise[0]), promise[1], {}
    for column, curve in zip(columns, label_curves(judged, columns), strict=True):
        threshold = curve.promised(np.array([share]), CONFIDENCE)[side, 0]
        least = fewest_rows(share, CONFIDENCE)
        found[model.names[column]] = {
            "rows": len(curve.own),
            "fewest_rows": least and ceil(least * curve.design_effect),
            "wanted": {promise[0]: share},
            "advised": None if threshold == UNPROMISED[side] else _effect(curve, threshold),
            "at_threshold": None if asked is None else _effect(curve, asked),
        }
    return found


def _effect(curve: LabelCurve, threshold: Any) -> dict[str, float]:
    thresholds = np.array([threshold], np.float32)
    hits, (wrong, _) = curve.tallies(thresholds)
    figures = np.nan_to_num(curve.figures(thresholds))[:, 0].tolist()
    point = {"threshold": float(f"{threshold:.6g}"), "answers": int(hits[0] + wrong[0])}
    return point | dict(zip(MEASURES, figures, strict=True))


def per_label(found: Mapping[str, Any]) -> dict[str, Any]:
    """Return each label's scores, under the name that options give it."""
    return found.get("per_label") or {
        f"{target}={label}": scores
        for target, own in found.get("targets", {}).items()
        for label, scores in own["per_label"].items()
    }


def compared(new: Judged, old: Judged, known_now: int, known_before: int) -> dict[str, Any]:
    """Set two models' answers for the same rows against each other.

    Each model has only so many of its rows' labels, which come first.
    """
    gains = new.merits() - old.merits()
    found = {
        "score": new.examples.task.headline,
        "old": old.headline(),
        "new": new.headline(),
        "difference": new.headline() - old.headline(),
        "interval": list(paired_interval(new, old)),
        "rows_better": int((gains > 0).sum()),
        "rows_worse": int((gains < 0).sum()),
    }
    if not new.examples.task.has_labels:
        return found
    ours, theirs = (one.examples.task.names(one.examples.labels) for one in (new, old))
    twins, before, after = _twins(new, old), old.per_label(), new.per_label()
    worse: list[dict[str, Any]] = [
        {
            "label": ours[at],
            "old_f1": before[theirs[twins[at]]]["f1"],
            "new_f1": after[ours[at]]["f1"],
            "support": after[ours[at]]["support"],
        }
        for at in clearly_worse(new, old.predicted[:, twins])
    ]
    lacking = [at for at in range(known_now, len(ours)) if ours[at] in after]
    return found | {
        "worse_labels": sorted(worse, key=lambda one: one["new_f1"] - one["old_f1"]),
        "lost_labels": [ours[at] for at in lacking if twins[at] < known_before],
    }


def _twins(new: Judged, old: Judged) -> np.ndarray:
    """Return each label's column for the old model, which may spell it in another way.

    Labels are matched by their rows, and by name only where several have the very same rows.
    """
    ours, theirs = (one.examples.task.names(one.examples.labels) for one in (new, old))
    shared, places = (new.examples.targets.T @ old.examples.targets).tocoo(), {}
    likeness = shared.data / old.examples.targets.sum(axis=0)[shared.col] * shared.data
    for _, _, at, twin in sorted(
        (share, ours[at] == theirs[twin], at, twin)
        for share, at, twin in zip(likeness, shared.row, shared.col, strict=True)
    ):
        places[at] = twin
    return np.array([places.get(at, 0) for at in range(len(ours))])
