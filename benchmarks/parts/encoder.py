"""`train --encoder`: its accuracy, and its speed beside sentence-transformers."""

from functools import partial
from statistics import mean
from typing import Any

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.datasets import megabytes, rows
from benchmarks.processes import ROOT, TEXTNN, best, peer, run, side_by_side
from benchmarks.report import Report, times

MINILM, E5 = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
PEERS = ROOT / ".venv-peers/bin/python"
GOALS = {
    (MINILM, "unsure"): {"banking77": 94.3, "clinc150": 96.3, "trec50": 88},
    (E5, "unsure"): {"sst2": 91.3, "mr500": 83},
    (MINILM, "never"): {"banking77": 93.6, "clinc150": 94.3},
}
NOT_ENGLISH = ("de_germeval18", "zh_waimai", "th_wisesight", "varied/korean_hate")
_MOST_MEGABYTES = 10  # of training text, for the peer that must encode all of it


def measure(bench: Bench, report: Report) -> None:
    if bench.quick:
        _goals(bench, report, {(MINILM, "unsure"): {"mr500": 0}})
        return
    _goals(bench, report, GOALS)
    _every_set(bench, report)
    _coverage(bench, report)
    if "banking77" in bench.sets and PEERS.exists():
        _speed(bench, report)


def _scores(bench: Bench, encoder: str, name: str, jobs: list[str]) -> Any:
    files = bench.data.file(name, "train"), bench.data.file(name, "test")
    return bench.json(peer("encoded", encoder, *files, ROOT / "build/encodings", *jobs))


def _encoder_for(name: str) -> str:
    return "multilingual" if name in NOT_ENGLISH else "english"


def _goals(bench: Bench, report: Report, goals: dict[tuple[str, str], dict[str, Any]]) -> None:
    cases = [(*key, name) for key, sets in goals.items() for name in bench.data.among(*sets)]
    for _, _, name in cases:  # unpacked once, before the threads ask
        bench.data.file(name, "train"), bench.data.file(name, "test")
    found = side_by_side(
        [
            partial(_scores, bench, encoder, name, [f"{mode}:{seed}" for seed in bench.seeds])
            for encoder, mode, name in cases
        ]
    )
    table: list[dict[str, object]] = []
    for (encoder, mode, name), runs in zip(cases, found, strict=True):
        accuracy, error, share = (
            mean(one[key] for one in runs.values()) for key in ("accuracy", "calibration", "share")
        )
        short = encoder.partition("/")[2]
        table.append(
            {"Set": name, "Encoder": short, "Mode": mode, "Accuracy": f"{100 * accuracy:.1f}"}
            | {"Unsure share": f"{share:.0%}", "Calibration error": f"{error:.3f}"}
        )
        if goal := goals[encoder, mode][name]:
            report.target(
                f"Accuracy on {name} with {short}, {mode}", 100 * accuracy, "at least", goal
            )
    note = f"Per cent of test rows; the mean of {len(bench.seeds)} seed(s)."
    report.table("With an encoder", note, table)


def _every_set(bench: Bench, report: Report) -> None:
    def scores(name: str) -> Any:
        small = megabytes(bench.data.file(name, "train")) < _MOST_MEGABYTES
        jobs = ["unsure:1", "logistic"] if small else ["unsure:1"]
        return _scores(bench, _encoder_for(name), name, jobs)

    names = sorted(bench.sets, key=lambda name: -megabytes(bench.data.file(name, "train")))
    found = dict(zip(names, side_by_side([partial(scores, name) for name in names]), strict=True))
    columns: dict[str, dict[str, float]] = {
        "With": {name: 100 * found[name]["unsure:1"]["accuracy"] for name in bench.sets},
        "Without": {name: bench.textnn(name).accuracy for name in bench.sets},
        "SVM": {name: bench.svm(name).accuracy for name in bench.sets},
        "Logistic": {
            n: 100 * f["logistic"]["accuracy"] for n, f in found.items() if "logistic" in f
        },
    }
    table: list[dict[str, object]] = [
        {"Set": name}
        | {title: f"{c[name]:.1f}" if name in c else "not run" for title, c in columns.items()}
        | {"Unsure share": f"{found[name]['unsure:1']['share']:.0%}"}
        | {"Calibration error": f"{found[name]['unsure:1']['calibration']:.3f}"}
        for name in bench.sets
    ]
    means = {title: mean(c.values()) for title, c in columns.items() if len(c) == len(bench.sets)}
    shown = {title: f"{means[title]:.1f}" if title in means else "" for title in table[0]}
    report.table(
        "Every set with `english` or `multilingual`",
        "Per cent, on one seed, with and without the encoder. Logistic is logistic regression on "
        "the same encoder's rows, with its penalty chosen on a fifth of the training rows.",
        [*table, shown | {"Set": "**mean**"}],
    )
    what = f"With an encoder, mean lead over the SVM, {len(bench.sets)} sets"
    report.target(what, means["With"] - means["SVM"], "at least", 3.5)
    for title, rival in ("Without", "textnn without it"), ("Logistic", "logistic regression on it"):
        lead, name = min((columns["With"][n] - score, n) for n, score in columns[title].items())
        report.target(f"With an encoder, least lead over {rival} ({name})", lead, "at least", -1)
    error, name = max((found[name]["unsure:1"]["calibration"], name) for name in bench.sets)
    report.target(f"With an encoder, largest calibration error ({name})", error, "at most", 0.03)


