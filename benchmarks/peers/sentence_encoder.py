"""A frozen sentence-transformers encoder under logistic regression. It runs in .venv-peers.

download ENCODER                fills the hub's cache, which the others read
train ENCODER TABLE MODEL       TABLE is a set's train.tsv
predict MODEL TEXTS [ROUNDS]    a text a line; prints JSON: the best round's seconds, and the labels
"""

import json
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets import rows

BATCH_SIZE = 32  # on a CPU, larger batches are slower
# Rows of unit length need far less regularisation than scikit-learn's default.
INVERSE_PENALTY = 100


def _loaded(name: str) -> SentenceTransformer:
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    # From the cache alone, so that no timing waits for the network.
    return SentenceTransformer(name, device="cpu", local_files_only=True)


def _encoded(encoder: SentenceTransformer, name: str, texts: list[str]) -> Any:
    prefix = "query: " if "e5-" in name else None
    return encoder.encode(texts, prompt=prefix, batch_size=BATCH_SIZE, normalize_embeddings=True)


def download(name: str) -> None:
    SentenceTransformer(name, device="cpu")


def train(name: str, table: str, model: str) -> None:
    labels, texts = zip(*rows(Path(table)), strict=True)
    vectors = _encoded(_loaded(name), name, list(texts))
    classifier = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
    classifier.fit(vectors, labels)
    Path(model).write_bytes(pickle.dumps((name, classifier)))


def predict(model: str, path: str, rounds: str = "1") -> None:
    name, classifier = pickle.loads(Path(model).read_bytes())
    encoder, texts = _loaded(name), Path(path).read_bytes().decode().split("\n")[:-1]
    _encoded(encoder, name, texts[:BATCH_SIZE])  # the first call is slower
    seconds = []
    for _ in range(int(rounds)):
        began = time.perf_counter()
        labels = classifier.predict(_encoded(encoder, name, texts))
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"seconds": min(seconds), "labels": labels.tolist()}))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
