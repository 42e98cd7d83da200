"""A frozen sentence-transformers encoder under logistic regression. It runs in .venv-peers.

download ENCODER                fills the hub's cache, which the others read
train ENCODER TABLE MODEL       TABLE is a set's train.tsv
predict MODEL TEXTS [ROUNDS]    a text a line; prints JSON: the best round's seconds, and the labels

A last argument of `cuda` runs the encoder on the GPU, in float16.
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

BATCH_SIZES = {"cpu": 32, "cuda": 256}  # on a CPU, larger batches are slower
# Rows of unit length need far less regularisation than scikit-learn's default.
INVERSE_PENALTY = 100


def _loaded(name: str, device: str) -> SentenceTransformer:
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    # From the cache alone, so that no timing waits for the network.
    encoder = SentenceTransformer(name, device=device, local_files_only=True)
    return encoder.half() if device == "cuda" else encoder


def _encoded(encoder: SentenceTransformer, name: str, texts: list[str]) -> Any:
    prefix = "query: " if "e5-" in name else None
    size = BATCH_SIZES[encoder.device.type]
    return encoder.encode(texts, prompt=prefix, batch_size=size, normalize_embeddings=True)


def download(name: str) -> None:
    SentenceTransformer(name, device="cpu")


def train(name: str, table: str, model: str, device: str = "cpu") -> None:
    labels, texts = zip(*rows(Path(table)), strict=True)
    vectors = _encoded(_loaded(name, device), name, list(texts))
    classifier = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
    classifier.fit(vectors, labels)
    Path(model).write_bytes(pickle.dumps((name, classifier)))


def predict(model: str, path: str, rounds: str = "1", device: str = "cpu") -> None:
    name, classifier = pickle.loads(Path(model).read_bytes())
    encoder, texts = _loaded(name, device), Path(path).read_bytes().decode().split("\n")[:-1]
    _encoded(encoder, name, texts[: BATCH_SIZES[device]])  # the first call is slower
    seconds = []
    for _ in range(int(rounds)):
        began = time.perf_counter()
        labels = classifier.predict(_encoded(encoder, name, texts))
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"seconds": min(seconds), "labels": labels.tolist()}))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
