"""What `textnn.survey` makes of random mixes. Nothing here is timed.

shares FILE SEED MIXES    prints a JSON object
unseen FILE SEED MIXES    prints a JSON list of unfamiliar shares, each with its interval
"""

import json
import sys
from dataclasses import replace

import numpy as np

import textnn
from benchmarks.peers.mixes import SIZE, error, mixes, split
from textnn.model.model import dumps

_UNSEEN = 0.2  # of the classes, and of each mix


def shares(file: str, seed: int, count: int) -> dict[str, float]:
    data, found = split(file, seed), []
    model = textnn.train(data.texts, data.labels, seed=seed, labels_as_written=True)
    for rows, actual in mixes(data, count):
        survey = textnn.survey(model, data.held_texts[rows])
        table = [(x["share"], x["predicted"], *x["interval"]) for x in survey.shares.values()]
        share, predicted, low, high = np.transpose(table)
        held = np.mean((low <= actual) & (actual <= high))
        found.append([error(predicted, actual), error(share, actual), held, bool(survey.warning)])
    means = dict(zip(("counting", "survey", "held", "alarms"), np.mean(found, 0), strict=True))
    return means | {"added": len(dumps(model)) / len(dumps(replace(model, reference=None))) - 1}


def unseen(file: str, seed: int, count: int) -> list[list[float]]:
    data, random, found = split(file, seed, _UNSEEN), np.random.default_rng(seed), []
    model = textnn.train(data.texts, data.labels, seed=seed, labels_as_written=True)
    others, added = data.held_texts[~np.isin(data.held_labels, model.labels)], int(_UNSEEN * SIZE)
    for rows, _ in mixes(data, count, SIZE - added):
        texts = np.append(data.held_texts[rows], random.choice(others, added))
        unfamiliar = textnn.survey(model, texts).unfamiliar
        found.append([unfamiliar["share"], *unfamiliar["interval"]])
    return found


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:]))))
