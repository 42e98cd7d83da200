"""How often `predict --precision` keeps its promise."""

import json
from functools import partial
from itertools import product
from statistics import mean
from typing import Any

from benchmarks.bench import Bench
from benchmarks.datasets import MULTI
from benchmarks.processes import peer, side_by_side
from benchmarks.report import Report

SIZES = (150, 400, 1000, 2000)
SETS = ("banking77", "clinc150", "trec50", "sst2", "ag_news_small", "zh_waimai", "swda", "cooking")
WITH_CORPUS = ("banking77", "clinc150", "ag_news_small", "zh_waimai")
KINDS = {
    "new": "new texts",
    "repeated": "copies of training texts",
    "corpus": "the texts of the corpus",
    "shrunk new": "new texts, after `shrink --valid`",
    "shrunk repeated": "copies, after `shrink --valid`",
    "shrunk corpus": "the corpus, after `shrink --valid`",
}
_JOBS_A_PROCESS = 10  # TensorFlow keeps some memory for every model


def jobs(bench: Bench) -> list[dict[str, Any]]:
    files = {name: bench.data.file(name, "train") for name in bench.data.among(*SETS)}
    if cards := bench.data.table("cards", "train"):
        files["cards"] = cards
    sizes, seeds = SIZES[1:2] if bench.quick else SIZES, bench.seeds
    draws = [(name, size, 0, 0, seed) for name, size, seed in product(files, sizes, seeds)]
    for name, seed in product(bench.data.among(*WITH_CORPUS), [] if bench.quick else seeds):
        draws += [(name, 200, 600, 3000, seed), (name, 500, 0, 3000, seed)]
    several = bench.data.of_kind(MULTI)
    return [
        {"file": str(files[name]), "several": name in several, "seed": 10_000 * seed + size}
        | {"labelled": size, "valid": valid, "corpus": corpus}
        for name, size, valid, corpus, seed in draws
    ]


def measure(bench: Bench, report: Report) -> None:
    every = jobs(bench)
    parts = [every[at : at + _JOBS_A_PROCESS] for at in range(0, len(every), _JOBS_A_PROCESS)]
    runs = side_by_side([partial(bench.json, peer("promised", json.dumps(p))) for p in parts])
    summarise([draw for run in runs for draw in run], report)


def summarise(draws: list[dict[str, Any]], report: Report) -> None:
    table: list[dict[str, object]] = []
    for kind, title in KINDS.items():
        # A promise that turns no text away was never at risk.
        made = [(float(p), *got) for one in draws for p, got in one[kind].items() if got[1] < 0.99]
        if made:
            held = 100 * mean(precision >= promised for promised, precision, _ in made)
            answered = mean(coverage for *_, coverage in made)
            table.append({"Texts": title, "Promises": len(made), "Kept": f"{held:.0f}%"})
            table[-1]["Answered"] = f"{answered:.0%}"
            report.target(f"Promises kept on {title}", held, "at least", 90, "%")
    note = (
        f"{len(draws)} models, each trained on {SIZES[0]} to {SIZES[-1]:,} random rows of a "
        "training file and scored on the rest of it, at precisions from 0.6 to 0.95. A promise "
        "counts if it answers at least 100 texts and turns some away."
    )
    pairs = [
        (one["corpus"][p][1], one["new"][p][1])
        for one in draws
        for p in one["corpus"].keys() & one["new"].keys()
    ]
    if pairs:
        corpus, new = (mean(side) for side in zip(*pairs, strict=True))
        note += f" The same promises answer {corpus:.0%} of a corpus and {new:.0%} of new texts."
    if intervals := [one["interval"] for one in draws if "interval" in one]:
        above = mean(score >= low for low, _, score in intervals)
        inside = mean(low <= score <= high for low, high, score in intervals)
        note += (
            f" The score on new texts lay within `train`'s interval for {inside:.0%} of the "
            f"models, and below it for {1 - above:.0%}."
        )
    report.table("Promised precision", note, table)
