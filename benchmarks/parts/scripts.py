"""The speed of prediction in many scripts and on code, and of filtering long documents."""

import math
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import inputs, languages
from benchmarks.bench import Bench
from benchmarks.peers import fast_text
from benchmarks.processes import CORES, TEXTNN, Command, apart, best, peer, run
from benchmarks.report import Report, times

SHORT, LONG = 15, 300  # words a text
GENERATED = {"ru": LONG, "ar": SHORT, "hi": LONG, "zh": SHORT, "ja": LONG, "ko": SHORT, "tr": LONG}
SETS = {
    "th_wisesight": "Thai",
    "varied/korean_hate": "Korean",
    "varied/code_languages": "code",
    "varied/medical_abstracts": "English",
}
_FILTERED = "ru"
_TRAINING_WORDS = 300_000
_THRESHOLD = 0.5


def measure(bench: Bench, report: Report) -> None:
    size, found = bench.scaled(2e8), dict[str, list[float]]()
    for language, words in list(GENERATED.items())[: 1 if bench.quick else None]:
        folder = bench.scratch / language
        apart(languages.write, folder, language, words, _TRAINING_WORDS // words, size)
        title = f"{languages.SCRIPTS[language]}, {'long' if words == LONG else 'short'}, generated"
        found[title] = _race(bench, folder, folder / "train.tsv")
        if language == _FILTERED:
            _filtering(bench, folder, report)
        _clear(folder)
    for name in (name for name in SETS if bench.data.has(name, "test") and not bench.quick):
        (folder := bench.scratch / Path(name).name).mkdir(exist_ok=True)
        apart(inputs.repeat_texts, bench.data.file(name, "test"), folder / "many", math.inf, size)
        found[f"{SETS[name]}, {folder.name}"] = _race(bench, folder, bench.data.file(name, "train"))
        _clear(folder)
    speeds = {title: (own[1] / own[0], own[3] / own[2]) for title, own in found.items()}
    report.table(
        "Predicting in any script",
        f"{size / 1e6:.0f} MB of each, as whole processes. The generated texts follow wordfreq's "
        "word frequencies, and none occurs twice. Their models learn from "
        f"{_TRAINING_WORDS:,} words, so many words are new to them. The sets' test texts are "
        "repeated. fastText's text is split beforehand, and on two cores it is two processes.",
        [
            {"Text": title, "textnn, s": f"{own[0]:.2f}", "fastText, s": f"{own[1]:.2f}"}
            | {"One core each": times(speeds[title][0]), "Two each": times(speeds[title][1])}
            for title, own in found.items()
        ],
    )
    what, alone = "`predict` in any script, speed against fastText", [x for x, _ in speeds.values()]
    report.target(f"{what}, the worst on one core each", min(alone), "at least", 2, "x")
    report.target(f"{what}, the median on one core each", median(alone), "at least", 2.5, "x")
    kept = min(two / one for one, two in speeds.values())
    report.target(f"{what}, the least share of that on two cores each", kept, "at least", 0.9)


def _race(bench: Bench, folder: Path, train: Path) -> list[float]:
    """Return the seconds of textnn and of fastText, on one core and then on two."""
    ours, theirs, labelled = (folder / name for name in ("model.textnn", "model.bin", "labelled"))
    apart(inputs.for_peers, train, train, labelled, folder / "unused")
    run([TEXTNN, "train", train, "--no-vectors", "-o", ours])
    run(
        fast_text.training("supervised", labelled, theirs, fast_text.FIXED | {"thread": len(CORES)})
    )
    predict = [TEXTNN, "predict", folder / "many.txt", "-m", ours]
    whole, *halves = (fast_text.prediction(theirs, folder / f"many.{x}") for x in ("tokens", 0, 1))
    jobs = {
        "textnn 1": partial(run, predict, cores=CORES[:1]),
        "fastText 1": partial(run, whole, cores=CORES[:1]),
        "textnn 2": partial(run, predict, cores=CORES[:2]),
        "fastText 2": partial(run, *halves, cores=CORES[:2]),
    }
    return [usage.seconds for usage in best(jobs, 2, math.inf).values()]


def _filtering(bench: Bench, folder: Path, report: Report) -> None:
    table: list[dict[str, object]] = []
    for title, ending in ("gzipped JSON Lines", ".jsonl.gz"), ("Parquet", ".parquet"):
        ours, theirs, kept = (folder / f"{name}{ending}" for name in ("raw", "split", "kept"))
        apart(inputs.as_documents, folder / "many.txt", ours)
        apart(inputs.as_documents, folder / "many.tokens", theirs)
        rule = ["--only", "c0", "--threshold", _THRESHOLD]
        own: Command = [TEXTNN, "predict", ours, "-m", folder / "model.textnn", "-o", kept, *rule]
        script = peer("fast_text_filter", folder / "model.bin", theirs, kept, "c0", _THRESHOLD)
        jobs = {
            "textnn, s": partial(run, own),
            "on one core, s": partial(run, own, cores=CORES[:1]),
            "The script, s": partial(run, script),
        }
        seconds = {job: usage.seconds for job, usage in best(jobs, 2, math.inf).items()}
        speed = seconds["The script, s"] / seconds["textnn, s"]
        table.append({"Format": title} | {job: f"{x:.2f}" for job, x in seconds.items()})
        table[-1]["Speed"] = times(speed)
        report.target(f"`--only` on {title}, speed against a script", speed, "at least", 3, "x")
    note = (
        f"The long {languages.SCRIPTS[_FILTERED]} texts, of which `--only` keeps one class in six, "
        f"on {len(CORES)} cores. The script streams batches through fastText's Python package."
    )
    report.table("Filtering long documents", note, table)


def _clear(folder: Path) -> None:
    for path in folder.iterdir():
        path.unlink()  # a gigabyte
