"""What one label's promises and `--fail-if-worse` deliver on random draws. Nothing here is timed.

JOBS    a JSON list; prints a JSON list

A job names a `file` and its `labelled` rows. With `seeds`, it compares so many models with each
other. Otherwise it tries one model's promises. The rest of the file is scored.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

import textnn
from benchmarks.peers.promised import MOST_SCORED, SHRINK_ROWS, Row, pair, read
from textnn.evaluation.gates import refuse_worse
from textnn.evaluation.record import per_label
from textnn.model.model import Model, dumps

SHARES = (0.5, 0.8, 0.9, 0.95)
LEAST_ROWS, MOST_LABELS = 100, 6  # of a label, to judge a promise by; labels tried in a model
TEST_ROWS = (500, 4000)


def delivered(model: Model, some: list[Row], seed: int) -> Iterator[dict[str, Any]]:
    """Yield what each promise gave, for some labels. One that is refused has no `precision`."""
    texts, labels = pair(some)
    outputs = model.outputs(model.encoded(texts))
    truths = [set(own) if model.task.is_multilabel else {own} for own in labels]
    held = {name: own["support"] for name, own in per_label(model).items()}
    marks = {name: np.array([name in own for own in truths]) for name in held}
    common = [name for name in held if marks[name].sum() >= LEAST_ROWS]
    for name in np.random.default_rng(seed).permutation(common)[:MOST_LABELS].tolist():
        values = np.where(outputs.known, outputs.values[:, model.column(name)], -1)
        for measure in "precision", "recall":
            for share in SHARES:
                found = {"measure": measure, "share": share, "held_out": held[name]}
                with suppress(textnn.TextnnError):
                    kept = values >= model.threshold(name, **{measure: share})
                    right = int((kept & marks[name]).sum())
                    found["precision"] = right / kept.sum() if kept.any() else 1
                    found["recall"] = right / marks[name].sum()
                yield found


def alarms(models: list[Model], rest: list[Row]) -> Iterator[dict[str, Any]]:
    for rows in TEST_ROWS:
        for new, old in permutations(models, 2):
            against = textnn.evaluate(new, *pair(rest[:rows]), against=old)["against"]
            found = {"rows": rows, "by_label": bool(against["worse_labels"]), "failed": True}
            with suppress(textnn.TextnnError):
                refuse_worse(against)
                found["failed"] = False
            yield found


def draw(job: dict[str, Any]) -> dict[str, Any]:
    every, seed = read(job), job["seed"]
    order = np.random.default_rng(seed).permutation(len(every))
    ends = np.cumsum([job["labelled"], SHRINK_ROWS, MOST_SCORED])
    labelled, for_shrink, rest, _ = ([every[at] for at in part] for part in np.split(order, ends))
    models = [
        textnn.train(*pair(labelled), seed=seed + turn, labels_as_written=True)
        for turn in range(job.get("seeds", 1))
    ]
    model, size = models[0], len(dumps(models[0]))
    assert model.promises
    without = replace(model, promises=replace(model.promises, by_label=None))
    found: dict[str, Any] = {"added": size / len(dumps(without)) - 1}
    if models[1:]:
        return found | {"alarms": list(alarms(models, for_shrink + rest))}
    small = textnn.shrink(model, size // 2 + 100_000, valid=pair(for_shrink))
    return found | {
        "trained": list(delivered(model, rest, seed)),
        "shrunk": list(delivered(small, rest, seed)),
    }


if __name__ == "__main__":
    print(json.dumps(list(map(draw, json.loads(sys.argv[1])))))
