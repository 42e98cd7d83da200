"""Searches the open options with Optuna, on validation rows, until a deadline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.evaluation.scores import HEADLINES, Judged
from textnn.options import TrainOptions
from textnn.progress import Progress, counted
from textnn.threads import one_blas_thread
from textnn.training.defaults import Settings, settle
from textnn.training.folds import held_out
from textnn.training.trainer import Trainer
from textnn.vectors.formats import WordVectors

_STANDARD_ERRORS = 2.0  # what "clearly better" means
_RESERVED_TRIALS = 5  # time for the second opinion and the final training


@dataclass(frozen=True)
class _Deadline(Progress):
    """Says nothing, and ends a trial that runs out of time."""

    at: float = np.inf

    @contextmanager
    def bar(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        def check(_: int) -> None:
            if monotonic() > self.at:
                raise TimeoutError

        yield check


def search(
    examples: Examples,
    options: TrainOptions,
    vectors: WordVectors | None,
    valid: Examples | None,
    deadline: float,
    progress: Progress,
) -> TrainOptions:
    """Return `options` with open ones filled in, if some setting clearly beats the defaults."""
    defaults = settle(options, examples, vectors is not None)

    def judge(changes: dict[str, Any], split: int, until: float) -> Judged:
        rest, scored = examples, valid
        if scored is None:
            held = held_out(examples, defaults.holdout, options.seed, split)
            if not held.any():
                raise TextnnError("--tune needs validation rows: add rows, or give --valid")
            rest, scored = examples[~held], examples[held]
        trainer = Trainer(examples, replace(options, **changes), vectors, _Deadline(True, until))
        with one_blas_thread():
            judged = trainer.validate(rest, scored)[1].judged
        assert judged is not None
        return judged

    from textnn.training import backend  # noqa: F401 (its slow import is no part of a trial's time)

    started = monotonic()
    try:
        baseline = judge({}, 0, deadline)
    except TimeoutError:
        progress.say("No time for a single trial: give --tune more seconds")
        return options
    trial_seconds = monotonic() - started
    stop = deadline - _RESERVED_TRIALS * trial_seconds
    space = {k: v for k, v in _space(defaults).items() if getattr(options, k) is None}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=4, seed=options.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    start = {name: getattr(defaults, name) for name in space}
    start |= {"hidden": defaults.hidden[0]} if "hidden" in space else {}
    study.add_trial(
        optuna.create_trial(params=start, distributions=space, value=baseline.headline())
    )
    best, winner = baseline, {}
    with progress.bar("tuning", None, " trials") as advance:
        while space and monotonic() + trial_seconds < stop:
            trial, score = study.ask(space), -1.0
            changes = {name: _short(name, value) for name, value in trial.params.items()}
            with suppress(TimeoutError, TextnnError):  # too slow, or diverged
                judged = judge(changes, 0, min(stop, monotonic() + 2 * trial_seconds))
                if (score := judged.headline()) > best.headline():
                    best, winner = judged, changes
            study.tell(trial, score)
            advance(1)
    gains = _merits(best) - _merits(baseline)
    if winner and valid is None and _is_clear(gains, 1):
        # The best of many trials flatters itself, so other rows give a second opinion.
        try:
            fresh = _merits(judge(winner, 1, deadline)) - _merits(judge({}, 1, deadline))
        except TimeoutError:
            fresh = np.zeros(1)
        gains = np.append(gains, fresh) if fresh.sum() > 0 else np.zeros(1)
    clear = _is_clear(gains, _STANDARD_ERRORS)
    progress.say(
        f"{counted(len(study.trials), 'trial')}: {HEADLINES[examples.task]} "
        f"{baseline.headline():.4f} with the defaults and {best.headline():.4f} at best, "
        f"{'a clear gain' if clear else 'no clear gain'}"
    )
    return replace(options, **winner) if clear else options


def _space(defaults: Settings) -> dict[str, Any]:
    def around(value: float) -> FloatDistribution:
        return FloatDistribution(value / 3, value * 3, log=True)

    space = {
        "hidden": CategoricalDistribution([32, 64, 128, 192, 256, 512]),
        "learning_rate": around(defaults.learning_rate),
        "epochs": IntDistribution(max(1, defaults.epochs // 2), defaults.epochs * 2),
        "dropout": FloatDistribution(0, 0.6),
        "adversarial": FloatDistribution(0, 0.4),
    }
    if defaults.task == "multiclass":
        space["label_smoothing"] = FloatDistribution(0, 0.4)
    if defaults.features:
        space["width"] = CategoricalDistribution([8, 16, 32, 64, 128, 192, 256])
        space["embedding_rate"] = around(defaults.embedding_rate or 1)
        space["word_dropout"] = FloatDistribution(0, 0.7)
    return space


def _short(name: str, value: Any) -> Any:
    """Round, so that the options printed are the options used."""
    return (value,) if name == "hidden" else type(value)(f"{value:.2g}") if value % 1 else value


def _merits(judged: Judged) -> np.ndarray:
    """Score each row: its F1, which for one label is 1 or 0, or minus its squared error."""
    truth = judged.examples.targets
    if judged.examples.task == "regression":
        return -np.square(judged.confidence - truth[:, 0])
    hits = judged.predicted.multiply(truth).sum(axis=1)
    return 2 * hits / np.maximum((judged.predicted + truth).sum(axis=1), 1)


def _is_clear(gains: np.ndarray, standard_errors: float) -> bool:
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))
