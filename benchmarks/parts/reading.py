"""Prediction on mail and on HTML: its speed, and its memory at ten times the size."""

from functools import partial
from pathlib import Path

from benchmarks import documents
from benchmarks.bench import Bench
from benchmarks.datasets import megabytes
from benchmarks.processes import CORES, TEXTNN, apart, best, run
from benchmarks.report import Report

INPUTS = {
    "an mbox": ("all.mbox", []),
    "a folder of `.eml` files": ("eml", []),
    "a CSV column of pages": ("pages.csv", ["--html", "yes"]),
}


def measure(bench: Bench, report: Report) -> None:
    name = "imdb" if "imdb" in bench.sets else max(bench.sets, key=bench.data.mean_length)
    model, few = bench.textnn(name).path, bench.scaled(5000)
    folders = {count: bench.scratch / f"documents-{count}" for count in (few, 10 * few)}
    for count, folder in folders.items():
        apart(documents.write, bench.data.file(name, "test"), folder, count)
    rows: list[dict[str, object]] = []
    for kind, (file, options) in INPUTS.items():
        commands = ([TEXTNN, "predict", f / file, "-m", model, *options] for f in folders.values())
        jobs = {str(at): partial(run, one, cores=CORES[:1]) for at, one in enumerate(commands)}
        small, large = best(dict(jobs), bench.rounds).values()
        size = _megabytes(folders[10 * few] / file)
        rows.append(
            {"Input": kind, "MB": f"{size:,.0f}", "Seconds": f"{large.seconds:.1f}"}
            | {"Texts a second": f"{10 * few / large.seconds:,.0f}"}
            | {"Peak, MB": f"{large.megabytes:.0f}", "At a tenth, MB": f"{small.megabytes:.0f}"}
        )
        what = f"`predict` on {kind}, peak memory at ten times the size"
        report.target(what, large.megabytes / small.megabytes, "at most", 1.2, "x")
    report.table(
        "Mail and HTML",
        f"`predict` on {10 * few:,} texts of {name}, on one core. Each page wraps its text in a "
        "style sheet, a script and a menu. Every second mail has such a page as its HTML part, and "
        "every tenth an attachment.",
        rows,
    )


def _megabytes(path: Path) -> float:
    return sum(map(megabytes, path.rglob("*.eml"))) if path.is_dir() else megabytes(path)
