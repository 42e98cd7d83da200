"""Accuracy with an encoder, of textnn and of logistic regression. Nothing here is timed.

ENCODER TRAIN TEST FOLDER JOB...    a job is MODE:SEED or `logistic`; prints JSON

The jobs share each text's encoding, and FOLDER keeps the encodings for later runs.
"""

import json
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

import textnn
from benchmarks.datasets import rows
from textnn.encoder.encoder import Encoder
from textnn.encoder.sources import fetch
from textnn.files.outputs import atomic
from textnn.model.model import Model
from textnn.support.progress import SILENT

INVERSE_PENALTIES = (1, 10, 100, 1000)
PRECISIONS = (0.9, 0.95)


@contextmanager
def remembering(encoder: Encoder, train: Path, folder: Path) -> Iterator[None]:
    # Any change to the encoder or to its runtime changes this sentence's row, and so the file.
    key = sha256(encoder.encode(["A sentence to tell encoders apart."]).tobytes()).hexdigest()
    file, encode = folder / f"{train.parent.name}-{key[:16]}", Encoder.encode
    known = pickle.loads(file.read_bytes()) if file.exists() else {}

    def remembered(self: Encoder, strings: Sequence[str], *rest: Any) -> np.ndarray:
        new = [text for text in dict.fromkeys(strings) if text not in known]
        known.update(zip(new, encode(self, new, *rest), strict=True))
        return np.array([known[text] for text in strings], np.float32).reshape(-1, self.width)

    with patch.object(Encoder, "encode", remembered):
        yield
    folder.mkdir(parents=True, exist_ok=True)
    with atomic(str(file)) as stream:  # another process may be reading it
        stream.write(pickle.dumps(known))


def logistic(encoder: Encoder, train: Path, test: Path) -> dict[str, float]:
    """The penalty is chosen on a fifth of the training rows."""
    (labels, texts), (truth, new) = (zip(*rows(table), strict=True) for table in (train, test))
    inputs, targets = encoder.encode(texts), np.array(labels)
    held = np.random.default_rng(0).random(len(targets)) < 0.2

    def fitted(penalty: float, chosen: Any) -> LogisticRegression:
        return LogisticRegression(C=penalty, max_iter=1000).fit(inputs[chosen], targets[chosen])

    best = max(INVERSE_PENALTIES, key=lambda c: fitted(c, ~held).score(inputs[held], targets[held]))
    return {"accuracy": fitted(best, slice(None)).score(encoder.encode(new), truth)}


def ours(name: str, train: Path, test: Path, job: str) -> dict[str, float]:
    mode, seed = job.split(":")
    model = textnn.train(train, encoder=name, use_encoder=mode, seed=int(seed))
    found, use = textnn.evaluate(model, test), model.about.encoder
    share = use.share if use else 0
    scores = {"accuracy": found.accuracy, "calibration": found.calibration_error, "share": share}
    texts = [text for _, text in rows(test)]
    return scores | {str(precision): answered(model, texts, precision) for precision in PRECISIONS}


def answered(model: Model, texts: list[str], precision: float) -> float:
    if not model.promises or model.promises.highest < precision:
        return 0.0
    return sum(map(bool, model.top(texts, precision=precision))) / len(texts)


if __name__ == "__main__":
    name, (train, test, folder), jobs = sys.argv[1], map(Path, sys.argv[2:5]), sys.argv[5:]
    encoder = fetch(name, SILENT)
    with remembering(encoder, train, folder):
        found = {
            job: logistic(encoder, train, test)
            if job == "logistic"
            else ours(name, train, test, job)
            for job in jobs
        }
    print(json.dumps(found))
