"""What `--precision` delivers, for models trained on random draws. Nothing here is timed.

JOBS    a JSON list; prints a JSON list

A job names a `file`, and how many of its rows are `labelled`, `valid` and `corpus`. The rest of
the file is scored.
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import textnn
from benchmarks.datasets import rows
from textnn.model.model import Model, dumps

PRECISIONS = (0.6, 0.7, 0.8, 0.9, 0.95)
MOST_SCORED, LEAST_ANSWERS = 15_000, 100
SHRINK_ROWS = 1000

Row = tuple[Any, str]


def read(job: dict[str, Any]) -> list[Row]:
    if job["file"].endswith(".csv"):
        with Path(job["file"]).open(encoding="utf-8", newline="") as table:
            return [(row[0], row[1]) for row in csv.reader(table)][1:]
    return [(x.split("|") if job["several"] else x, text) for x, text in rows(Path(job["file"]))]


def pair(some: list[Row]) -> tuple[list[str], list[Any]]:
    return [text for _, text in some], [label for label, _ in some]


def delivered(model: Model, some: list[Row]) -> dict[float, tuple[float, float]]:
    """For each promise that answers enough texts to be judged: its precision and its coverage."""
    texts, labels = pair(some)
    found = {}
    for precision in PRECISIONS:
        if some and model.promises and precision <= model.promises.highest:
            answers = model.top(texts, precision=precision)
            right = [
                label in (truth if model.task.is_multilabel else [truth])
                for pairs, truth in zip(answers, labels, strict=True)
                for label, _ in pairs
            ]
            if len(right) >= LEAST_ANSWERS:
                found[precision] = float(np.mean(right)), float(np.mean(list(map(bool, answers))))
    return found


def draw(job: dict[str, Any]) -> dict[str, Any]:
    every = read(job)
    order = np.random.default_rng(job["seed"]).permutation(len(every))
    ends = np.cumsum([job["labelled"], job["valid"], job["corpus"], SHRINK_ROWS, MOST_SCORED])
    labelled, valid, corpus, for_shrink, rest, _ = (
        [every[at] for at in part] for part in np.split(order, ends)
    )
    given: dict[str, Any] = {"valid": pair(valid), "refit": True} if valid else {}
    given |= {"corpus": pair(corpus)[0]} if corpus else {}
    model = textnn.train(*pair(labelled), **given, seed=job["seed"], labels_as_written=True)
    known = {text for _, text in labelled + valid}
    unlabelled = {text for _, text in corpus} - known
    kinds = {
        "new": [row for row in rest if row[1] not in known and row[1] not in unlabelled],
        "repeated": [row for row in rest if row[1] in known],
        "corpus": corpus if model.about.corpus and model.about.corpus.used else [],
    }
    found: dict[str, Any] = {kind: delivered(model, some) for kind, some in kinds.items()}
    small = textnn.shrink(model, len(dumps(model)) // 2 + 100_000, valid=pair(for_shrink))
    found |= {f"shrunk {kind}": delivered(small, some) for kind, some in kinds.items()}
    if (validation := model.about.validation) and validation.interval and not valid:
        score = textnn.evaluate(model, *pair(kinds["new"]))[model.task.headline]
        found["interval"] = [*validation.interval, score]
    return found


if __name__ == "__main__":
    print(json.dumps(list(map(draw, json.loads(sys.argv[1])))))
