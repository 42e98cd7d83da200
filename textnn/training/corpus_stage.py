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
from textnn.model.decisions import Outputs
from textnn.model.model import Model
from textnn.support.progress import Progress, Watched
from textnn.support.threads import side_by_side
from textnn.training.candidate import Candidate
from textnn.training.final_fit import fit_final
from textnn.training.folds import MIN_SCORED_ROWS, Fold, Split
from textnn.training.job import Job
from textnn.training.pseudo_labels.subject import is_other_subject
from textnn.training.trials import corpus_helps

_MOST_PROBED = 3000  # held-out rows


class CorpusResult(NamedTuple):
    used: int = 0  # texts
    answers: Judged | None = None  # to held-out texts that were learned as the corpus's are


def try_corpus(
    teacher: Candidate, corpus: Corpus, job: Job, device: str, progress: Progress
) -> tuple[Candidate, CorpusResult]:
    from textnn.training.pseudo_labels.labeller import PseudoLabeller  # imports scikit-learn

    learner, split = teacher.learner, teacher.plan.split
    is_tiny = not split and len(job.examples) < MIN_SCORED_ROWS
    if is_tiny and is_other_subject(
        job.examples, corpus.texts, bool(job.encoder), job.options.seed
    ):
        progress.say("Set the corpus aside, since its words show another subject")
        return teacher, CorpusResult()
    held = teacher.encoder.encodings if teacher.encoder else None  # which may be fine-tuned
    if encodings := held or job.encodings:
        encodings.wait(progress)
    valid = split.scored.texts[_probed(split)] if split and job.valid else None
    labeller = PseudoLabeller(learner, corpus, valid, encodings)
    if (texts := len(labeller.near)) < LEAST_TEXTS:
        progress.say("Set the corpus aside, since almost none of it resembles the labelled texts")
        return teacher, CorpusResult()
    by_fold, for_all = labeller.rows(*_teacher_models(teacher, job, device, progress), progress)
    split = split and split.with_pseudo_labels([rows.corpus for rows in by_fold])
    student = Candidate.planned(
        learner.changed(examples=learner.examples.followed_by(for_all)),
        replace(teacher.plan, split=split),
    )
    student = student.validated(device, progress, may_be_last=True)
    student = student.with_encoder(held, device, progress)
    if not corpus_helps(student, teacher, texts, progress):
        return teacher, CorpusResult()
    held_out = [rows.held_out for rows in by_fold]
    return student, CorpusResult(texts, _answers_once_learned(student, held_out, device, progress))


def _teacher_models(
    teacher: Candidate, job: Job, device: str, progress: Progress
) -> tuple[list[Model], list[np.ndarray]]:
    """Return each fold's model, or the only one, and marks of the rows that each has seen.

    An encoder reads every text here, even if the final model is not to hold it.
    """
    if not teacher.encoder:
        teacher = teacher.with_encoder(job.encodings, device, progress)
    if teacher.fast:
        models = list(teacher.fold_models())
        trained = [fold.trained for fold in teacher.fast.split.folds]
    else:
        models = [fit_final(teacher, device, progress).model]
        trained = [np.ones(len(job.examples), bool)]
    return list(map(_always_asking, models)), trained


def _always_asking(model: Model) -> Model:
    return replace(model, second=replace(model.second, mode="always")) if model.second else model


def _probed(split: Split) -> np.ndarray:
    """Mark the held-out rows that stand in for the corpus's texts."""
    rows, marks = np.flatnonzero(split.is_new), np.zeros(len(split.scored), bool)
    marks[rows[:: 1 + len(rows) // _MOST_PROBED]] = True
    return marks


def _answers_once_learned(
    student: Candidate, held_out: list[Examples], device: str, progress: Progress
) -> Judged | None:
    """Train each fold again with pseudo-labels for its held-out texts, and judge those texts.

    A model is sure of its own pseudo-labels, the wrong ones too. So the thresholds for the
    corpus's texts must be measured on texts that were learned in the same way.
    """
    if not (fast := student.fast):
        return None
    learner, probed = student.learner, _probed(fast.split)

    def answers(fold: Fold, more: Examples, advance: Callable, _threads: int) -> list[Outputs]:
        rows = fold.training.followed_by(more)
        run = learner.run(learner.vocabulary(rows), device)
        # Reporting at each step lets Ctrl-C end this job.
        learner.learn_all(run, fast.epoch, Watched(quiet=True, check=partial(advance, 0)), rows)
        model = learner.model(run, fast.task, fast.calibration)
        if student.encoder:
            model = student.encoder.joined_after(model, fold._replace(training=rows), device)
        advance(1)
        return list(map(model.outputs, fold.scored.texts.chunks()))

    pairs = zip(fast.split.only_scoring(probed).folds, held_out, strict=True)
    jobs = [partial(answers, *pair) for pair in pairs]
    with progress.bar("measuring", len(jobs), " folds") as advance:
        outputs = chain.from_iterable(side_by_side(jobs, advance))
    return Judged.of(fast.split.scored[probed], outputs, fast.task)
