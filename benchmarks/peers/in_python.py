"""Print the seconds per text of `predict` in Python, for textnn and the SVM pipeline in turn."""

import json
import pickle
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from timeit import repeat

import textnn


def _timed(predict: Callable[[list[str]], object], path: str) -> dict[str, float]:
    with Path(path).open(encoding="utf-8", newline="\n") as lines:
        texts = [line[:-1] for line in islice(lines, 10_000)]
    singles = [[text] for text in texts[:200]]
    return {
        "batch": min(repeat(partial(predict, texts), number=1, repeat=3)) / len(texts),
        "one": min(repeat(lambda: list(map(predict, singles)), number=1, repeat=3)) / len(singles),
    }


if __name__ == "__main__":
    model, raw, svm, tokenised = sys.argv[1:]
    ours = _timed(textnn.load(model).predict, raw)
    theirs = _timed(pickle.loads(Path(svm).read_bytes()).predict, tokenised)
    print(json.dumps({"textnn": ours, "svm": theirs}))
