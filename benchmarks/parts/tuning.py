"""A minute of `train --tune` beside five minutes of fastText's autotune."""

from functools import partial

from benchmarks.bench import Bench
from benchmarks.processes import TEXTNN, run, side_by_side
from benchmarks.report import Report

SETS = ("banking77", "trec50", "mr")


def measure(bench: Bench, report: Report) -> None:
    ours, theirs = (15, 10) if bench.quick else (60, 300)
    names = [name for name in SETS if name in bench.sets][: 1 if bench.quick else None]
    for name in names:
        bench.tokenised(name)
    jobs = [partial(bench.autotuned, name, theirs) for name in names]
    results = side_by_side([*jobs, *(partial(_tuned, bench, name, ours) for name in names)])
    table: list[dict[str, object]] = []
    for name, peer, (accuracy, seconds) in zip(names, results, results[len(names) :], strict=False):
        table.append(
            {"Set": name, "textnn --tune": f"{accuracy:.1f}", "Seconds": f"{seconds:.0f}"}
            | {"fastText autotune": f"{peer.accuracy:.1f}"}
        )
        lead = accuracy - peer.accuracy
        report.target(f"Lead of `--tune` over autotune on {name}", lead, "above", 0)
    report.table(
        "Tuning",
        f"`--tune {ours}` against {theirs} seconds of autotune, which validates on a tenth of the "
        "rows and then retrains on all. Each has one core.",
        table,
    )


def _tuned(bench: Bench, name: str, seconds: int) -> tuple[float, float]:
    model, test = bench.scratch / f"{name}-tuned.textnn", bench.data.file(name, "test")
    train = [TEXTNN, "train", bench.data.file(name, "train"), "--no-vectors", "-o", model]
    usage = run([*train, "--tune", seconds, "--seed", 1])
    scores = bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])
    return 100 * scores["accuracy"], usage.seconds
