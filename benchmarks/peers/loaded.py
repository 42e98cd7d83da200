"""TEXTS MODEL MODE [DEVICE]: print the seconds that a loaded model takes, and its labels."""

import json
import sys
from pathlib import Path
from timeit import Timer

import textnn

if __name__ == "__main__":
    texts = Path(sys.argv[1]).read_bytes().decode().split("\n")[:-1]
    model = textnn.load(*sys.argv[2:])
    labels = model.predict(texts).tolist()
    # A quick model is called many times over, since one call would take only milliseconds.
    timer = Timer(lambda: model.predict(texts))
    seconds = min(total / calls for calls, total in (timer.autorange() for _ in range(3)))
    print(json.dumps({"seconds": seconds, "labels": labels}))
