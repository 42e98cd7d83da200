"""Scores a model on labelled rows, and words the result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.progress import counted
from textnn.threads import cores

_CONFUSIONS = 10
_COVERAGES = (0.5, 0.7, 0.8, 0.9, 0.95, 1.0)
_HEADLINE_NAMES = {
    "accuracy": "accuracy",
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "precision_at_1": "precision at 1",
    "calibration_error": "calibration error",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R2",
}


def judge(model: Model, examples: Examples) -> Judged:
    """Run the model over rows that are lined up with its labels."""
    return Judged.of(examples, model.map(model.outputs, examples.texts, cores()), model.threshold)


def results(model: Model, judged: Judged, precision: float) -> dict[str, Any]:
    """Return everything that `evaluate` reports, ready for JSON."""
    examples = judged.examples
    seen = int(model.has_seen(examples.fingerprints).sum())
    found = {
        "task": model.task,
        "rows": len(examples),
        **judged.summary(),
        "unlabelled_rows": examples.skipped.get("no label", 0),
        "empty_texts": int((judged.best < 0).sum()),
        "unknown_texts": int((~judged.known & (judged.best >= 0)).sum()),
        "in_training": None if model.fingerprints is None else seen,
    }
    if model.task == "regression":
        return found
    names, per_label = list(map(str, examples.labels)), judged.per_label()
    thresholds, shares, accuracies = judged.coverage()

    def point(at: int) -> dict[str, float]:
        return {"threshold": thresholds[at], "coverage": shares[at], "accuracy": accuracies[at]}

    marks = np.unique(shares.searchsorted(_COVERAGES).clip(max=len(shares) - 1))
    enough = np.flatnonzero(accuracies >= precision)
    return found | {
        "per_label": per_label,
        "unseen_labels": {name: per_label[name]["support"] for name in names[len(model.labels) :]},
        "confusions": [
            {"label": names[label], "predicted": names[predicted], "rows": rows}
            for (label, predicted), rows in judged.confusions().most_common(_CONFUSIONS)
        ],
        "coverage": [point(at) for at in marks if at >= 0],
        "wanted_precision": precision,
        "at_wanted_precision": point(enough[-1]) if len(enough) else None,
    }


def headlines(scores: dict[str, Any]) -> dict[str, float]:
    """Pick out the main scores, under their names in print."""
    return {title: scores[name] for name, title in _HEADLINE_NAMES.items() if name in scores}


def notes(found: dict[str, Any]) -> list[str]:
    """Say what a reader of the scores should know about the rows."""
    unseen = found.get("unseen_labels", {})
    shown = ", ".join(map(repr, list(unseen)[:5])) + (", ..." if len(unseen) > 5 else "")
    remarks = [
        (found["in_training"], "with a text that is also in the training data"),
        (sum(unseen.values()), f"with a label that the model never saw, as errors: {shown}"),
        (found["empty_texts"], "with no text" + (", as errors" if "per_label" in found else "")),
        (found["unknown_texts"], "with nothing that the model knows"),
    ]
    lines = [f"Counted {counted(rows, 'row')} {remark}" for rows, remark in remarks if rows]
    if found["unlabelled_rows"]:
        lines.append(f"Left out {counted(found['unlabelled_rows'], 'row')} with no label")
    return lines


def as_text(found: dict[str, Any]) -> Iterator[str]:
    """Lay the results out for a terminal, with the headline scores last, where the eye lands."""
    if "per_label" in found:
        yield "precision  recall      F1    rows  label"
        for name, scores in found["per_label"].items():
            yield "{precision:9.3f} {recall:7.3f} {f1:7.3f} {support:7,}  ".format(**scores) + name
        if found["confusions"]:
            yield "\nCommonest confusions (label -> predicted)"
            yield from (
                "{rows:9,}  {label} -> {predicted}".format(**c) for c in found["confusions"]
            )
        yield "\nthreshold  coverage  accuracy"
        for point in found["coverage"]:
            yield "{threshold:9.4f} {coverage:9.1%} {accuracy:9.1%}".format(**point)
        wanted, point = f"{found['wanted_precision'] * 100:g}%", found["at_wanted_precision"]
        if point:
            top = " -k 1" if found["task"] == "multilabel" else ""
            yield (
                f"For {wanted} precision, predict with{top} --threshold {point['threshold']:g}: "
                f"it labels {point['coverage']:.1%} of these rows\n"
            )
        else:
            yield f"No threshold reaches {wanted} precision\n"
    yield from notes(found)
    yield f"{'rows':18}{found['rows']:,}"
    yield from (f"{title:18}{score:.4f}" for title, score in headlines(found).items())
