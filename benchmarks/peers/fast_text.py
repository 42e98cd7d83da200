"""fastText through its Python package, which is compiled for this machine."""

import json
import sys
from pathlib import Path

import fasttext


def train(labelled: str, model: str, settings: str) -> None:
    fasttext.train_supervised(labelled, verbose=0, **json.loads(settings)).save_model(model)


def autotune(labelled: str, model: str, seconds: str, threads: str) -> None:
    rows = Path(labelled).read_bytes().splitlines(keepends=True)
    valid, rest = Path(f"{model}.valid"), Path(f"{model}.rest")
    valid.write_bytes(b"".join(rows[: len(rows) // 10]))
    rest.write_bytes(b"".join(rows[len(rows) // 10 :]))
    shared = {"thread": int(threads), "verbose": 0}
    found = fasttext.train_supervised(
        str(rest), autotuneValidationFile=str(valid), autotuneDuration=int(seconds), **shared
    ).f.getArgs()
    searched = ("epoch", "lr", "dim", "wordNgrams", "minn", "maxn", "bucket")
    settings = {name: getattr(found, name) for name in searched}
    fasttext.train_supervised(labelled, **settings, **shared).save_model(model)


def predict(model: str, texts: str) -> None:
    # The binding itself: the public `predict` adds work per text, and fails on one under NumPy 2.
    top = fasttext.load_model(model).f.predict
    with Path(texts).open("rb") as lines:
        while block := lines.readlines(1 << 20):
            answers = [top(line, 1, 0.0, "strict") or [(0.0, "")] for line in block]
            sys.stdout.write("".join([f"{label}\t{p:.6g}\n" for ((p, label),) in answers]))


def cbow(corpus: str, vectors: str, threads: str) -> None:
    model = fasttext.train_unsupervised(
        corpus, model="cbow", maxn=0, thread=int(threads), verbose=0
    )
    with Path(vectors).open("wb") as file:
        file.write(f"{len(model.words)} {model.get_dimension()}\n".encode())
        for word, vector in zip(model.words, model.get_input_matrix(), strict=True):
            file.write(word.encode() + b" " + vector.tobytes())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
