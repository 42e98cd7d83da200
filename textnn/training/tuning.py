"""Searches the open options with Optuna, on validation rows, until a deadline."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import TrainOptions
from textnn.support.progress import SILENT, Progress, Watched, counted
from textnn.support.threads import one_blas_thread
from textnn.tasks import MultiClass, MultiTarget
from textnn.training.defaults import Settings, settle
from textnn.training.folds import Split, Splitter
from textnn.training.learner import Learner
from textnn.training.trials import is_clear
from textnn.training.valid_rows import ValidRows
from textnn.training.validation import cross_validate
from textnn.training.word_vectors import Vectors

_STANDARD_ERRORS = 2.0  # what "clearly better" means
_RESERVED_TRIALS = 5  # time for the second opinion and the final training


def search(
    examples: Examples,
    options: TrainOptions,
    vectors: Vectors | None,
    columns: tuple[int, ...],
    valid: ValidRows | None,
    deadline: float,
    progress: Progress,
) -> dict[str, Any]:
    """Return values for open options, if some setting clearly beats the defaults."""
    from textnn.devices.backend import on_device  # its slow import is no part of a trial's time

    def work(device: str) -> dict[str, Any]:
        trials = _Trials(examples, options, vectors, columns, valid, device)
        with one_blas_thread():
            return _search(trials, deadline, progress)

    return on_device(options.device, SILENT.say, work)


class _Trials:
    def __init__(
        self,
        examples: Examples,
        options: TrainOptions,
        vectors: Vectors | None,
        columns: tuple[int, ...],
        valid: ValidRows | None,
        device: str,
    ) -> None:
        self.examples, self.options, self.vectors, self.device = examples, options, vectors, device
        self.columns = columns
        self.defaults = settle(options, examples, vectors is not None)
        self.splits = [Split.given(examples, *valid[:2])] if valid else self._own_splits()

    def _own_splits(self) -> list[Split]:
        splitter = Splitter(self.examples, self.options.seed)
        if not (first := splitter.split(self.options.holdout)):
            holdout = self.options.holdout
            cause = "No rows are held out" if holdout == 0 else splitter.obstacle(holdout)
            raise TextnnError(
                f"{Option('tune')} needs validation rows. {cause}: change that, or give "
                f"{Option('valid')}"
            )
        return [first, splitter.split(self.options.holdout, turn=1) or first]

    def judge(self, changes: dict[str, Any], until: float, turn: int = 0) -> Judged:
        learner = Learner(
            self.examples, replace(self.options, **changes), self.vectors, self.columns
        )
        split = self.splits[turn]
        runs = [learner.run(learner.vocabulary(f.training), self.device) for f in split.folds]
        watched = Watched(quiet=True, check=partial(_check_time, until))
        return cross_validate(learner, runs, split, watched).judged


def _check_time(until: float) -> None:
    if monotonic() > until:
        raise TimeoutError


def _search(trials: _Trials, deadline: float, progress: Progress) -> dict[str, Any]:
    started = monotonic()
    try:
        baseline = trials.judge({}, deadline)
    except TimeoutError:
        progress.say("No time for a single trial: give --tune more seconds")
        return {}
    trial_seconds = monotonic() - started
    stop = deadline - _RESERVED_TRIALS * trial_seconds
    space = {k: v for k, v in _space(trials.defaults).items() if getattr(trials.options, k) is None}
    best, winner = baseline, {}
    with _study(trials, space, baseline) as study, progress.bar("tuning", None, " trials") as tick:
        while space and monotonic() + trial_seconds < stop:
            trial, score = study.ask(space), -1.0
            changes = {name: _short(name, value) for name, value in trial.params.items()}
            with suppress(TimeoutError, TextnnError):  # too slow, or diverged
                judged = trials.judge(changes, min(stop, monotonic() + 2 * trial_seconds))
                if (score := judged.headline()) > best.headline():
                    best, winner = judged, changes
            study.tell(trial, score)
            tick(1)
    gains = best.merits() - baseline.merits()
    if winner and len(trials.splits) > 1 and is_clear(gains, 1):
        gains = _with_second_opinion(trials, winner, gains, deadline)
    clear = is_clear(gains, _STANDARD_ERRORS)
    progress.say(
        f"{counted(len(study.trials), 'trial')}: {trials.examples.task.headline} "
        f"{baseline.headline():.4f} with the defaults and {best.headline():.4f} at best, "
        f"{'a clear gain' if clear else 'no clear gain'}"
    )
    return winner if clear else {}


@contextmanager
def _study(trials: _Trials, space: dict[str, Any], baseline: Judged) -> Iterator[optuna.Study]:
    """A quiet study, whose first trial is the defaults."""
    start = {name: getattr(trials.defaults, name) for name in space}
    start |= {"hidden": trials.defaults.hidden[0]} if "hidden" in space else {}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=trials.options.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        score = baseline.headline()
        study.add_trial(optuna.create_trial(params=start, distributions=space, value=score))
        yield study
    finally:
        optuna.logging.set_verbosity(verbosity)


def _with_second_opinion(
    trials: _Trials, winner: dict[str, Any], gains: np.ndarray, deadline: float
) -> np.ndarray:
    """The best of many trials flatters itself, so it must win on another split too."""
    try:
        fresh = trials.judge(winner, deadline, 1).merits() - trials.judge({}, deadline, 1).merits()
    except TimeoutError:
        return np.zeros(1)
    if trials.splits[0].is_complete:  # the same rows in other folds, which must not count twice
        return fresh
    return np.append(gains, fresh) if fresh.sum() > 0 else np.zeros(1)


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
    if defaults.task in (MultiClass.name, MultiTarget.name):
        space["label_smoothing"] = FloatDistribution(0, 0.4)
    if defaults.features:
        space["width"] = among(8, 16, 32, 64, 128, 192, 256, defaults.width)
        space["embedding_rate"] = around(defaults.embedding_rate)
        space["word_dropout"] = FloatDistribution(0, 0.7)
    return space


def _short(name: str, value: Any) -> Any:
    """Round, so that the options printed are the options used."""
    return (value,) if name == "hidden" else type(value)(f"{value:.2g}") if value % 1 else value
