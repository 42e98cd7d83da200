"""From no labels: `discover` beside BERTopic, and `label` with true labels for its answers."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench, lines
from benchmarks.datasets import rows
from benchmarks.parts.encoder import MINILM, PEERS
from benchmarks.processes import TEXTNN, apart, peer, run
from benchmarks.report import Report, times

WAYS: dict[str, list[str]] = {"No download": [], "MiniLM": ["--encoder", MINILM]}
GOALS = {"banking77": (45, 67), "ag_news_small": (80, 85)}
ANSWERS, COVERAGE = 600, 65
MULTILABEL_GOALS: dict[str, tuple[bool, list[str], float]] = {
    "no options": (False, [], 0),
    "`--corpus`": (True, [], 48),
    "both, `--use-encoder never`": (True, [*WAYS["MiniLM"], "--use-encoder", "never"], 53),
    "both": (True, WAYS["MiniLM"], 54),
}


def measure(bench: Bench, report: Report) -> None:
    table = [_discovered(bench, name, report) for name in bench.data.among(*GOALS)]
    note = (
        "`discover` is given the training texts and the true number of classes, and "
        "`train --corpus` its table, unedited. Per cent of test rows, under the best one-to-one "
        "matching of classes, on one seed. BERTopic has MiniLM, its default UMAP, and k-means for "
        "that number. Times are of whole processes with MiniLM: `discover` alone, and "
        "BERTopic's fit."
    )
    report.table("Discovering classes", note, table)
    if "banking77" in bench.data.names and not bench.quick:
        _labelled(bench, report)
    if "cooking30" in bench.data.names:
        _several_labels(bench, report)


def _texts(bench: Bench, name: str, split: str) -> tuple[Path, Sequence[str]]:
    """Write a split's texts alone, and return their labels too."""
    found = list(rows(bench.data.file(name, split)))[:: 10 if bench.quick else 1]
    inputs.write_lines(path := bench.scratch / f"{name}-{split}.txt", [text for _, text in found])
    return path, [label for label, _ in found]


def _discovered(bench: Bench, name: str, report: Report) -> dict[str, object]:
    (corpus, labels), (test, truth) = (_texts(bench, name, split) for split in ("train", "test"))
    count, classes, model = len(set(labels)), bench.scratch / "classes.tsv", bench.scratch / "found"
    row: dict[str, object] = {"Set": name, "Classes": count}
    for (way, options), goal in zip(WAYS.items(), GOALS[name], strict=True):
        given = [*options, "--no-vectors"]
        own = run(
            [TEXTNN, "discover", corpus, "--classes", count, *given, "--overwrite", "-o", classes]
        )
        run([TEXTNN, "train", classes, "--corpus", corpus, *given, "-o", model])
        printed = lines(bench.printed([TEXTNN, "predict", test, "-m", model]))
        accuracy = apart(matched_accuracy, truth, [line.partition("\t")[0] for line in printed])
        report.target(f"`discover` on {name}, {way}", accuracy, "at least", goal)
        row[way] = f"{accuracy:.1f}"
    if PEERS.exists():
        script = [PEERS, "-m", "benchmarks.peers.topics", MINILM, corpus, count, test]
        if name == next(iter(GOALS)):
            run(script)  # fills the numba cache of its libraries, as textnn's was filled
        whole = run(script, output=(answer := bench.scratch / "topics.json"))
        found = json.loads(answer.read_bytes())
        theirs, other = (
            apart(matched_accuracy, truth, found["topics"]),
            whole.seconds - found["seconds"],
        )
        speed = other / own.seconds
        report.target(f"`discover` on {name}, lead over BERTopic", accuracy - theirs, "at least", 0)
        report.target(f"`discover` on {name}, speed against BERTopic", speed, "at least", 2, "x")
        row |= {"BERTopic": f"{theirs:.1f}", "`discover`": f"{own.seconds:.0f} s"}
        row |= {"BERTopic's fit": f"{other:.0f} s", "Speed": times(speed)}
    return row


def matched_accuracy(truth: Sequence[str], found: Sequence[object]) -> float:
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    counts = contingency_matrix(truth, found)
    return 100 * float(counts[linear_sum_assignment(-counts)].sum()) / len(truth)


def _labelled(bench: Bench, report: Report) -> None:
    (corpus, _), test = _texts(bench, "banking77", "train"), bench.data.file("banking77", "test")
    train, truth = bench.data.file("banking77", "train"), [label for label, _ in rows(test)]
    classes, answers, model = (
        bench.scratch / name for name in ("named.tsv", "answers.tsv", "taught")
    )
    described = (f"{label}\t{label.replace('_', ' ')}" for label in sorted(set(truth)))
    inputs.write_lines(classes, ["label\ttext", *described])
    run(peer("person", corpus, classes, train, answers, ANSWERS, MINILM))
    table: list[dict[str, object]] = []
    shares = {}
    for mode in "unsure", "always":
        given = ["--corpus", corpus, *WAYS["MiniLM"], "--use-encoder", mode, "--no-vectors"]
        run([TEXTNN, "train", classes, answers, *given, "-o", model])
        scores = bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])
        highest = bench.json([TEXTNN, "info", model, "--json"])["highest_precision"]
        table.append({"`--use-encoder`": mode, "Accuracy": f"{100 * scores['accuracy']:.1f}"})
        for precision in 0.9, 0.95:
            predict = [TEXTNN, "predict", test, "-m", model, "--precision", precision]
            printed = lines(bench.printed(predict)) if highest >= precision else [""] * len(truth)
            pairs = zip((line.partition("\t")[0] for line in printed), truth, strict=True)
            hits = [guess == label for guess, label in pairs if guess]
            share, right = 100 * len(hits) / len(truth), 100 * sum(hits) / max(len(hits), 1)
            table[-1][f"Answered at `--precision {precision}`"] = (
                f"{share:.0f}%, {right:.1f}% right" if hits else "none"
            )
        what = f"Share answered at 95% precision after {ANSWERS} answers to `label`, {mode}"
        report.target(what, share, "at least", COVERAGE, "%")
        shares[mode] = share
    what = "Of that share, the points that the default loses to `always`"
    report.target(what, shares["always"] - shares["unsure"], "at most", 2)
    note = (
        f"banking77's training texts are the corpus, and their labels the {ANSWERS} answers. The "
        "list of classes holds only their names. The encoder is MiniLM. Shares of the test texts, "
        "on one seed."
    )
    report.table("Labelling in the terminal, simulated", note, table)


def _several_labels(bench: Bench, report: Report) -> None:
    train, test = (bench.data.file("cooking30", split) for split in ("train", "test"))
    corpus, model = bench.data.unpacked(Path("cooking30/corpus.txt")), bench.scratch / "several"
    table: list[dict[str, object]] = []
    for title, (has_corpus, options, goal) in MULTILABEL_GOALS.items():
        given = [
            "--label-separator",
            "|",
            "--empty-label",
            "none-applies",
            "--no-vectors",
            *options,
        ]
        run([TEXTNN, "train", train, *given, *["--corpus", corpus] * has_corpus, "-o", model])
        score = 100 * bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])["micro_f1"]
        table.append({"Options": title, "Micro F1": f"{score:.1f}"})
        if goal:
            report.target(f"cooking30, {title}", score, "at least", goal)
    note = "cooking30: 300 labelled rows and 8,000 unlabelled ones, with MiniLM, on one seed."
    report.table("A corpus for several labels a text", note, table)
