"""Accuracy, training time and model size on the single-label sets."""

import sys
from collections.abc import Sequence
from statistics import mean

from benchmarks.bench import Bench, Trained
from benchmarks.datasets import megabytes
from benchmarks.processes import CORES, Usage, run
from benchmarks.report import Report, times

Results = dict[str, dict[str, Trained]]


def measure(bench: Bench, report: Report) -> None:
    results: Results = {}
    for name in bench.sets:
        turns = [(bench.textnn(name, seed), bench.fasttext(name, seed)) for seed in bench.seeds]
        ours, theirs = zip(*turns, strict=True)
        for spare in theirs[1:]:
            spare.path.unlink()  # 200 MB each
        results[name] = {
            "textnn": _merged(ours),
            "fastText": _merged(theirs),
            "SVM": bench.svm(name),
        }
        if name == "banking77":
            _against_keras(results[name]["textnn"].usage.seconds, len(bench.seeds), report)
        report.points[name] = {
            tool: (trained.usage.seconds, trained.accuracy)
            for tool, trained in results[name].items()
        }
    _accuracy(results, len(bench.seeds), report)
    _cost(results, report)


def _merged(runs: Sequence[Trained]) -> Trained:
    """The best time counts, since fastText's varies by half from run to run."""
    usage = Usage(min(r.usage.seconds for r in runs), max(r.usage.megabytes for r in runs))
    return runs[0]._replace(usage=usage, accuracy=mean(r.accuracy for r in runs))


def _against_keras(ours: float, runs: int, report: Report) -> None:
    floor = min(run([sys.executable, "-c", "import keras"]).seconds for _ in range(runs))
    what = f"`train` on banking77 ({ours:.1f} s) over `import keras` ({floor:.1f} s)"
    report.target(what, ours / floor, "at most", 2.5, "x")


def _accuracy(results: Results, seeds: int, report: Report) -> None:
    scores = {
        name: {tool: trained.accuracy for tool, trained in tools.items()}
        for name, tools in results.items()
    }
    sets = list(scores.values())
    means = {tool: mean(score[tool] for score in sets) for tool in sets[0]}
    report.table(
        "Accuracy",
        f"Per cent of test rows, with no corpus. textnn and fastText are the mean of {seeds} "
        "seed(s). fastText has one fixed setting, which suits some sets badly: see Tuning for its "
        "autotune. textnn's defaults were chosen on validation splits, but these test scores were "
        "seen during that work, so expect a slightly smaller lead on other data.",
        [
            {"Set": name}
            | {tool: f"{value:.1f}" for tool, value in score.items()}
            | {f"Lead over {p}": f"{score['textnn'] - score[p]:+.1f}" for p in ("fastText", "SVM")}
            for name, score in [*scores.items(), ("**mean**", means)]
        ],
    )
    for tool, relation, bound in ("fastText", "above", 0), ("SVM", "at least", -1):
        lead, name = min((score["textnn"] - score[tool], name) for name, score in scores.items())
        report.target(f"Least lead in accuracy over {tool} ({name})", lead, relation, bound)
    what = f"Mean lead in accuracy over the SVM, {len(sets)} sets"
    report.target(what, means["textnn"] - means["SVM"], "at least", 0.3)
    if len(sets) == 12:
        report.target("Mean accuracy, 12 sets", means["textnn"], "at least", 85)
    if long := scores.get("ohsumed"):
        report.target("Lead over the SVM on ohsumed", long["textnn"] - long["SVM"], "above", 0)
    for name, goal in ("banking77", 92.7), ("clinc150", 93.5):
        if name in scores:
            report.target(f"Accuracy on {name}", scores[name]["textnn"], "at least", goal)


def _speedup(tools: dict[str, Trained], tool: str) -> float:
    return tools[tool].usage.seconds / tools["textnn"].usage.seconds


def _cost(results: Results, report: Report) -> None:
    report.table(
        "Training time",
        "From the training file to a saved model. textnn and fastText take turns on "
        f"{len(CORES)} cores, and give their best time over the seeds; the SVM runs once, on one "
        "core. A speed under 1x is a loss for textnn.",
        [
            {"Set": name}
            | {f"{tool}, s": f"{trained.usage.seconds:.1f}" for tool, trained in tools.items()}
            | {f"Speed against {p}": times(_speedup(tools, p)) for p in ("fastText", "SVM")}
            for name, tools in results.items()
        ],
    )
    report.table(
        "Training memory and model size",
        "In MB.",
        [
            {"Set": name}
            | {f"{tool} peak": f"{t.usage.megabytes:,.0f}" for tool, t in tools.items()}
            | {f"{tool} file": f"{megabytes(t.path):.1f}" for tool, t in tools.items()}
            for name, tools in results.items()
        ],
    )
    if imdb := results.get("imdb"):
        for tool, bound in ("fastText", 2.5), ("SVM", 5):
            what = f"`train` on imdb, speed against {tool}, each given {len(CORES)} cores"
            report.target(what, _speedup(imdb, tool), "at least", bound, "x")
        peak = imdb["textnn"].usage.megabytes
        report.target("`train` on imdb, peak memory", peak, "under", 2000, " MB")
    if banking := results.get("banking77"):
        size = megabytes(banking["textnn"].path)
        report.target("Model file, banking77", size, "at most", 10, " MB")
