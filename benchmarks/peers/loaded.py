"""TEXTS MODEL MODE: print the seconds that a loaded model takes for the texts, and its labels."""

import json
import sys
from pathlib import Path
from timeit import repeat

import textnn

if __name__ == "__main__":
    texts = Path(sys.argv[1]).read_bytes().decode().split("\n")[:-1]
    model = textnn.load(sys.argv[2]).using_encoder(sys.argv[3])
    labels = model.predict(texts).tolist()
    seconds = min(repeat(lambda: model.predict(texts), number=1, repeat=2))
    print(json.dumps({"seconds": seconds, "labels": labels}))
