"""TF-IDF of words and characters, under a linear SVM or a ridge."""

import pickle
import sys
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.datasets import rows


def features() -> Any:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+")
    characters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2
    )
    return make_union(words, characters)


def _pipeline(last_step: Any) -> Any:
    return make_pipeline(features(), last_step)


def _lines(path: str) -> list[str]:
    return Path(path).read_text("utf-8").split("\n")[:-1]


def _labelled(path: str) -> tuple[list[str], list[str]]:
    parts = [line.partition(" ") for line in _lines(path)]
    return [part[2] for part in parts], [part[0] for part in parts]


def train(labelled: str, model: str) -> None:
    Path(model).write_bytes(pickle.dumps(_pipeline(LinearSVC()).fit(*_labelled(labelled))))


def predict(model: str, texts: str) -> None:
    print(*pickle.loads(Path(model).read_bytes()).predict(_lines(texts)), sep="\n")


def ridge(labelled: str, texts: str, truth: str) -> None:
    """Print R2 on `texts`, whose scores are in the table `truth`."""
    train_texts, labels = _labelled(labelled)
    scores = [float(label.removeprefix("__label__")) for label in labels]
    model = _pipeline(Ridge()).fit(train_texts, scores)
    print(model.score(_lines(texts), [float(score) for score, _ in rows(Path(truth))]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
