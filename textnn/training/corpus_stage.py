"""Trains a student on pseudo-labels for a corpus too, and keeps it only if it is better."""

from dataclasses import replace

import numpy as np

from textnn.data.corpus import LEAST_TEXTS, Corpus
from textnn.model.model import Model
from textnn.support.progress import Progress, counted
from textnn.training.encoder_stage.fusion import Candidate, Fusion, with_encoder
from textnn.training.fitting import Fit
from textnn.training.folds import MIN_SCORED_ROWS
from textnn.training.job import TrainingJob
from textnn.training.pseudo_labels.subject import is_other_subject
from textnn.training.students import Guesses, probed_rows, student_of
from textnn.training.trial import Trial


def try_corpus(
    teacher: Candidate, corpus: Corpus, job: TrainingJob, progress: Progress
) -> tuple[Candidate, Guesses | None]:
    from textnn.training.pseudo_labels.labeller import PseudoLabeller  # imports scikit-learn

    def set_aside(reason: str) -> tuple[Candidate, Guesses | None]:
        progress.say(f"Set the corpus aside, since {reason}")
        return teacher, None

    learner = teacher.fast.plan.learner.changed(examples=job.examples)  # without any weak rows
    split, seed = teacher.fast.plan.split, job.options.seed
    is_tiny = not split and len(job.examples) < MIN_SCORED_ROWS
    if is_tiny and is_other_subject(job.examples, corpus.texts, bool(job.encoder), seed):
        return set_aside("its words show another subject")
    held = teacher.encodings if isinstance(teacher, Fusion) else None  # which may be fine-tuned
    if encodings := held or job.encodings:
        encodings.wait(progress)
    valid = split.scored.texts[probed_rows(split)] if split and job.valid else None
    labeller = PseudoLabeller(learner, corpus, valid, encodings)
    if (texts := len(labeller.near)) < LEAST_TEXTS:
        return set_aside("almost none of it resembles the labelled texts")
    by_fold, for_all = labeller.rows(*_teacher_models(teacher, job, progress), progress)
    student = student_of(teacher, [rows.corpus for rows in by_fold], for_all, progress)
    effect = "no rows could show whether that helps"
    if student.validation and teacher.validation:
        trial = Trial(student.validation, teacher.validation)
        effect = trial.effect("it")
        if not trial.helps:
            return set_aside(f"it does not clearly help: {effect}")
    progress.say(f"Learned from {counted(texts, 'text')} of the corpus: {effect}")
    return student, Guesses(texts, corpus.fingerprints, [rows.held_out for rows in by_fold])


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
