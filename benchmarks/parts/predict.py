"""The speed of prediction: in bulk, by format, for one line and in Python; and many labels."""

import math
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs, zipf
from benchmarks.bench import Bench
from benchmarks.datasets import megabytes
from benchmarks.peers import fast_text
from benchmarks.processes import CORES, TEXTNN, Command, apart, best, peer, run
from benchmarks.report import Report, times

OTHER_SETS = ("clinc150", "zh_waimai", "de_germeval18", "th_wisesight")
GOALS = {"short": (2, 3.2), "long": (1.8, 2.6)}  # on one core and on two
# The endings of the input and of any output table, and the least share of plain lines' speed.
FORMATS = {
    "TSV in": (".tsv", None, 0.5),
    "CSV in": (".csv", None, 0.5),
    "JSON Lines in": (".jsonl", None, 0.5),
    "CSV in and out": (".csv", ".csv", 0.4),
    "gzipped JSON Lines in and out": (".jsonl.gz", ".jsonl.gz", 0.3),
}
NUMERICAL = {"numpy", "scipy", "numba", "sklearn", "gensim", "keras", "tensorflow", "pyarrow"}

on_one_core = partial(partial, run, cores=CORES[:1])
on_two_cores = partial(partial, run, cores=CORES[:2])


class Race(NamedTuple):
    """Seconds on one core and on two."""

    name: str
    texts: int
    megabytes: float
    ours: tuple[float, float]
    theirs: tuple[float, float]


def measure(bench: Bench, report: Report) -> None:
    by_length = sorted(bench.sets, key=bench.data.mean_length)
    short = "banking77" if "banking77" in by_length else by_length[0]
    long = "imdb" if "imdb" in by_length else by_length[-1]
    main = list(dict.fromkeys([short, long]))
    if not bench.vectors.exists():
        corpus = [] if bench.quick else bench.data.corpus()
        corpus = corpus or [bench.data.file(name, "train") for name in main]
        run([TEXTNN, "embed", *corpus, "-o", bench.vectors])
    races = [race for name in main for race in _races(bench, name, is_main=True)]
    for name in OTHER_SETS:
        if name in bench.sets and name not in main:
            races += _races(bench, name, is_main=False)
    _bulk(bench, races, main, report)
    lines = bench.scratch / f"many-{short}.txt"
    _formats(bench, short, lines, races[0].texts, report)
    _one_line(bench, short, report)
    _in_python(bench, short, lines, report)
    _help(report)
    _many_labels(bench, short, report)


def _predict(bench: Bench, name: str, texts: Path, vectors: Path | None = None) -> Command:
    return [TEXTNN, "predict", texts, "-m", bench.textnn(name, vectors=vectors).path]


def _races(bench: Bench, name: str, is_main: bool) -> list[Race]:
    """A main set gets more rounds, and a model with word vectors too."""
    texts, limits = bench.scratch / f"many-{name}.txt", (bench.scaled(1e6), bench.scaled(1e8))
    count = apart(inputs.repeat_texts, bench.data.file(name, "test"), texts, *limits)
    whole, *halves = (
        fast_text.prediction(bench.fasttext(name).path, texts.with_suffix(ending))
        for ending in (".tokens", ".0", ".1")
    )
    jobs = {"fastText 1": on_one_core(whole), "fastText 2": on_two_cores(*halves)}
    models = {name: None} | ({f"{name} with word vectors": bench.vectors} if is_main else {})
    for model, vectors in models.items():
        command = _predict(bench, name, texts, vectors)
        jobs |= {f"{model} 1": on_one_core(command), f"{model} 2": on_two_cores(command)}
    usages = best(dict(jobs), bench.rounds if is_main else 2, math.inf)

    def seconds(tool: str) -> tuple[float, float]:
        return usages[f"{tool} 1"].seconds, usages[f"{tool} 2"].seconds

    return [Race(m, count, megabytes(texts), seconds(m), seconds("fastText")) for m in models]


