"""From a job to a model, stage by stage."""

from dataclasses import replace
from functools import partial

import numpy as np

from textnn.data.corpus import LEAST_TEXTS, Corpus
from textnn.model.model import Model
from textnn.progress import Progress
from textnn.threads import in_background, one_blas_thread
from textnn.training.candidate import Candidate
from textnn.training.facts import with_facts
from textnn.training.final_fit import fit_final
from textnn.training.job import Job
from textnn.training.learner import Learner
from textnn.training.plan import make_plan
from textnn.training.trials import corpus_helps, has_vectors_on_trial, try_vectors, validate


def train(job: Job, progress: Progress) -> Model:
    # Grouping and counting release the GIL, so they overlap the slow import of Keras.
    planned = in_background(partial(_plan, job, Learner(job.examples, job.options, job.vectors)))
    from textnn.training.backend import on_device

    def stages(device: str) -> Model:
        candidate, corpus_used = planned.result(), 0
        for remark in candidate.plan.remarks:
            progress.say(remark)
        candidates = validate(candidate, device, progress)
        candidate = try_vectors(candidates, progress)
        candidate = candidate.with_encoder(job.kept_encodings, device, progress)
        if job.corpus:
            candidate, corpus_used = _try_corpus(candidate, job.corpus, job, device, progress)
        fitted = fit_final(candidate, device, progress)
        return with_facts(fitted, candidate, job, corpus_used, device)

    with one_blas_thread():
        return on_device(job.options.device, progress.say, stages).without_cache()


def _plan(job: Job, learner: Learner) -> Candidate:
    plan = make_plan(job.examples, job.options, job.valid, has_vectors_on_trial(learner))
    return Candidate.planned(learner, plan)


def _try_corpus(
    teacher: Candidate, corpus: Corpus, job: Job, device: str, progress: Progress
) -> tuple[Candidate, int]:
    """Train a student on the teacher's pseudo-labels too. Return the better of the two, and how
    many of the corpus's texts it learned from."""
    from textnn.training.pseudo_labels.labeller import PseudoLabeller  # imports scikit-learn

    if job.encodings:
        job.encodings.wait(progress)
    learner, plan = teacher.learner, teacher.plan
    labeller = PseudoLabeller(learner, corpus, job.valid and job.valid.scored, job.encodings)
    if (texts := int(labeller.near.sum())) < LEAST_TEXTS:
        progress.say("Set the corpus aside, since almost none of it resembles the labelled texts")
        return teacher, 0
    *by_fold, for_all = labeller.rows(*_teacher_models(teacher, job, device, progress), progress)
    student = Candidate.planned(
        Learner(learner.examples.followed_by(for_all), learner.options, learner.vectors),
        replace(plan, split=plan.split and plan.split.with_pseudo_labels(by_fold)),
    )
    student = student.validated(student.fold_runs(device), progress)
    student = student.with_encoder(job.kept_encodings, device, progress)
    return (student, texts) if corpus_helps(student, teacher, texts, progress) else (teacher, 0)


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
    return [
        replace(m, second=m.second and replace(m.second, mode="always")) for m in models
    ], trained
