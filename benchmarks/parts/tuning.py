"""Five minutes of fastText's autotune, beside textnn's defaults and a minute of `train --tune`."""

from collections.abc import Callable
from functools import partial
from statistics import mean

from benchmarks.bench import Bench
from benchmarks.processes import TEXTNN, run, side_by_side
from benchmarks.report import Report

SETS = ("ohsumed", "banking77", "trec50", "mr")
AUTOTUNE = "fastText, autotune"


def measure(bench: Bench, report: Report) -> None:
    ours, theirs = (15, 10) if bench.quick else (60, 300)
    if not (names := [name for name in SETS if name in bench.sets][: 1 if bench.quick else None]):
        return
    fixed = [bench.fasttext(name).accuracy for name in names]
    jobs: dict[str, Callable[[str], float]] = {
        AUTOTUNE: lambda name: bench.autotuned(name, theirs).accuracy,
        "textnn --tune": partial(_tuned, bench, ours),
        "textnn": lambda name: bench.textnn(name).accuracy,
    }
    done = iter(side_by_side([partial(job, name) for job in jobs.values() for name in names]))
    scores = {"fastText, fixed setting": fixed}
    scores |= {tool: [next(done) for _ in names] for tool in jobs}
    report.table(
        "Tuning",
        f"Per cent of test rows, on one seed. Autotune searches for {theirs} seconds, validating "
        f"on a tenth of the rows, and then trains on all; `--tune` has {ours} seconds. Each search "
        "has one core.",
        [
            {"Set": name} | {tool: f"{[*row, mean(row)][at]:.1f}" for tool, row in scores.items()}
            for at, name in enumerate([*names, "**mean**"])
        ],
    )
    for tool in "textnn", "textnn --tune":
        rows = zip(scores[tool], scores[AUTOTUNE], names, strict=True)
        lead, name = min((own - peer, name) for own, peer, name in rows)
        report.target(f"Least lead of `{tool}` over fastText's autotune ({name})", lead, "above", 0)


def _tuned(bench: Bench, seconds: int, name: str) -> float:
    model, test = bench.scratch / f"{name}-tuned.textnn", bench.data.file(name, "test")
    train = [TEXTNN, "train", bench.data.file(name, "train"), "--no-vectors", "-o", model]
    run([*train, "--tune", seconds, "--seed", 1])
    return 100 * bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])["accuracy"]
