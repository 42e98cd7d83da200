"""QuaPy's EMQ and PACC over the SVM, on the mixes that textnn surveys.

FILE SEED MIXES    prints each one's mean error, as a JSON object
"""

import json
import sys

import numpy as np
from quapy.method.aggregative import EMQ, PACC
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

from benchmarks.peers.mixes import error, mixes, split
from benchmarks.peers.tfidf import features

_FOLDS = 5


def errors(file: str, seed: int, count: int) -> dict[str, float]:
    data, vectorizer = split(file, seed), features()
    inputs, held = vectorizer.fit_transform(data.texts), vectorizer.transform(data.held_texts)
    classes, labels = np.unique(data.labels, return_inverse=True)

    def scores(trained: np.ndarray, scored: np.ndarray) -> np.ndarray:
        svm = LinearSVC(tol=0.01).fit(inputs[trained], labels[trained])
        own, found = svm.decision_function(scored), np.full((scored.shape[0], len(classes)), -1.0)
        found[:, svm.classes_] = own if own.ndim > 1 else np.column_stack([-own, own])
        return found

    rows, folded = np.arange(len(labels)), np.zeros((len(labels), len(classes)))
    for trained, scored in KFold(_FOLDS).split(rows):
        folded[scored] = scores(trained, inputs[scored])
    fit = minimize_scalar(lambda x: -log_softmax(x * folded, 1)[rows, labels].sum(), bounds=(0, 30))
    probabilities, found = softmax(fit.x * scores(rows, held), 1), {}
    # QuaPy gets the probabilities ready-made, and asks its classifier only for the classes.
    named = LogisticRegression()
    named.classes_ = np.arange(len(classes))
    for kind in EMQ, PACC:
        quantifier = kind(named, fit_classifier=False, val_split=None)
        quantifier.train_prevalence = np.bincount(labels) / len(labels)
        quantifier.aggregation_fit(softmax(fit.x * folded, 1), labels)
        drawn = mixes(data, count)
        own = [error(quantifier.aggregate(probabilities[some]), actual) for some, actual in drawn]
        found[kind.__name__] = float(np.mean(own))
    return found


if __name__ == "__main__":
    print(json.dumps(errors(sys.argv[1], *map(int, sys.argv[2:]))))
