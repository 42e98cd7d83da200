"""Everything that `evaluate` reports, ready for JSON."""

from typing import Any

import numpy as np

from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.evaluation.uncertainty import clearly_worse, paired_interval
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
            "accuracy": float(shown.mean()) if len(shown) else None,
            "unseen_turned_away": float((~passing[foreign]).mean()) if foreign.any() else None,
        }

    marks = np.unique(curve.shares.searchsorted(_COVERAGES).clip(max=len(curve.shares) - 1))
    promised = curve.promised(precision)
    return {
        "coverage": [point(curve.thresholds[at]) for at in marks if at >= 0],
        "wanted_precision": precision,
        "at_wanted_precision": None if promised is None else point(promised),
        "too_few_rows": promised is None and curve.reach(precision) >= _USEFUL_SHARE,
        "at_threshold": None if asked is None else point(asked),
    }


def compared(new: Judged, old: Judged) -> dict[str, Any]:
    """Set two models' answers for the same rows against each other."""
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
    # The old model may spell a label in another way, so labels are matched by their rows.
    twins = (new.examples.targets.T @ old.examples.targets).argmax(axis=1).ravel()
    ours, theirs = (one.examples.task.names(one.examples.labels) for one in (new, old))
    before, after, worse = old.per_label(), new.per_label(), list[dict[str, Any]]()
    for at in clearly_worse(new, old.predicted[:, twins]):
        was, now = before[theirs[twins[at]]], after[ours[at]]
        if now["f1"] < was["f1"]:
            scores = {"old_f1": was["f1"], "new_f1": now["f1"], "support": now["support"]}
            worse.append({"label": ours[at], **scores})
    return found | {"worse_labels": sorted(worse, key=lambda one: one["new_f1"] - one["old_f1"])}
