"""One self-contained HTML page about a model's scores and mistakes."""

from typing import Any

import jinja2

from textnn.evaluation import uncertainty, wording
from textnn.evaluation.report import charts, confusion, curves, mistakes
from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.support.progress import counted


def render(model: Model, judged: Judged, found: dict[str, Any]) -> str:
    """Return the page. `found` is what `results` gave."""
    parts = [_part(model, judged, found) | {"charts": charts.draw(judged, model.about)}]
    for name, _, block in model.task.targets:
        if own := judged.by_target.get(name):
            part = _part(model, own, found["targets"][name], block.start)
            parts.append(part | {"target": name, "charts": charts.draw(own)})
    return filled(
        "page.html",
        model=model,
        rows=found["rows"],
        regression=not model.task.has_labels,
        sources=judged.examples.sources,
        notes=wording.notes(found),
        comparison=list(wording.comparison(found)),
        parts=parts,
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
        "matrix": confusion.matrix(judged) if has_labels else None,
        "mistakes": None if judged.by_target else mistakes.worst(model, judged, first),
    }


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(float(value), 12) + 0:.4g}"
