"""One self-contained HTML page about a model's scores and mistakes."""

from typing import Any

import jinja2

from textnn.evaluation import uncertainty, wording
from textnn.evaluation.report import charts, confusion, mistakes
from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.progress import counted


def render(model: Model, judged: Judged, found: dict[str, Any]) -> str:
    """Return the page. `found` is what `results` gave."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "number": _number, "percent": "{:.1%}".format}
    regression = not model.task.has_labels
    guess, baseline = uncertainty.baseline(judged)
    page = templates.get_template("page.html").render(
        model=model,
        found=found,
        regression=regression,
        sources=judged.examples.sources,
        scores=wording.headlines(found),
        intervals=wording.headlines(uncertainty.intervals(judged, found)),
        baseline=wording.headlines(baseline),
        guess=guess,
        notes=wording.notes(found),
        advice=None if regression else wording.advice(found),
        comparison=list(wording.comparison(found)),
        charts=charts.draw(judged, model.about),
        matrix=None if regression else confusion.matrix(judged),
        mistakes=mistakes.worst(model, judged),
    )
    return page.encode(errors="replace").decode()  # a file's name need not be UTF-8


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(float(value), 12) + 0:.4g}"
