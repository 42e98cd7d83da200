"""Trains a student on pseudo-labels for a corpus too, and keeps it only if it is better."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from textnn.data.corpus import LEAST_TEXTS, Corpus
from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.model.model import Model
from textnn.support.progress import Progress, Watched, counted
from textnn.support.threads import side_by_side
from textnn.tasks.decisions import Outputs
from textnn.training.encoder_stage.fusion import Candidate, Fusion, with_encoder
from textnn.training.fitting import Fit, Plan, fit
from textnn.training.folds import MIN_SCORED_ROWS, Fold, Split
from textnn.training.job import TrainingJob
from textnn.training.pseudo_labels.subject import is_other_subject
from textnn.training.trial import Trial

_MOST_PROBED = 3000  # held-out rows


class CorpusResult(NamedTuple):
    used: int = 0  # texts
    answers: Judged | None = None  # to held-out texts that were learned as the corpus's are


def try_corpus(
    teacher: Candidate, corpus: Corpus, job: TrainingJob, progress: Progress
) -> tuple[Candidate, CorpusResult]:
    from textnn.training.pseudo_labels.labeller import PseudoLabeller  # imports scikit-learn

    def set_aside(reason: str) -> tuple[Candidate, CorpusResult]:
        progress.say(f"Set the corpus aside, since {reason}")
        return teacher, CorpusResult()

    learner, split, seed = teacher.fast.plan.learner, teacher.fast.plan.split, job.options.seed
    is_tiny = not split and len(job.examples) < MIN_SCORED_ROWS
    if is_tiny and is_other_subject(job.examples, corpus.texts, bool(job.encoder), seed):
        return set_aside("its words show another subject")
    held = teacher.encodings if isinstance(teacher, Fusion) else None  # which may be fine-tuned
    if encodings := held or job.encodings:
        encodings.wait(progress)
    valid = split.scored.texts[_probed(split)] if split and job.valid else None
    labeller = PseudoLabeller(learner, corpus, valid, encodings)
    if (texts := len(labeller.near)) < LEAST_TEXTS:
        return set_aside("almost none of it resembles the labelled texts")
    by_fold, for_all = labeller.rows(*_teacher_models(teacher, job, progress), progress)
    split = split and split.with_pseudo_labels([rows.corpus for rows in by_fold])
    plan = Plan.of(learner.changed(examples=learner.examples.followed_by(for_all)), split)
    student = with_encoder(fit(plan, teacher.fast.device, progress), held, progress)
    effect, answers = "no rows could show whether that helps", None
    if student.validation and teacher.validation:
        trial = Trial(student.validation, teacher.validation)
        effect = trial.effect("it")
        if not trial.helps:
            return set_aside(f"it does not clearly help: {effect}")
    progress.say(f"Learned from {counted(texts, 'text')} of the corpus: {effect}")
    if split:
        answers = _answers_once_learned(student, split, [r.held_out for r in by_fold], progress)
    return student, CorpusResult(texts, answers)


def _teacher_models(
    teacher: Candidate, job: TrainingJob, progress: Progress
) -> tuple[list[Model], list[np.ndarray]]:
    """Return each fold's model, or the only one, and marks of the rows that each has seen.

    An encoder reads every text here, even if the final model is not to hold it.
    """
    if isinstance(teacher, Fit):
        teacher = with_encoder(teacher, job.encodings, progress)
    if folds := teacher.fast.plan.folds:
        return list(map(_always_asking, teacher.fold_models())), [fold.trained for fold in folds]
    return [_always_asking(teacher.final_model(progress))], [np.ones(len(job.examples), bool)]


def _always_asking(model: Model) -> Model:
    return replace(model, second=replace(model.second, mode="always")) if model.second else model


def _probed(split: Split) -> np.ndarray:
    """Mark the held-out rows that stand in for the corpus's texts."""
    rows, marks = np.flatnonzero(split.is_new), np.zeros(len(split.scored), bool)
    marks[rows[:: 1 + len(rows) // _MOST_PROBED]] = True
    return marks


def _answers_once_learned(
    student: Candidate, split: Split, held_out: list[Examples], progress: Progress
) -> Judged:
    """Train each fold again with pseudo-labels for its held-out texts, and judge those texts.

    A model is sure of its own pseudo-labels, the wrong ones too. So the thresholds for the
    corpus's texts must be measured on texts that were learned in the same way.
    """

    def answers(fold: Fold, advance: Callable, _threads: int) -> list[Outputs]:
        # Reporting at each step lets Ctrl-C end this job.
        model = student.model_of(fold, Watched(quiet=True, check=partial(advance, 0)))
        advance(1)
        return list(map(model.outputs, fold.scored.texts.chunks()))

    assert student.fast.validation
    split = split.only_scoring(_probed(split)).with_pseudo_labels(held_out)
    with progress.bar("measuring", len(split.folds), " folds") as advance:
        outputs = side_by_side([partial(answers, fold) for fold in split.folds], advance)
    return Judged.of(split.scored, chain.from_iterable(outputs), student.fast.validation.task)
