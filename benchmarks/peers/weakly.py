"""Ways to learn from weak labels and some trusted ones, on one random draw. Nothing is timed.

ways|promises TRAIN TEST TRUSTED SEED    tables of label, weak and text; prints a JSON object
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.model_selection import KFold

import textnn
from benchmarks.datasets import rows
from benchmarks.peers.promised import delivered


def columns(path: str) -> list[np.ndarray]:
    """Return the true labels, the weak ones and the texts."""
    table = [(label, *rest.split("\t", 1)) for label, rest in rows(Path(path))]
    return list(np.array(table, object).T)


def cleaned(texts: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Mark the rows that cleanlab keeps, given textnn's out-of-fold probabilities."""
    classes, codes = np.unique(labels, return_inverse=True)
    probabilities = np.zeros((len(texts), len(classes)))
    for trained, held in KFold(5, shuffle=True, random_state=seed).split(texts):
        model = textnn.train(texts[trained], labels[trained], seed=seed)
        own = classes.searchsorted(model.labels)
        probabilities[np.ix_(held, own)] = model.predict_proba(texts[held])
    return ~find_label_issues(codes, probabilities, n_jobs=1)


def ways(train: str, test: str, count: int, seed: int) -> dict[str, Any]:
    (truth, weak, texts), (answers, _, tested) = columns(train), columns(test)
    random = np.random.default_rng(seed)
    is_trusted = random.permutation(len(texts)) < count
    pooled, classes = np.where(is_trusted, truth, weak), np.unique(truth)
    (usable,) = (pooled != "").nonzero()
    kept = usable[cleaned(texts[usable], pooled[usable], seed) | is_trusted[usable]]

    def trained(labels: np.ndarray, some: np.ndarray, **more: Any) -> Any:
        return textnn.train(texts[some], labels[some], seed=seed, **more)

    shifted = dict(zip(classes, np.roll(classes, 1), strict=True))
    models = {
        "weak": trained(truth, is_trusted, weak=(texts, weak)),
        "pooled": trained(pooled, usable),
        "cleanlab": trained(pooled, kept),
        "trusted": trained(truth, is_trusted),
        "corpus": trained(truth, is_trusted, corpus=texts),
        "random": trained(truth, is_trusted, weak=(texts, random.choice(classes, len(texts)))),
        "reversed": trained(truth, is_trusted, weak=(texts, list(map(shifted.get, weak)))),
    }
    return {name: 100 * np.mean(model.predict(tested) == answers) for name, model in models.items()}


def promises(train: str, test: str, count: int, seed: int) -> dict[str, Any]:
    (truth, weak, texts), (answers, _, tested) = columns(train), columns(test)
    is_trusted = np.random.default_rng(seed).permutation(len(texts)) < count
    model = textnn.train(texts[is_trusted], truth[is_trusted], weak=(texts, weak), seed=seed)
    kinds = {"new": (answers, tested), "learned": (truth[~is_trusted], texts[~is_trusted])}
    return {kind: delivered(model, list(zip(*own, strict=True))) for kind, own in kinds.items()}


if __name__ == "__main__":
    job = {"ways": ways, "promises": promises}[sys.argv[1]]
    print(json.dumps(job(sys.argv[2], sys.argv[3], *map(int, sys.argv[4:]))))
