"""MODEL: the SVM pipeline behind textnn's own server, in its quickest way: with no thread."""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textnn.serving.messages import Query
from textnn.serving.server import serve
from textnn.support.progress import Progress


class SvmAnswers:
    def __init__(self, path: str) -> None:
        self.pipeline = pickle.loads(Path(path).read_bytes())
        self.info = {"task": "multiclass", "server": {"model": "svm"}}
        # In column order, a product with sparse rows does not first copy all the weights.
        svm = self.pipeline[-1]
        svm.coef_ = svm.coef_.copy(order="F")

    def promises(self, query: Query) -> dict[str, Any]:
        return {}

    def is_instant(self, query: Query) -> bool:
        return True

    def predictions(self, query: Query) -> Iterator[list[Any]]:
        yield [[{"label": label}] for label in self.pipeline.predict(query.texts).tolist()]


if __name__ == "__main__":
    answers = SvmAnswers(sys.argv[1])
    serve(lambda: answers, "127.0.0.1", 0, 10_000_000, Progress())
