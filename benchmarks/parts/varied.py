"""Small, uneven sets from many fields, and rare classes beside very large ones."""

import random
import re
from itertools import cycle, islice
from pathlib import Path
from statistics import mean

from benchmarks import inputs
from benchmarks.bench import Bench, Trained
from benchmarks.datasets import rows
from benchmarks.processes import TEXTNN, apart, run
from benchmarks.report import Report

_RARE_SIZES = (5, 10, 30, 100)  # rows of a class
_RARE_CLASSES = 12
_GOALS = {10: 60, 30: 85}


def measure(bench: Bench, report: Report) -> None:
    if names := bench.data.under("varied")[: 2 if bench.quick else None]:
        _varied(bench, names, report)
    if len(bench.data.among("imdb", "clinc150")) == 2:
        _rare(bench, report)


def _varied(bench: Bench, names: list[str], report: Report) -> None:
    def scores(name: str, runs: list[Trained]) -> list[float]:
        truth = [label for label, _ in rows(bench.data.file(name, "test"))]
        macro_f1 = apart(_macro_f1, truth, [one.predicted for one in runs])
        return [mean(one.accuracy for one in runs), macro_f1]

    found = {
        name.removeprefix("varied/"): [
            *scores(name, [bench.textnn(name, seed) for seed in bench.seeds]),
            *scores(name, [bench.svm(name)]),
        ]
        for name in names
    }
    means = list(map(mean, zip(*found.values(), strict=True)))
    titles = "textnn's accuracy", "textnn's macro F1", "SVM's accuracy", "SVM's macro F1"
    report.table(
        "Varied sets",
        "Small, uneven sets from many fields, like users' files. Per cent, for textnn as the mean "
        f"of {len(bench.seeds)} seed(s). novel_authors is tested on other books than it is trained "
        "on. textnn gives most weight to the words that best separate the training rows, which "
        "there are the characters' names, so it loses to the SVM.",
        [
            {"Set": name} | {title: f"{x:.1f}" for title, x in zip(titles, own, strict=True)}
            for name, own in [*found.items(), ("**mean**", means)]
        ],
    )
    what = f"Mean lead in macro F1 over the SVM, {len(names)} varied sets"
    report.target(what, means[1] - means[3], "at least", 0)
    if "satd_comments" in found:
        report.target("Macro F1 on satd_comments", found["satd_comments"][1], "at least", 44)


def _macro_f1(truth: list[str], runs: list[list[str]]) -> float:
    from sklearn.metrics import f1_score

    return 100 * mean(float(f1_score(truth, predicted, average="macro")) for predicted in runs)


def _rare(bench: Bench, report: Report) -> None:
    table, model = bench.scratch / "rare.tsv", bench.scratch / "rare.textnn"
    sources = [bench.data.file("imdb", split) for split in ("train", "test")]
    intents, test = (bench.data.file("clinc150", split) for split in ("train", "test"))
    names = random.Random(0).sample(sorted({label for label, _ in rows(test)}), _RARE_CLASSES)
    shown: list[dict[str, object]] = []
    for count in bench.scaled(100_000), bench.scaled(500_000):
        recalls: dict[int, list[float]] = {size: [] for size in _RARE_SIZES}
        # Some intents are far harder than others, so each takes a turn at every size.
        for turn in range(1 if bench.quick else len(_RARE_SIZES)):
            sizes = dict(zip(names, islice(cycle(_RARE_SIZES), turn, None), strict=False))
            apart(_write_rare, table, sources, intents, sizes, count)
            run([TEXTNN, "train", table, "-o", model, "--no-vectors", "--seed", turn])
            found = bench.json([TEXTNN, "evaluate", test, "-m", model, "--json"])["per_label"]
            for name, size in sizes.items():
                recalls[size].append(100 * found[name]["recall"])
        shown.append({"Rows": f"{count:,}"})
        shown[-1] |= {f"From {size} rows": f"{mean(own):.0f}" for size, own in recalls.items()}
        for size, goal in _GOALS.items():
            what = f"Recall of {size}-row classes among {count:,} rows"
            report.target(what, mean(recalls[size]), "at least", goal)
    report.table(
        "Rare classes in a large file",
        f"The sentences of imdb make two large classes, and {_RARE_CLASSES} random intents of "
        "clinc150 the rare ones. The file is sorted by label. Per cent recall on those intents' "
        "test rows, over runs in which each intent has each size in turn.",
        shown,
    )


def _write_rare(
    table: Path, reviews: list[Path], intents: Path, sizes: dict[str, int], count: int
) -> None:
    draw, queries = random.Random(0), list(rows(intents))
    sentences = [
        (label, sentence)
        for source in reviews
        for label, text in rows(source)
        for sentence in re.findall(r"\w[^.!?<>\"]{15,}", text)
    ]
    chosen = draw.sample(sentences, count)
    for name, size in sizes.items():
        chosen += draw.sample([row for row in queries if row[0] == name], size)
    inputs.write_lines(table, map("\t".join, [("label", "text"), *sorted(chosen)]))
