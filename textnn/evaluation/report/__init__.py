"""One self-contained HTML page about a model's scores and mistakes."""

from typing import Any

import jinja2

from textnn.evaluation import uncertainty, wording
from textnn.evaluation.report import charts, confusion, curves, mistakes
from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.support.progress import FEWEST_TO_JUDGE, counted, percentage


def render(model: Model, judged: Judged, found: dict[str, Any]) -> str:
    """Return the page. `found` is what `results` gave."""
    parts = [_part(model, judged, found)]
    for name, _, block in model.task.targets:
        if own := judged.by_target.get(name):
            part = _part(model, own, found["targets"][name], block.start)
            parts.append(part | {"target": name})
    return filled(
        "page.html",
        model=model,
        rows=found["rows"],
        regression=not model.task.has_labels,
        sources=judged.examples.sources,
        notes=wording.notes(found),
        comparison=list(wording.comparison(found)),
        parts=parts,
        training=charts.of_training(model.about),
        label_advice=list(wording.label_advice(found)),
        curves=list(curves.curves(judged)),
    )


def filled(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "number": _number, "percent": "{:.1%}".format}
    templates.filters["percentage"] = percentage
    page = templates.get_template(template).render(values)
    return page.encode(errors="replace").decode()  # a file's name need not be UTF-8


def _part(model: Model, judged: Judged, found: dict[str, Any], first: int = 0) -> dict[str, Any]:
    """What the page shows of the whole model, or of one of several targets."""
    guess, baseline = uncertainty.baseline(judged)
    has_labels = "per_label" in found
    return {
        "target": None,
        "found": found,
        "has_labels": has_labels,
        "scores": wording.headlines(found),
        "intervals": wording.headlines(uncertainty.intervals(judged, found)),
        "baseline": wording.headlines(baseline),
        "guess": guess,
        "advice": wording.advice(found) if has_labels else None,
        "labels": _labels(judged) if has_labels else None,
        "charts": charts.of_answers(judged),
        "matrix": confusion.matrix(judged) if has_labels else None,
        "mistakes": None if judged.by_target else mistakes.worst(model, judged, first),
    }


def _labels(judged: Judged) -> list[dict[str, Any]]:
    names = judged.examples.task.names(judged.examples.labels)
    answers = dict(zip(names, judged.label_counts()[1].tolist(), strict=True))
    rows: list[dict[str, Any]] = [
        own | {"name": name, "answers": answers[name], "is_thin": own["support"] < FEWEST_TO_JUDGE}
        for name, own in judged.per_label().items()
    ]
    return sorted(rows, key=lambda own: (own["is_thin"], own["f1"]))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(float(value), 12) + 0:.4g}"
