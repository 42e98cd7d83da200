"""CORPUS CLASSES TRUTH OUTPUT COUNT ENCODER: answer `textnn label` with a table's true labels.

Each training lasts as long as a fixed number of answers, so the run is repeatable.
"""

import sys
from pathlib import Path

from benchmarks.datasets import rows
from textnn.api.inputs import Files
from textnn.api.label import session
from textnn.support.progress import SILENT

ANSWERS_A_TRAINING = 75

if __name__ == "__main__":
    corpus, classes, table, output, count, encoder = sys.argv[1:]
    truth = {text: label for label, text in rows(Path(table))}
    labelling = session(Files([corpus]), [classes], output, SILENT, encoder=encoder, seed=1)
    for done in range(int(count)):
        if done % ANSWERS_A_TRAINING == 0:
            labelling.wait()
            print(done, labelling.status(), file=sys.stderr)
        assert labelling.question
        labelling.answer([truth[labelling.corpus.cells[labelling.question.row]["text"]]])
