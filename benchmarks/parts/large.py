"""Training on large generated files, beside fastText."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import inputs, zipf
from benchmarks.bench import Bench
from benchmarks.peers import fast_text
from benchmarks.processes import CORES, TEXTNN, Command, apart, best, run
from benchmarks.report import Report, times

SHORT, LONG = 12, 250  # words a row
EPOCHS, TEST_ROWS = 5, 30_000


def measure(bench: Bench, report: Report) -> None:
    rows, size = bench.scaled(1e6), bench.scaled(1e9)
    many = partial(zipf.many_labels, labels=150)
    two = partial(zipf.generate, words=SHORT, classes=2)
    long = partial(zipf.generate, words=LONG, size=size)
    table = [
        _race(bench, f"{rows:,} short rows, 150 labels", many, rows, 2, report),
        _race(bench, f"{rows:,} short rows, 2 labels", two, rows, 1.5, report),
        _race(bench, f"{size / 1e6:,.0f} MB of long texts, 4 labels", long, math.inf, 3, report),
    ]
    note = (
        f"Generated texts, as whole processes on {len(CORES)} cores. fastText makes {EPOCHS} "
        f"passes here, with its other settings as elsewhere. Accuracy is on {TEST_ROWS:,} more "
        "rows. A run of under a minute is the better of two. On short rows, fastText's time is the "
        "better of one thread and a thread per core."
    )
    report.table("Training on large files", note, table)


def _race(
    bench: Bench, job: str, write: Callable[..., object], rows: float, goal: float, report: Report
) -> dict[str, object]:
    train, test, ours, theirs = (
        bench.scratch / f"large.{end}" for end in ("tsv", "test.tsv", "textnn", "bin")
    )
    for seed, (path, count) in enumerate(((train, rows), (test, TEST_ROWS)), 1):
        apart(partial(write, path, seed, rows=count))
        apart(inputs.with_label_prefixes, path, _prefixed(path))
    commands: dict[str, Command] = {"textnn": [TEXTNN, "train", train, "--no-vectors", "-o", ours]}
    # fastText's threads all write to its output layer, so on short rows one can be the faster.
    for threads in [len(CORES)] if rows == math.inf else sorted({1, len(CORES)}):
        settings = fast_text.FIXED | {"epoch": EPOCHS, "thread": threads}
        command = fast_text.training("supervised", _prefixed(train), theirs, settings)
        commands[f"fastText on {threads}"] = command
    own, *others = best({tool: partial(run, c) for tool, c in commands.items()}, 2, 60).values()
    other = min(others)
    accuracy = 100 * bench.json([TEXTNN, "evaluate", test, "-m", ours, "--json"])["accuracy"]
    tested = bench.printed([fast_text.program(), "predict", theirs, _prefixed(test)])
    with _prefixed(test).open() as lines:  # read whole, it would swell later children's peaks
        pairs = zip(tested.read_text().split(), lines, strict=True)
        hits = [line.startswith(f"{guess} ") for guess, line in pairs]
    rival, speed = 100 * sum(hits) / len(hits), other.seconds / own.seconds
    for path in bench.scratch.glob("large.*"):
        path.unlink()  # gigabytes
    report.target(f"`train`, {job}, speed against fastText", speed, "at least", goal, "x")
    report.target(f"`train`, {job}, lead over fastText", accuracy - rival, "at least", 0)
    report.target(f"`train`, {job}, cores busy", own.busy_cores, "at least", 0.85 * len(CORES))
    report.target(f"`train`, {job}, peak memory", own.megabytes, "under", 3000, " MB")
    return {
        "Rows": job,
        "textnn, s": f"{own.seconds:.1f}",
        "fastText, s": f"{other.seconds:.1f}",
        "Speed": times(speed),
        "textnn's accuracy": f"{accuracy:.1f}",
        "fastText's": f"{rival:.1f}",
        "textnn's busy cores": f"{own.busy_cores:.2f}",
        "Its peak, MB": f"{own.megabytes:,.0f}",
    }


def _prefixed(table: Path) -> Path:
    return table.with_suffix(".prefixed")
