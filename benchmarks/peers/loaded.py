"""TEXTS MODEL MODE [DEVICE]: print the seconds that a loaded model takes, and its labels."""

import json
import sys
from pathlib import Path
from timeit import repeat

import textnn

if __name__ == "__main__":
    texts = Path(sys.argv[1]).read_bytes().decode().split("\n")[:-1]
    model = textnn.load(*sys.argv[2:])
    labels = model.predict(texts).tolist()
    seconds = min(repeat(lambda: model.predict(texts), number=1, repeat=2))
    print(json.dumps({"seconds": seconds, "labels": labels}))
