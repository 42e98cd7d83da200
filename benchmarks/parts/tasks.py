"""Multi-label and regression scores, and how far the probabilities can be trusted."""

from bisect import bisect_left, bisect_right
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import inputs
from benchmarks.bench import Bench, lines
from benchmarks.datasets import MULTI, rows
from benchmarks.processes import TEXTNN, Command, apart, peer, run
from benchmarks.report import Report

GRADES = ["very_negative", "negative", "neutral", "positive", "very_positive"]
GOALS = {"goemotions": {"micro_f1": 57}, "cooking": {"micro_f1": 57, "precision_at_1": 73}}
MEASURES = {"micro_f1": "Micro F1", "precision_at_1": "Precision at 1"}
_CALIBRATION_ROWS = 2000  # fewer give too noisy a measure


def measure(bench: Bench, report: Report) -> None:
    errors = _multi_label(bench, report)
    if "sst5" in bench.data.names:
        _regression(bench, report)
    _calibration(bench, report, errors)
    if "clinc150" in bench.data.names and bench.data.has("clinc150", "oos_test"):
        _out_of_scope(bench, report)


def _train(bench: Bench, table: Path, options: Command) -> tuple[Path, str]:
    model = bench.scratch / "task.textnn"
    usage = run([TEXTNN, "train", table, "-o", model, "--no-vectors", "--seed", 1, *options])
    return model, f"{usage.seconds:.1f}"


def _evaluate(bench: Bench, table: Path, model: Path, options: Command = ()) -> Any:
    return bench.json([TEXTNN, "evaluate", table, "-m", model, "--json", *options])


def _multi_label(bench: Bench, report: Report) -> dict[str, float]:
    """Return each set's calibration error."""
    errors = {}
    table: list[dict[str, object]] = []
    separator = ["--label-separator", "|"]
    for name in bench.data.of_kind(MULTI)[: 1 if bench.quick else None]:
        model, seconds = _train(bench, bench.data.file(name, "train"), separator)
        scores = _evaluate(bench, bench.data.file(name, "test"), model, separator)
        errors[name] = scores["calibration_error"]
        shown = {title: f"{100 * scores[key]:.1f}" for key, title in MEASURES.items()}
        table.append({"Set": name, **shown, "Training, s": seconds})
        for key, goal in GOALS[name].items():
            report.target(f"{MEASURES[key]} on {name}", 100 * scores[key], "at least", goal)
    report.table("Several labels a text", "Per cent, on one seed.", table)
    return errors


def _regression(bench: Bench, report: Report) -> None:
    train, test, *tokenised = (bench.scratch / f"grades-{n}.tsv" for n in range(4))
    for split, scored in ("train", train), ("test", test):
        graded = rows(bench.data.file("sst5", split))
        numbered = (f"{GRADES.index(grade) + 1}\t{text}" for grade, text in graded)
        inputs.write_lines(scored, ["label\ttext", *numbered])
    model, _ = _train(bench, train, ["--task", "regression"])
    ours = _evaluate(bench, test, model)["r2"]
    apart(inputs.for_peers, train, test, *tokenised)
    ridge = bench.json(peer("tfidf", "ridge", *tokenised, test))
    report.table(
        "Regression",
        "R2 on one seed. The ridge is scikit-learn's default, on the SVM's features.",
        [{"Set": "sst5, scored 1 to 5", "textnn": f"{ours:.3f}", "TF-IDF ridge": f"{ridge:.3f}"}],
    )
    report.target("Lead in R2 over a TF-IDF ridge on sst5", ours - ridge, "above", 0)


def _calibration(bench: Bench, report: Report, errors: dict[str, float]) -> None:
    """`errors` holds those of the multi-label sets."""
    others = [] if bench.quick else bench.data.among("sst5", "mr500", "swda")
    for name in bench.sets + others:
        scores = _evaluate(bench, bench.data.file(name, "test"), bench.textnn(name).path)
        if scores["rows"] >= _CALIBRATION_ROWS:
            errors[name] = scores["calibration_error"]
    table: list[dict[str, object]] = [
        {"Set": name, "Expected calibration error": f"{error:.3f}"}
        for name, error in sorted(errors.items())
    ]
    note = f"On the sets with {_CALIBRATION_ROWS:,} test rows or more, with one seed."
    report.table("Calibration", note, table)
    for name in ("banking77", "clinc150", "imdb"):
        if name in errors:
            report.target(f"Calibration error on {name}", errors[name], "at most", 0.03)
    if errors:
        name = max(errors, key=errors.__getitem__)
        report.target(f"Largest calibration error ({name})", errors[name], "at most", 0.04)


def _out_of_scope(bench: Bench, report: Report) -> None:
    def top_probabilities(split: str) -> list[float]:
        texts, model = bench.data.file("clinc150", split), bench.textnn("clinc150").path
        printed = lines(bench.printed([TEXTNN, "predict", texts, "-m", model]))
        return sorted(float(line.split("\t")[1]) for line in printed)

    inside, outside = top_probabilities("test"), top_probabilities("oos_test")
    below = mean((bisect_left(outside, p) + bisect_right(outside, p)) / 2 for p in inside)
    what = "AUROC of the top probability, clinc150's test against its out-of-scope queries"
    report.target(what, below / len(outside), "at least", 0.95)
    files = bench.data.file("clinc150", "test"), bench.data.file("clinc150", "oos_test")
    found = _evaluate(bench, files[0], bench.textnn("clinc150").path, files[1:])
    if point := found["at_wanted_precision"]:
        report.table(
            "Texts that fit no label",
            "clinc150's test and out-of-scope queries together, at the threshold that `evaluate` "
            "advises for 95% precision.",
            [
                {"Threshold": f"{point['threshold']:g}", "Answered": f"{point['coverage']:.1%}"}
                | {"Precision": f"{point['accuracy']:.1%}"}
                | {"Out of scope, turned away": f"{point['unseen_turned_away']:.1%}"}
            ],
        )
