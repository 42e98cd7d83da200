"""ENCODER CORPUS COUNT TEXTS: fit BERTopic. It runs in .venv-peers.

Prints JSON: the texts' topics, and the seconds that those took, which are no part of the fit.
"""

import json
import sys
import time
from pathlib import Path

from bertopic import BERTopic
from sentence_transformers import SentenceTransformer
from sklearn.cluster import KMeans


def _lines(path: str) -> list[str]:
    return Path(path).read_bytes().decode().split("\n")[:-1]


if __name__ == "__main__":
    name, corpus, count, texts = sys.argv[1:]
    # Any clustering may take HDBSCAN's place, which is how BERTopic is given a number.
    model = BERTopic(
        embedding_model=SentenceTransformer(name, device="cpu", local_files_only=True),
        hdbscan_model=KMeans(int(count), n_init=3, random_state=0),
    )
    model.fit(_lines(corpus))
    began = time.perf_counter()
    topics = list(map(int, model.transform(_lines(texts))[0]))
    print(json.dumps({"topics": topics, "seconds": time.perf_counter() - began}))