def _bulk(bench: Bench, races: list[Race], main: list[str], report: Report) -> None:
    report.table(
        "Predicting in bulk",
        "Each set's test texts are repeated to a million lines or 100 MB, and each tool prints a "
        "label and its probability. fastText predicts on one thread, so on two cores it is two "
        "processes, with the input split in advance. Speeds are textnn's cores against fastText's.",
        [
            {"Set": race.name, "Texts": f"{race.texts:,}", "MB": f"{race.megabytes:.0f}"}
            | {
                f"{tool} on {cores}, s": f"{seconds[cores - 1]:.2f}"
                for tool, seconds in (("textnn", race.ours), ("fastText", race.theirs))
                for cores in (1, 2)
            }
            | {
                f"Speed, {ours} against {theirs}": times(
                    race.theirs[theirs - 1] / race.ours[ours - 1]
                )
                for ours, theirs in ((1, 1), (2, 1), (2, 2))
            }
            for race in races
        ],
    )
    for kind, goals in GOALS.items():
        alike = [race for race in races if (race.texts == bench.scaled(1e6)) == (kind == "short")]
        for at, cores in enumerate(("one core each", "two cores against one")):
            speeds = {race.name: race.theirs[0] / race.ours[at] for race in alike}
            shown = {name: speeds.pop(name) for name in main if name in speeds}
            if speeds:
                slowest = min(speeds, key=speeds.__getitem__)
                shown[f"the worst other case, {slowest}"] = speeds[slowest]
            for name, speed in shown.items():
                what = f"`predict` on {kind} texts ({name}), speed against fastText, {cores}"
                report.target(what, speed, "at least", goals[at], "x")


def _formats(bench: Bench, name: str, texts: Path, count: int, report: Report) -> None:
    few = count // 5
    apart(inputs.as_tables, texts, few)
    jobs = {"plain lines": on_one_core(_predict(bench, name, texts))}
    for path, (source, ending, _) in FORMATS.items():
        output = ["-o", bench.scratch / f"labelled{ending}"] if ending else []
        jobs[path] = on_one_core([*_predict(bench, name, texts.with_suffix(source)), *output])
    explain = [TEXTNN, "explain", texts.with_suffix(".few"), "-m", bench.textnn(name).path]
    jobs["`explain`"] = on_one_core(explain)
    rates = {
        path: (few if path == "`explain`" else count) / usage.seconds
        for path, usage in best(dict(jobs), bench.rounds).items()
    }
    shares = {path: rate / rates["plain lines"] for path, rate in rates.items()}
    report.table(
        "Other formats, and `explain`",
        f"The same texts of {name} on one core. The tables also have an id column; `explain` gets "
        "a fifth of the lines.",
        [
            {"Path": path, "Texts a second": f"{rates[path]:,.0f}", "Speed": f"{share:.3f}x"}
            for path, share in shares.items()
        ],
    )
    goals = {path: goal for path, (*_, goal) in FORMATS.items()} | {"`explain`": 0.05}
    for path, goal in goals.items():
        report.target(f"{path}, speed against plain lines", shares[path], "at least", goal, "x")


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


def _many_labels(bench: Bench, name: str, report: Report) -> None:
    labels = 1500 if bench.quick else 10_000
    train, test, model = (
        bench.scratch / f"catalogue.{end}" for end in ("tsv", "test.tsv", "model")
    )
    for seed, path in enumerate((train, test), 1):
        apart(zipf.many_labels, path, seed, labels, 3 * labels)
    usual, many = (
        run([TEXTNN, "train", table, "--no-vectors", "--seed", 1, "-o", model])
        for table in (bench.data.file(name, "train"), train)
    )
    accuracy = bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])["accuracy"]
    report.table(
        "Training with many labels",
        "Generated short texts, with as few as two rows for a label.",
        [
            {"Labels": f"{labels:,}", "Rows": f"{3 * labels:,}", "Seconds": f"{many.seconds:.1f}"}
            | {"Peak, MB": f"{many.megabytes:,.0f}", "Accuracy": f"{100 * accuracy:.1f}"}
        ],
    )
    what = f"`train` with {labels:,} labels, time over that on {name} ({usual.seconds:.1f} s)"
    report.target(what, many.seconds / usual.seconds, "at most", 8, "x")
    report.target(f"Accuracy with {labels:,} labels", 100 * accuracy, "at least", 75)
