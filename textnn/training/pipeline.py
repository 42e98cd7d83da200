"""Runs the training stages in order, from a `Job` to a `Model`."""

from functools import partial

from textnn.model.model import Model
from textnn.support.progress import Progress
from textnn.support.threads import in_background, one_blas_thread
from textnn.training.candidate import Candidate
from textnn.training.corpus_stage import CorpusResult, try_corpus
from textnn.training.drift import probed
from textnn.training.facts import with_facts
from textnn.training.final_fit import fit_final
from textnn.training.job import Job
from textnn.training.learner import Learner
from textnn.training.plan import make_plan
from textnn.training.trials import (
    announce_fine_tuning,
    has_vectors_on_trial,
    try_columns,
    try_fine_tuning,
    try_vectors,
    validate,
)


def train(job: Job, progress: Progress) -> Model:
    # Finding near-duplicates and counting terms release the GIL, so they can overlap the slow
    # import of Keras.
    learner = Learner(job.examples, job.options, job.vectors, job.columns.telling)
    planned = in_background(partial(_plan, job, learner))
    from textnn.devices.backend import on_device

    def stages(device: str) -> Model:
        if job.encodings:
            job.encodings.move_to(device)
        candidate, corpus = planned.result(), CorpusResult()
        for remark in candidate.plan.remarks:
            progress.say(remark)
        if job.options.fine_tune and job.encodings and device == "cpu":
            announce_fine_tuning(candidate, job.encodings, progress)
        candidates = validate(candidate, device, progress, may_be_last=not job.corpus)
        candidate = try_vectors(candidates, progress)
        candidate = try_columns(candidate, job.columns, device, progress).after_trials()
        candidate = candidate.with_encoder(job.kept_encodings, device, progress)
        if job.options.fine_tune:
            candidate = try_fine_tuning(candidate, device, progress)
        if job.corpus:
            candidate, corpus = try_corpus(candidate, job.corpus, job, device, progress)
        probes = probed(candidate)  # before the final fit frees the folds' models
        fitted = fit_final(candidate, device, progress)
        return with_facts(fitted, candidate, job, corpus, probes, device)

    with one_blas_thread():
        return on_device(job.options.device, progress.say, stages).with_cache(None).on_device("cpu")


def _plan(job: Job, learner: Learner) -> Candidate:
    has_trial = has_vectors_on_trial(learner) or bool(job.columns.doubtful)
    plan = make_plan(job.examples, job.options, job.valid, has_trial)
    return Candidate.planned(learner, plan)
