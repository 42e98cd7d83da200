"""Accuracy against training time, one panel a set, and against the speed of prediction."""

import math
from itertools import cycle
from pathlib import Path


def draw(points: dict[str, dict[str, tuple[float, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(4, len(points))
    rows = math.ceil(len(points) / columns)
    figure = Figure(figsize=(1 + 2.4 * columns, 0.8 + 2 * rows), layout="constrained")
    for number, (name, tools) in enumerate(points.items(), 1):
        panel = figure.add_subplot(rows, columns, number, title=name)
        for (tool, (seconds, accuracy)), marker in zip(tools.items(), "os^", strict=True):
            panel.scatter(seconds, accuracy, label=tool, marker=marker, s=55, zorder=2)
        panel.margins(0.2)
        panel.set_xlim(left=0)
        panel.grid(alpha=0.3)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("Training time, seconds")
    figure.supylabel("Accuracy, per cent")
    figure.savefig(path, dpi=100)


def draw_frontier(points: dict[str, tuple[float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    panel = figure.add_subplot(title="Banking77, with MiniLM as the encoder", xscale="log")
    for (tool, (rate, accuracy)), rise in zip(points.items(), cycle((-15, 8))):
        colour = "C0" if tool.startswith("textnn") else "C1"
        panel.scatter(rate, accuracy, color=colour, s=55, zorder=2)
        panel.annotate(tool, (rate, accuracy), (0, rise), textcoords="offset points", ha="center")
    panel.set(xlabel="Texts a second", ylabel="Accuracy, per cent")
    panel.margins(0.2)
    panel.grid(alpha=0.3)
    figure.savefig(path, dpi=100)
