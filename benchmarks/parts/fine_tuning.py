"""`train --fine-tune`: its accuracy. On a CPU it takes hours, so it runs only when named."""

from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.processes import TEXTNN, run
from benchmarks.report import Report

PAIR = "--text-column", "premise", "--text-column", "hypothesis"
# The least score. Where that is None, fine-tuning must only do no harm.
GOALS = {
    "sst2": 91.8,
    "trec50": 91,
    "goemotions": 61.5,
    "sick": 87,
    "banking77": None,
    "mr500": None,
}
_MOST_HARM = 0.3


class Scored(NamedTuple):
    score: float  # accuracy, or micro F1 for several labels, in per cent
    calibration: float
    is_tuned: bool
    seconds: float


def measure(bench: Bench, report: Report) -> None:
    present = [n for n in GOALS if n in bench.data.names or bench.data.table(n, "train")]
    table: list[dict[str, object]] = []
    for name in present[-1:] if bench.quick else present:
        frozen, tuned = trained(bench, name), trained(bench, name, "--fine-tune")
        table.append(
            {"Set": name, "Frozen": f"{frozen.score:.1f}", "`--fine-tune`": f"{tuned.score:.1f}"}
            | {"Kept": "yes" if tuned.is_tuned else "no"}
            | {"Calibration error": f"{tuned.calibration:.3f}"}
        )
        goal = GOALS[name] or frozen.score - _MOST_HARM
        report.target(f"Score on {name} with `--fine-tune`", tuned.score, "at least", goal)
    note = (
        "`--encoder english` on one seed: per cent of test rows, or micro F1 for goemotions. "
        "Kept says whether validation preferred the fine-tuned encoder."
    )
    report.table("Fine-tuning", note, table)


def trained(bench: Bench, name: str, *options: str) -> Scored:
    data, model = bench.data, bench.scratch / "tuned.textnn"
    train, test = (data.table(name, split) or data.file(name, split) for split in ("train", "test"))
    options += {"sick": PAIR, "goemotions": ("--label-separator", "|")}.get(name, ())
    usage = run(
        [TEXTNN, "train", train, "--no-vectors", "--encoder", "english", *options, "-o", model]
    )
    found = bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])
    is_tuned = bench.json([TEXTNN, "info", model, "--json"])["encoder"]["fine_tuned"]
    return Scored(100 * found["micro_f1"], found["calibration_error"], is_tuned, usage.seconds)
