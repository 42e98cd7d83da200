"""Charts as inline SVG. They hold no label or text of the user's: those stay in the HTML."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from textnn.evaluation.scores import Judged
from textnn.model.about import About

_BLUE, _ORANGE, _GREY = "#2f6db5", "#d9731f", "#9aa3ad"
_MAX_POINTS = 2000
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "textnn",  # the same rows give the same page
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff2",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "lines.markersize": 4,
}


def of_answers(judged: Judged) -> dict[str, Markup]:
    """Return the charts that these rows allow, by name."""
    regression = not judged.examples.task.has_labels
    is_plain = not (regression or judged.by_target)
    return _drawn(
        judged,
        fit=(_fit, regression),
        errors=(_errors, regression),
        calibration=(_calibration, is_plain and judged.best.max() >= 0),
        coverage=(_coverage, is_plain and bool(judged.known.any())),
    )


def of_training(about: About) -> dict[str, Markup]:
    first: Any = about.history[0] if about.history else {}
    return _drawn(about, loss=(_loss, "loss" in first), score=(_score, "valid_score" in first))


def _drawn(data: Any, **plots: tuple[Callable[[Axes, Any], None], bool]) -> dict[str, Markup]:
    with style.context(["default", _STYLE]):
        return {name: _svg(plot, data) for name, (plot, possible) in plots.items() if possible}


def _svg(plot: Callable[[Axes, Any], None], data: Any) -> Markup:
    figure, stream = Figure((5.2, 2.9), layout="constrained"), io.StringIO()
    plot(figure.subplots(), data)
    figure.savefig(
        stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return Markup("".join(stream.getvalue().partition("<svg")[1:]))


def _calibration(axes: Axes, judged: Judged) -> None:
    rows, stated, actual = np.array(judged.reliability()).T
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    axes.plot(stated, actual, color=_BLUE, linewidth=1)
    axes.scatter(stated, actual, 8 + 150 * rows / rows.max(), _BLUE, clip_on=False, zorder=3)
    _as_percentages(axes, "probability given", "share that was right")


def _coverage(axes: Axes, judged: Judged) -> None:
    curve = judged.coverage()
    shares, accuracies = curve.shares, curve.accuracies
    axes.plot(shares, accuracies, "o-", color=_BLUE, markevery=[-1], clip_on=False)
    axes.set_ylim(max(min(accuracies.min(), 0.97) - 0.02, 0), 1.002)
    _as_percentages(axes, "coverage: share of rows answered", "precision")


def _as_percentages(axes: Axes, across: str, up: str) -> None:
    axes.set(xlim=(0, 1), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _fit(axes: Axes, judged: Judged) -> None:
    rows = np.random.default_rng(0).permutation(len(judged.best))[:_MAX_POINTS]
    actual = judged.examples.targets[rows, 0]
    axes.plot(actual, judged.confidence[rows], "o", color=_BLUE, alpha=0.35, markeredgewidth=0)
    axes.axline((actual[0], actual[0]), slope=1, color=_GREY, linestyle="--", linewidth=1)
    axes.set(xlabel="actual", ylabel="predicted")


def _errors(axes: Axes, judged: Judged) -> None:
    errors = judged.confidence.astype(float) - judged.examples.targets[:, 0]
    reach = abs(errors).max() or 1
    axes.hist(errors, 31, range=(-reach, reach), color=_BLUE, rwidth=0.9)
    axes.set(xlabel="predicted minus actual", ylabel="rows")


def _loss(axes: Axes, about: About) -> None:
    _curves(axes, about, "loss", loss=("training", _BLUE), valid_loss=("validation", _ORANGE))


def _score(axes: Axes, about: About) -> None:
    _curves(axes, about, "score", valid_score=("validation", _ORANGE))


def _curves(axes: Axes, about: About, measure: str, **lines: tuple[str, str]) -> None:
    history: Any = about.history
    for key, (name, colour) in lines.items():
        if key in history[0]:
            points = [(epoch["epoch"], epoch[key]) for epoch in history]
            axes.plot(*np.transpose(points), "o-", color=colour, label=name)
    axes.axvline(about.epochs, color=_GREY, linestyle="--", linewidth=1, label="epoch kept")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="epoch", ylabel=measure)
    axes.legend()
