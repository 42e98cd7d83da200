"""The speed of prediction: in bulk, by input format, for one line and in Python."""

import math
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import DEBIAN_FASTTEXT, Bench
from benchmarks.datasets import megabytes
from benchmarks.processes import CORES, TEXTNN, Command, apart, best, peer, run
from benchmarks.report import Report, times

FORMATS = {"plain text": ".txt", "TSV": ".tsv", "CSV": ".csv", "JSON Lines": ".jsonl"}
NUMERICAL = {"numpy", "scipy", "numba", "sklearn", "gensim", "keras", "tensorflow", "pyarrow"}


def measure(bench: Bench, report: Report) -> None:
    by_length = sorted(bench.sets, key=bench.data.mean_length)
    short = "banking77" if "banking77" in by_length else by_length[0]
    long = "imdb" if "imdb" in by_length else by_length[-1]
    lines, documents = bench.scratch / "short.txt", bench.scratch / "long.txt"
    for name, texts, limits in (
        (short, lines, (bench.scaled(1e6), math.inf)),
        (long, documents, (math.inf, bench.scaled(1e8))),
    ):
        test = bench.data.file(name, "test")
        count = apart(inputs.repeat_texts, test, texts, *limits, len(CORES))
        _bulk(bench, name, texts, count, report)
    _formats(bench, short, lines, report)
    _one_line(bench, short, report)
    _in_python(bench, short, lines, report)
    _help(report)


def _predict(bench: Bench, name: str, texts: Path) -> Command:
    return [TEXTNN, "predict", texts, "-m", bench.textnn(name).path]


def _bulk(bench: Bench, name: str, texts: Path, count: int, report: Report) -> None:
    model, tokens = bench.fasttext(name).path, texts.with_suffix(".tokens")
    pieces = [texts.with_suffix(f".{piece}") for piece in range(len(CORES))]
    fasttext = partial(peer, "fast_text", "predict", model)
    on_one_core = partial(partial, run, cores=CORES[:1])
    jobs = {
        "textnn, all cores": partial(run, _predict(bench, name, texts)),
        "fastText, a process per core": partial(run, *map(fasttext, pieces)),
        "textnn, one core": on_one_core(_predict(bench, name, texts)),
        "fastText, one process": on_one_core(fasttext(tokens)),
    }
    if DEBIAN_FASTTEXT:
        debian = [DEBIAN_FASTTEXT, "predict-prob", model, tokens]
        jobs["Debian's `fasttext predict-prob`"] = on_one_core(debian)
    usages = best(dict(jobs), bench.rounds, short=8)
    ours, single = usages["textnn, all cores"].seconds, usages["textnn, one core"].seconds
    what = f"{count:,} texts of {name}"
    report.table(
        f"Predicting {what}",
        f"The test texts, repeated to {megabytes(texts):.0f} MB; each tool prints a label and its "
        "probability. fastText predicts on one thread, so its input is also split in advance.",
        [
            {"Run": job, "Seconds": f"{usage.seconds:.2f}"}
            | {"Texts a second": f"{count / usage.seconds:,.0f}"}
            | {"Peak, MB": f"{usage.megabytes:,.0f}"}
            | {"textnn's speed, all cores": times(usage.seconds / ours)}
            | {"textnn's speed, one core": times(usage.seconds / single)}
            for job, usage in usages.items()
        ],
    )
    for job, usage in usages.items():
        # The split run is shown for fairness; the target is fastText as its users run it.
        if not job.startswith("textnn") and "per core" not in job:
            goal = 3 if job.startswith("Debian") else 2
            label = f"`predict`, {what}, speed against {job}"
            report.target(label, usage.seconds / ours, "at least", goal, "x")


def _formats(bench: Bench, name: str, texts: Path, report: Report) -> None:
    commands = {kind: _predict(bench, name, texts.with_suffix(e)) for kind, e in FORMATS.items()}
    usages = best({kind: partial(run, c) for kind, c in commands.items()}, bench.rounds, short=8)
    speeds = {kind: usages["plain text"].seconds / usage.seconds for kind, usage in usages.items()}
    report.table(
        "Input formats",
        f"The same texts of {name}; the tables also have an id column.",
        [
            {"Format": kind, "Seconds": f"{usages[kind].seconds:.2f}", "Speed": times(speed)}
            for kind, speed in speeds.items()
        ],
    )
    for kind in list(FORMATS)[1:]:
        what = f"`predict` on {kind}, speed against plain text"
        report.target(what, speeds[kind], "at least", 0.5, "x")


def _one_line(bench: Bench, name: str, report: Report) -> None:
    line = bench.scratch / "line.txt"
    line.write_text("My new card has not arrived yet\n")
    commands = {
        "`textnn predict`": _predict(bench, name, line),
        "a script that calls one cached numba kernel": peer("one_kernel"),
        "`textnn --help`": [TEXTNN, "--help"],
        "an empty Python script": [sys.executable, "-c", ""],
    }
    usages = best({job: partial(run, c) for job, c in commands.items()}, 2 * bench.rounds, math.inf)
    report.table(
        "One line, from start to exit",
        f"With the {name} model.",
        [
            {"Run": job, "Seconds": f"{usage.seconds:.2f}", "Peak, MB": f"{usage.megabytes:.0f}"}
            for job, usage in usages.items()
        ],
    )
    ours, floor, *_ = usages.values()
    what = "`predict`, one line"
    ratio = ours.seconds / floor.seconds
    report.target(f"{what}, time over one numba kernel's", ratio, "at most", 1.3, "x")
    report.target(f"{what}, peak memory", ours.megabytes, "under", 250, " MB")


def _in_python(bench: Bench, name: str, texts: Path, report: Report) -> None:
    models = bench.textnn(name).path, texts, bench.svm(name).path, texts.with_suffix(".tokens")
    seconds = bench.json(peer("in_python", *models))
    rows: list[dict[str, object]] = []
    for key, call, goal in ("batch", "a batch of 10,000", 10), ("one", "one text", 5):
        ours, theirs = seconds["textnn"][key], seconds["svm"][key]
        rows.append(
            {"Call": call, "textnn": f"{ours * 1e6:,.1f}", "SVM": f"{theirs * 1e6:,.1f}"}
            | {"textnn's speed": times(theirs / ours)}
        )
        what = f"`model.predict`, {call}, speed against the SVM"
        report.target(what, theirs / ours, "at least", goal, "x")
    note = f"Microseconds a text of {name}, timed inside one process, with the model loaded."
    report.table("In Python", note, rows)


def _help(report: Report) -> None:
    command = [sys.executable, "-X", "importtime", str(TEXTNN), "--help"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    count = len(NUMERICAL.intersection(words))
    report.target("Numerical libraries that `textnn --help` imports", count, "at most", 0)