def _coverage(bench: Bench, report: Report) -> None:
    names, modes = [*bench.sets, *bench.data.under("varied")], ["unsure:1", "always:1"]
    found = side_by_side([partial(_scores, bench, _encoder_for(n), n, modes) for n in names])
    table, losses = list[dict[str, object]](), []
    for name, runs in zip(names, found, strict=True):
        unsure, always = map(runs.get, modes)
        table.append(
            {"Set": name.removeprefix("varied/"), "Unsure share": f"{unsure['share']:.0%}"}
        )
        for precision in "0.9", "0.95":
            table[-1][f"At {precision}"] = f"{unsure[precision]:.0%} ({always[precision]:.0%})"
            losses.append(100 * (always[precision] - unsure[precision]))
    note = (
        "The share of test texts that `--precision` answers by default, and in brackets with "
        "`--use-encoder always`, on one seed. An encoder that was set aside has a share of 0%."
    )
    report.table("Promises with an encoder", note, table)
    what = f"coverage lost to `--use-encoder always`, {len(names)} sets"
    report.target(f"Mean {what}", mean(losses), "at most", 2)
    report.target(f"Most {what}", max(losses), "at most", 6)


def _speed(bench: Bench, report: Report) -> None:
    train, test = bench.data.file("banking77", "train"), bench.data.file("banking77", "test")
    fused, taught, theirs, texts = (bench.scratch / f"encoder-{n}" for n in range(4))
    truth, strings = zip(*rows(test), strict=True)
    inputs.write_lines(texts, strings)
    script = [PEERS, "-m", "benchmarks.peers.sentence_encoder"]
    ours = [TEXTNN, "train", train, "--no-vectors", "--encoder", MINILM, "--seed", 1]
    run([*script, "download", MINILM])
    run([*ours, "--use-encoder", "never", "-o", taught])
    commands = {"ours": [*ours, "-o", fused], "theirs": [*script, "train", MINILM, train, theirs]}
    usages = best({job: partial(run, command) for job, command in commands.items()}, 1)
    plain, timed = bench.textnn("banking77"), partial(peer, "loaded", texts)
    found = {
        "textnn": bench.json(timed(plain.path, "never")),
        "textnn, never": bench.json(timed(taught, "never")),
        "textnn, unsure": bench.json(timed(fused, "unsure")),
        "textnn, always": bench.json(timed(fused, "always")),
        "sentence-transformers": bench.json([*script, "predict", theirs, texts, 2]),
    }
    report.frontier = {
        tool: (
            len(truth) / one["seconds"],
            100 * mean(a == b for a, b in zip(one["labels"], truth, strict=True)),
        )
        for tool, one in found.items()
    }
    floor = report.frontier["sentence-transformers"][0]
    report.table(
        "Predicting with an encoder",
        "The test texts of banking77 and MiniLM, in Python with the model loaded, on all cores. "
        "The first row has no encoder; the last has logistic regression.",
        [
            {"Tool": tool, "Accuracy": f"{accuracy:.1f}", "Texts a second": f"{rate:,.0f}"}
            | {"Speed": times(rate / floor)}
            for tool, (rate, accuracy) in report.frontier.items()
        ],
    )
    for mode, goal in ("unsure", 20), ("always", 4):
        what = f"`predict` with MiniLM, {mode}, speed against sentence-transformers"
        report.target(what, report.frontier[f"textnn, {mode}"][0] / floor, "at least", goal, "x")
    own, other = usages["ours"].seconds, usages["theirs"].seconds
    what = f"`train` with MiniLM ({own:.0f} s), speed against sentence-transformers ({other:.0f} s)"
    report.target(what, other / own, "at least", 2, "x")
