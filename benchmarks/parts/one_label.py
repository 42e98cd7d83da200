"""How often one label's promises hold, and how often `--fail-if-worse` fails for no cause."""

import json
from functools import partial
from itertools import chain, product
from statistics import mean, median
from typing import Any

from benchmarks.bench import Bench
from benchmarks.datasets import MULTI
from benchmarks.processes import peer, side_by_side
from benchmarks.report import Report

# Each set's sizes give some label about 200 held-out rows. Over 3,000 rows, one share is held out.
EVEN = {"sst2": (400, 2000), "ag_news_small": (800, 3500), "mr": (400, 1200)}
UNEVEN = {
    "zh_waimai": (600, 4000),
    "sst5": (750, 1500),
    "r8": (400, 700),
    "swda": (1000, 3500),
    "trec50": (1100,),
    "th_wisesight": (800,),
    "goemotions": (2000,),
}
GATED = ("sst2", "ag_news_small", "banking77", "trec50", "swda", "zh_waimai", "goemotions")
_DRAWS, _GATED_ROWS, _GATED_SEEDS = 6, 2000, 5
_ABOUT_200, _PLENTY = range(180, 221), 100
_JOBS_A_PROCESS = 30  # TensorFlow keeps some memory for every model


def jobs(bench: Bench) -> list[dict[str, Any]]:
    def job(name: str, rows: int, turn: int = 0) -> dict[str, Any]:
        several, file = name in bench.data.of_kind(MULTI), str(bench.data.file(name, "train"))
        return {"file": file, "several": several, "labelled": rows, "seed": 10_000 * turn + rows}

    sizes, turns = EVEN | UNEVEN, range(1 if bench.quick else _DRAWS)
    return [
        job(name, rows, turn) | {"even": name in EVEN}
        for turn, name in product(turns, bench.data.among(*sizes))
        for rows in sizes[name]
    ] + [
        job(name, _GATED_ROWS) | {"seeds": 2 if bench.quick else _GATED_SEEDS}
        for name in bench.data.among(*GATED)
    ]


def measure(bench: Bench, report: Report) -> None:
    every = jobs(bench)
    parts = [every[at : at + _JOBS_A_PROCESS] for at in range(0, len(every), _JOBS_A_PROCESS)]
    runs = side_by_side([partial(bench.json, peer("one_label", json.dumps(p))) for p in parts])
    draws = [job | draw for job, draw in zip(every, chain(*runs), strict=True)]
    if promises := [draw for draw in draws if "trained" in draw]:
        _promises(promises, 100 * max(draw["added"] for draw in draws), report)
    if alarms := [alarm for draw in draws for alarm in draw.get("alarms", [])]:
        _alarms(alarms, report)


def _promises(draws: list[dict[str, Any]], added: float, report: Report) -> None:
    table: list[dict[str, object]] = []
    models = {
        "even sets": [one for draw in draws if draw["even"] for one in draw["trained"]],
        "uneven sets": [one for draw in draws if not draw["even"] for one in draw["trained"]],
        "after `shrink --valid`": [one for draw in draws for one in draw["shrunk"]],
    }
    for measure, (title, tried) in product(("recall", "precision"), models.items()):
        asked = [one for one in tried if one["measure"] == measure]
        if made := [one for one in asked if measure in one]:
            held = 100 * mean(one[measure] >= one["share"] for one in made)
            row = {"Promise": f"`--{measure}`", "Models": title, "Asked": len(asked)}
            plenty = mean(measure in one for one in asked if one["held_out"] >= _PLENTY)
            row |= {"Made": len(made), f"Made, with {_PLENTY} held-out rows": f"{plenty:.0%}"}
            table.append(row | {"Kept": f"{held:.0f}%"})
            report.target(f"One label's {measure} kept, {title}", held, "at least", 90, "%")
    note = (
        f"{len(draws)} models, each trained on 400 to 4,000 random rows of a training file and "
        "scored on the rest of it. Up to six labels of each were asked for shares from 0.5 to "
        "0.95. A precision is also refused where the model is too weak for it."
    )
    recalls = [
        one.get("recall", 1)
        for draw in draws
        for one in draw["trained"]
        if (one["measure"], one["share"]) == ("recall", 0.9) and one["held_out"] in _ABOUT_200
    ]
    if recalls:
        title = "Median recall under `--recall 0.9`, with about 200 held-out rows"
        report.target(title, 100 * median(recalls), "at most", 95, "%")
        note += (
            f" For the {len(recalls)} labels with 180 to 220 held-out rows, the median recall "
            f"under `--recall 0.9` was {median(recalls):.1%}."
        )
    note += f" The labels' thresholds added at most {added:.1f}% to a model's size."
    report.target("The most that labels' thresholds add to a model", added, "at most", 5, "%")
    report.table("Promises for one label", note, table)


def _alarms(alarms: list[dict[str, Any]], report: Report) -> None:
    table: list[dict[str, object]] = []
    for rows in sorted({one["rows"] for one in alarms}):
        own = [one for one in alarms if one["rows"] == rows]
        failed, by_label = (mean(one[key] for one in own) for key in ("failed", "by_label"))
        row = {"Test rows, at most": f"{rows:,}", "Pairs": len(own), "Failed": f"{failed:.1%}"}
        table.append(row | {"For a label": f"{by_label:.1%}"})
    failed = 100 * mean(one["failed"] for one in alarms)
    report.target("`--fail-if-worse` fails between two seeds", failed, "at most", 5, "%")
    note = f"Pairs of models that were trained on the same {_GATED_ROWS:,} rows, with other seeds."
    report.table("False alarms of the gate", note, table)
