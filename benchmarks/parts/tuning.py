"""A minute of `train --tune` beside five minutes of fastText's autotune."""

from benchmarks.bench import Bench
from benchmarks.processes import TEXTNN, run
from benchmarks.report import Report

SETS = ("banking77", "trec50", "mr")


def measure(bench: Bench, report: Report) -> None:
    ours, theirs = (15, 10) if bench.quick else (60, 300)
    table: list[dict[str, object]] = []
    for name in [name for name in SETS if name in bench.sets][: 1 if bench.quick else None]:
        model = bench.scratch / "tuned.textnn"
        train = [TEXTNN, "train", bench.data.file(name, "train"), "--no-vectors", "-o", model]
        seconds = run([*train, "--tune", ours, "--seed", 1]).seconds
        test = bench.data.file(name, "test")
        accuracy = 100 * bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])["accuracy"]
        peer = bench.autotuned(name, theirs).accuracy
        table.append(
            {"Set": name, "textnn --tune": f"{accuracy:.1f}", "Seconds": f"{seconds:.0f}"}
            | {"fastText autotune": f"{peer:.1f}"}
        )
        report.target(f"Lead of `--tune` over autotune on {name}", accuracy - peer, "above", 0)
    note = f"`--tune {ours}` against {theirs} seconds of autotune, which validates on a "
    note += "tenth of the rows and then retrains on all."
    report.table("Tuning", note, table)
