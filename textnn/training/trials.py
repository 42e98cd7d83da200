"""Decides whether vectors, columns, fine-tuning and a corpus help, by validating both ways."""

from dataclasses import replace
from functools import partial

import numpy as np

from textnn.support.progress import SILENT, Progress, counted, some
from textnn.support.threads import in_background
from textnn.training.candidate import Candidate
from textnn.training.columns import ColumnUse
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.learner import Learner
from textnn.training.validation import Validation

_CORPUS_MARGIN, _COLUMNS_MARGIN = 1.0, 1.5  # standard errors by which the squared error must fall
# On a few hundred rows fine-tuning seldom helps, so a gain there is more likely to be luck.
_FINE_TUNING_MARGIN_BY_ROWS = (500, 3000), (1.5, 0)


def has_vectors_on_trial(learner: Learner) -> bool:
    vectors = learner.vectors
    return bool(vectors and vectors.margin is not None and learner.settings.features)


def validate(
    candidate: Candidate, device: str, progress: Progress, may_be_last: bool = False
) -> list[Candidate]:
    """Validate the candidate, and also a copy without word vectors if those are to be tested."""
    if not has_vectors_on_trial(candidate.learner):
        return [candidate.validated(device, progress, may_be_last)]
    twin = replace(candidate, learner=candidate.learner.changed(vectors=None))
    beside = in_background(partial(twin.validated, device, SILENT))
    return [candidate.validated(device, progress), beside.result()]


def try_vectors(candidates: list[Candidate], progress: Progress) -> Candidate:
    """Choose between the candidates that `validate` gave."""
    using, *twins = candidates
    if not (twins and (vectors := using.learner.vectors) and vectors.margin is not None):
        return using
    (without,) = twins
    if not (using.fast and without.fast):
        if vectors.margin < 0:
            return using
        progress.say(vectors.left_out("cannot be tested on so few rows"))
        return without
    scores = _with_and_without(using.fast, without.fast, "them")
    if is_clear(without.fast.errors - using.fast.errors, vectors.margin):
        chosen, verdict = using, f"Kept {vectors.name}, whose vectors pass validation: {scores}"
    else:
        chosen, verdict = without, vectors.left_out(f"do not clearly help: {scores}")
    progress.say(verdict)
    return chosen


def try_columns(candidate: Candidate, use: ColumnUse, device: str, progress: Progress) -> Candidate:
    """Add the columns that do not predict the label by themselves, if they help in validation."""
    learner = candidate.learner
    if not (use.doubtful and learner.examples.inputs):
        return candidate
    wider = replace(candidate, learner=learner.changed(columns=use.telling + use.doubtful))
    wider = wider.validated(device, progress)
    if not (wider.fast and candidate.fast):  # too few rows to test columns, so keep them all
        return wider
    if is_clear(candidate.fast.errors - wider.fast.errors, _COLUMNS_MARGIN):
        return wider
    names = some([learner.examples.inputs.names[at] for at in use.doubtful])
    effect = _with_and_without(wider.fast, candidate.fast, "them" if use.doubtful[1:] else "it")
    progress.say(f"Gave no weight to {names}, for want of a clear gain: {effect}")
    return candidate


def announce_fine_tuning(candidate: Candidate, encodings: Encodings, progress: Progress) -> None:
    """Say how long a CPU will take, before anything else takes time."""
    from textnn.training.encoder_stage.fine_tuning import time_on_cpu  # imports Keras

    if split := candidate.plan.split:
        texts = split.folds[0].only_training(encodings.chosen).training.texts
        progress.say(
            f"On this CPU, fine-tuning will take about {time_on_cpu(encodings.encoder, texts)}"
        )


def try_fine_tuning(frozen: Candidate, device: str, progress: Progress) -> Candidate:
    """Fine-tune once, on the first fold. Only that fold's held-out rows can judge the result."""
    from textnn.training.encoder_stage.fine_tuning import fine_tuned  # imports Keras

    unchanged, stage = "Left the encoder as it was, since", frozen.encoder
    if not (stage and frozen.fast):
        progress.say(f"{unchanged} too few rows can be held out to test fine-tuning")
        return frozen
    rows = frozen.fast.split.folds[0].only_training(stage.encodings.chosen).training
    if not (encoder := fine_tuned(stage.learner, stage.average, rows, device, progress)):
        progress.say(f"{unchanged} fine-tuning diverged")
        return frozen
    fold, rival = frozen.first_fold(), frozen
    if frozen.fast.split.folds[1:]:  # for a fair test, fit the rival's fusion on the same fold
        rival = fold.with_encoder(stage.encodings, device, SILENT)
    with stage.encodings.of(encoder) as encodings:
        tuned = fold.with_encoder(encodings, device, progress)
    using, without = tuned.validation, rival.validation
    assert using and without
    effect = _with_and_without(using, without, "it")
    # A fine-tuned encoder is right more often but is also more confident, so squared error alone
    # undervalues it.
    gains = without.errors - using.errors + using.answers.merits() - without.answers.merits()
    margin = float(np.interp(len(rows), *_FINE_TUNING_MARGIN_BY_ROWS))
    if using.judged.headline() >= without.judged.headline() and is_clear(gains, margin):
        progress.say(f"Kept the fine-tuning: {effect}")
        return tuned
    progress.say(f"{unchanged} fine-tuning does not clearly help: {effect}")
    return frozen


def corpus_helps(student: Candidate, teacher: Candidate, texts: int, progress: Progress) -> bool:
    """Whether the student, trained on `texts` pseudo-labelled texts too, beats the teacher."""
    using, without = student.validation, teacher.validation
    effect = "no rows could show whether that helps"
    if using and without:
        effect = _with_and_without(using, without, "it")
        # For multi-label tasks, the mean of the rows' F1 is less noisy than the micro F1.
        is_worse = using.judged.merits().sum() < without.judged.merits().sum()
        if is_worse or not is_clear(without.errors - using.errors, _CORPUS_MARGIN):
            progress.say(f"Set the corpus aside, since it does not clearly help: {effect}")
            return False
    progress.say(f"Learned from {counted(texts, 'text')} of the corpus: {effect}")
    return True


def is_clear(gains: np.ndarray, standard_errors: float) -> bool:
    """A paired test: whether the mean of the rows' gains exceeds this many standard errors."""
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def _with_and_without(using: Validation, without: Validation, pronoun: str) -> str:
    after, before = using.judged.headline(), without.judged.headline()
    return f"{using.task.headline} {after:.4f} with {pronoun} and {before:.4f} without"
