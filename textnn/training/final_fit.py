"""Trains the model that is kept, which learns from every row."""

from typing import NamedTuple

import numpy as np

from textnn.data import targets
from textnn.data.examples import Examples
from textnn.model.about import Epoch
from textnn.model.model import Model
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress
from textnn.tasks import Calibration, MultiTarget
from textnn.training.candidate import Candidate
from textnn.training.learner import Learner
from textnn.training.plan import Ending
from textnn.training.run import Run
from textnn.training.validation import Validation

_CLOSING_SPAN = (0.75, 1.0)


class Fitted(NamedTuple):
    model: Model  # without its metadata, which `facts.with_facts` adds
    learner: Learner  # with every row that the model learned from
    history: tuple[Epoch, ...]


def fit_final(candidate: Candidate, device: str, progress: Progress) -> Fitted:
    if fast := candidate.fast:
        learner, run = _after_validation(candidate, fast, device, progress)
        model, history = learner.model(run, fast.task, fast.calibration), fast.history
    else:
        learner = candidate.learner
        run = learner.run(candidate.final_vocabulary, device)
        history = learner.learn_all(run, learner.settings.epochs, progress)
        model = learner.model(run, learner.objective.task, Calibration())
    if candidate.encoder:
        model = candidate.encoder.joined(model, learner.examples, device, progress)
    return Fitted(model, learner, history)


def _after_validation(
    candidate: Candidate, fast: Validation, device: str, progress: Progress
) -> tuple[Learner, Run]:
    """Return a run that has learned from every row, for the best number of epochs."""
    learner, plan = candidate.learner, candidate.plan
    if fast.is_latest and plan.ending in (Ending.KEEP, Ending.CLOSE):
        if plan.ending is Ending.CLOSE:
            _close(learner, fast.runs[0], ~fast.split.folds[0].trained)
        return learner, fast.runs[0]
    fast.runs.clear()  # frees their tables
    if fast.is_latest and fast.beside:
        return learner, fast.beside[0]
    fast.beside.clear()
    if plan.refit:
        settled = TrainOptions(**learner.settings.options())
        learner = learner.changed(
            examples=_with_refit(learner.examples, plan.refit), options=settled
        )
        run = learner.run(learner.vocabulary(learner.examples), device)
    else:
        run = learner.run(candidate.final_vocabulary, device)
    learner.learn_all(run, fast.epoch, progress)
    return learner, run


def _with_refit(examples: Examples, more: Examples) -> Examples:
    is_several = isinstance(examples.task, MultiTarget)
    return targets.with_more(examples, more) if is_several else examples.followed_by(more)


def _close(learner: Learner, run: Run, missed: np.ndarray) -> None:
    # Mix in rows that were already trained on, so that the held-out ones do not outweigh them.
    others = np.random.default_rng(learner.settings.seed).random(len(missed)) < 2 * missed.mean()
    rows = learner.objective.for_loss(learner.examples[missed | others])
    run.epoch(rows, _CLOSING_SPAN, lambda _: None)
