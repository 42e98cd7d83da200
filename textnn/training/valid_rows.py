"""Sorts the rows of --valid into new texts and repeats of training texts."""

import numpy as np

from textnn.data.examples import Examples
from textnn.data.groups import near_duplicates
from textnn.files.reading.batch import MARKS
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import Progress, counted
from textnn.text.texts import joined
from textnn.training.folds import Relation, Split, many_repeat


def valid_split(training: Examples, valid: Examples, progress: Progress) -> Split:
    """Choose the rows of --valid to score.

    Near-duplicates of training texts are scored as repeats if texts also repeat within the
    training data. Otherwise they are a leak, and are left out.
    """
    groups = near_duplicates(joined(training.texts, valid.texts))
    known, own = np.split(groups, [len(training)])
    is_trained = np.isin(own, known)
    kept, relations = worth_scoring(valid, is_trained, progress), np.zeros(len(valid), int)
    if is_trained.any() and many_repeat(known):
        is_copy = np.isin(valid.fingerprints, training.fingerprints)
        relations[is_trained] = np.where(is_copy, Relation.COPY, Relation.NEAR_COPY)[is_trained]
        kept |= is_trained & (True if valid.never_scored is None else ~valid.never_scored)
    return Split.given(training, valid[kept], relations[kept])


def worth_scoring(valid: Examples, trained: np.ndarray, progress: Progress) -> np.ndarray:
    """Mark the rows to score: those neither in the training data nor marked as never scored."""
    if trained.all():
        raise TextnnError(
            f"every text of {Option('valid')}, or its near-duplicate, is in the training data: "
            "give other rows"
        )
    if trained.any():
        rows = counted(int(trained.sum()), "row")
        progress.say(
            f"Left out {rows} of --valid: they or near-duplicates are in the training data"
        )
    if (
        valid.never_scored is None
        or (marked := valid.never_scored[~trained]).all()
        or not marked.any()
    ):
        return ~trained
    progress.say(
        f"Left out {counted(int(marked.sum()), 'row')} of --valid marked {' or '.join(MARKS)}"
    )
    return ~trained & ~valid.never_scored
