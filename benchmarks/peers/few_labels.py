"""What textnn scores with a few labels. Nothing here is timed.

ENCODER FOLDER JOBS    JOBS is a JSON list; prints a JSON list

A job names the files `labels` and `test`, perhaps `corpus` and `off_topic`, and train's `options`.
"""

import json
import sys
from pathlib import Path
from typing import Any

from sklearn.metrics import roc_auc_score

import textnn
from benchmarks.datasets import rows
from benchmarks.peers.encoded import remembering
from textnn.encoder.sources import fetch
from textnn.support.progress import SILENT


def scores(job: dict[str, Any]) -> dict[str, float]:
    corpus = Path(job["corpus"]) if job.get("corpus") else None
    model = textnn.train(Path(job["labels"]), corpus=corpus, **job["options"])
    found, about = textnn.evaluate(model, Path(job["test"])), model.about
    result = {
        "accuracy": 100 * found.accuracy,
        "calibration": found.calibration_error,
        "printed": 100 * about.validation.scores["accuracy"] if about.validation else 0,
        "used": about.corpus.used if about.corpus else 0,
    }
    if job.get("off_topic"):
        on, off = (
            model.predict_proba([text for _, text in rows(Path(job[name]))]).max(1).tolist()
            for name in ("test", "off_topic")
        )
        result["auroc"] = roc_auc_score([1] * len(on) + [0] * len(off), on + off)
    return result


if __name__ == "__main__":
    jobs = json.loads(sys.argv[3])
    with remembering(fetch(sys.argv[1], SILENT), Path(jobs[0]["test"]), Path(sys.argv[2])):
        print(json.dumps(list(map(scores, jobs))))
