"""Runs the training stages in order, from a `TrainingJob` to a `Model`."""

from functools import partial

from textnn.model.model import Model
from textnn.support.progress import Progress
from textnn.support.threads import in_background, one_blas_thread
from textnn.training.corpus_stage import try_corpus
from textnn.training.encoder_stage.fusion import Fusion, with_encoder, without_useless_encoder
from textnn.training.facts import Guessed, finished
from textnn.training.fitting import Plan, fit
from textnn.training.folds import Splitter
from textnn.training.inputs_stage import has_vectors_on_trial, try_columns, try_vectors
from textnn.training.job import TrainingJob
from textnn.training.weak_stage import too_few_trusted, try_weak

_UNSCORED = "no validation score, and no calibration"


def train(job: TrainingJob, progress: Progress) -> Model:
    # Finding near-duplicates and counting terms release the GIL, so they can overlap the slow
    # import of Keras.
    planned = in_background(partial(_planned, job))
    from textnn.devices.backend import on_device
    from textnn.training.fine_tuning_stage import announce_fine_tuning, try_fine_tuning

    def stages(device: str) -> Model:
        if job.encodings:
            job.encodings.move_to(device)
        (plan, remarks), options = planned.result(), job.options
        for remark in remarks:
            progress.say(remark)
        if options.fine_tune and job.encodings and plan.split and device == "cpu":
            announce_fine_tuning(plan.split, job.encodings, progress)
        fast = try_vectors(plan, job.vectors, device, progress)
        fast = try_columns(fast, job.columns.doubtful, progress)
        if plan.split and job.skips_validation:  # the split was only for those trials
            fast = fit(Plan.of(fast.plan.learner, None), device, progress)
        best = with_encoder(
            fast, None if options.use_encoder == "never" else job.encodings, progress
        )
        if options.fine_tune and isinstance(best, Fusion):
            best = try_fine_tuning(best, progress)
        weak, weak_use, corpus = None, None, None
        if job.weak:
            best, weak_use, weak = try_weak(best, job.weak, job, progress)
        if job.corpus:
            best, corpus = try_corpus(best, job.corpus, job, progress)
        best = without_useless_encoder(best, progress)
        return finished(best, job, Guessed(weak_use, weak, corpus), progress)

    with one_blas_thread():
        return on_device(job.options.device, progress.say, stages).with_cache(None).on_device("cpu")


def _planned(job: TrainingJob) -> tuple[Plan, list[str]]:
    """Choose the held-out rows. Also return what the user should know of them."""
    learner, options = job.learner(), job.options
    if job.valid:
        return Plan.of(learner, job.valid), []
    if job.skips_validation:
        has_trial = has_vectors_on_trial(learner, job.vectors) or job.columns.doubtful
        split = Splitter(job.examples, options.seed).split(None) if has_trial else None
        return Plan.of(learner, split, with_final=not split), [f"No rows held out: {_UNSCORED}"]
    splitter = job.splitter()
    if split := splitter.split(options.holdout):
        return Plan.of(learner, split), list(splitter.remarks(bool(job.weak)))
    if job.weak:
        raise too_few_trusted(splitter.obstacle(options.holdout))
    return Plan.of(learner, None), [f"{splitter.obstacle(options.holdout)}: {_UNSCORED}"]
