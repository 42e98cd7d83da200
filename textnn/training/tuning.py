"""Searches the open options with Optuna, within the training rows, until a deadline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from textnn.support.errors import TextnnError
from textnn.support.host import shared_setting
from textnn.support.mentions import Option
from textnn.support.progress import SILENT, Progress, Watched, counted
from textnn.support.threads import one_blas_thread
from textnn.training.fitting import Plan, fit
from textnn.training.folds import Split
from textnn.training.job import TrainingJob
from textnn.training.learner import Learner
from textnn.training.recipe import Settings
from textnn.training.trial import Trial
from textnn.training.validation import Validation

_RESERVED_TRIALS = 5  # time for the second opinion and the final training
_HOLDOUT = 0.3  # in place of several folds, which would leave too few rows to search on

# Validates changed options on a split, and raises TimeoutError at a deadline.
Validate = Callable[[dict[str, Any], Split, float], Validation]


def search(job: TrainingJob, deadline: float, progress: Progress) -> dict[str, Any]:
    """Return values for open options, if some setting clearly beats the defaults.

    The search never sees the rows that will validate the model, since the best of many trials
    flatters itself on the rows that chose it.
    """
    from textnn.devices.backend import on_device  # its slow import is no part of a trial's time

    job, holdout = _without_validation_rows(job)
    splitter, learner = job.splitter(), job.learner()
    if not (first := splitter.split(None)):
        raise TextnnError(
            f"{Option('tune')} needs rows to compare its trials on. {splitter.obstacle(None)}: "
            "add rows"
        )
    splits = first, splitter.split(None, turn=1) or first

    def work(device: str) -> dict[str, Any]:
        with one_blas_thread():
            return _search(
                learner, partial(_validated, learner, device), splits, deadline, progress
            )

    changes = on_device(job.options.device, SILENT.say, work)
    return changes and changes | holdout


def _without_validation_rows(job: TrainingJob) -> tuple[TrainingJob, dict[str, float]]:
    """Return the job to search on, and any holdout that training then has to be given."""
    if job.valid or job.skips_validation:
        return job, {}
    splitter, holdout = job.splitter(), {}
    split = splitter.split(job.options.holdout)
    if split and split.folds[1:]:
        split, holdout = splitter.split(_HOLDOUT), {"holdout": _HOLDOUT}
    return replace(job, examples=split.folds[0].training) if split else job, holdout


def _validated(
    learner: Learner, device: str, changes: dict[str, Any], split: Split, until: float
) -> Validation:
    learner = learner.changed(options=replace(learner.options, **changes))
    plan = Plan.of(learner, replace(split, is_continued=False), with_final=False)
    validation = fit(
        plan, device, Watched(quiet=True, check=partial(_check_time, until))
    ).validation
    assert validation
    return validation


def _check_time(until: float) -> None:
    if monotonic() > until:
        raise TimeoutError


def _search(
    learner: Learner,
    validate: Validate,
    splits: tuple[Split, Split],
    deadline: float,
    progress: Progress,
) -> dict[str, Any]:
    started, (split, fresh), defaults = monotonic(), splits, learner.settings
    try:
        baseline = validate({}, split, deadline)
    except TimeoutError:
        progress.say("No time for a single trial: give --tune more seconds")
        return {}
    trial_seconds = monotonic() - started
    stop = deadline - _RESERVED_TRIALS * trial_seconds
    space = {k: v for k, v in _space(defaults).items() if getattr(learner.options, k) is None}
    best, winner, usual = baseline, {}, baseline.judged.headline()
    with _study(defaults, space, usual) as study, progress.bar("tuning", None, " trials") as tick:
        while space and monotonic() + trial_seconds < stop:
            trial, score = study.ask(space), -1.0
            changes = {name: _short(name, value) for name, value in trial.params.items()}
            with suppress(TimeoutError, TextnnError):  # too slow, or diverged
                found = validate(changes, split, min(stop, monotonic() + 2 * trial_seconds))
                if (score := found.judged.headline()) > best.judged.headline():
                    best, winner = found, changes
            study.tell(trial, score)
            tick(1)
    is_clear = False
    with suppress(TimeoutError):  # the winner has to win on another split too
        is_clear = (
            Trial(best, baseline).helps
            and Trial(validate(winner, fresh, deadline), validate({}, fresh, deadline)).helps
        )
    progress.say(
        f"{counted(len(study.trials), 'trial')}: {best.task.headline} {usual:.4f} with the "
        f"defaults and {best.judged.headline():.4f} at best, {'a' if is_clear else 'no'} clear gain"
    )
    return winner if is_clear else {}


@contextmanager
def _study(defaults: Settings, space: dict[str, Any], score: float) -> Iterator[optuna.Study]:
    """A quiet study, whose first trial is the defaults with their score."""
    start = {name: getattr(defaults, name) for name in space}
    start |= {"hidden": defaults.hidden[0]} if "hidden" in space else {}
    with _quiet_optuna():
        sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=defaults.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trial(optuna.create_trial(params=start, distributions=space, value=score))
        yield study


@shared_setting
@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _space(defaults: Settings) -> dict[str, Any]:
    def around(value: float) -> FloatDistribution:
        value = value or 1  # only a user sets a rate to 0, and then it is not searched
        return FloatDistribution(value / 3, value * 3, log=True)

    def among(*values: int) -> CategoricalDistribution:
        return CategoricalDistribution(sorted(set(values)))

    space = {
        "hidden": among(32, 64, 128, 192, 256, 512, *defaults.hidden[:1]),
        "learning_rate": around(defaults.learning_rate),
        "epochs": IntDistribution(max(1, defaults.epochs // 2), defaults.epochs * 2),
        "dropout": FloatDistribution(0, 0.6),
        "adversarial": FloatDistribution(0, 0.4),
    }
    if defaults.label_smoothing:
        space["label_smoothing"] = FloatDistribution(0, 0.4)
    if defaults.features:
        space["width"] = among(8, 16, 32, 64, 128, 192, 256, defaults.width)
        space["embedding_rate"] = around(defaults.embedding_rate)
        space["word_dropout"] = FloatDistribution(0, 0.7)
    return space


def _short(name: str, value: Any) -> Any:
    """Round, so that the options printed are the options used."""
    return (value,) if name == "hidden" else type(value)(f"{value:.2g}") if value % 1 else value
