"""Decides, once for a run, which rows validate and how the final model comes about."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from textnn.data.examples import Examples
from textnn.options import TrainOptions
from textnn.training.defaults import is_large
from textnn.training.folds import Split, Splitter


class ValidRows(NamedTuple):
    """The rows of --valid."""

    scored: Examples
    refit: Examples | None = None  # the rows to learn from afterwards


class Ending(Enum):
    """Where early stopping goes back to an earlier epoch, KEEP and CLOSE retrain as well."""

    RETRAIN = auto()  # train afresh on every row
    KEEP = auto()  # the validated run has seen every row already
    CLOSE = auto()  # the validated run goes on to learn the held-out rows
    REFIT = auto()  # train afresh, on the rows of --valid too


@dataclass(frozen=True)
class Plan:
    split: Split | None
    ending: Ending = Ending.RETRAIN
    refit: Examples | None = None
    is_for_trial: bool = False  # the split only tests word vectors, and gives no score
    remarks: tuple[str, ...] = ()  # for the user


def make_plan(
    examples: Examples, options: TrainOptions, valid: ValidRows | None, has_trial: bool
) -> Plan:
    if valid:
        ending = Ending.REFIT if valid.refit else Ending.KEEP
        return Plan(Split.given(examples, valid.scored), ending, valid.refit)
    unscored = "no validation score, and no calibration"
    if options.holdout == 0:
        split = Splitter(examples, options.seed).split(None) if has_trial else None
        return Plan(split, is_for_trial=True, remarks=(f"No rows held out: {unscored}",))
    splitter = Splitter(examples, options.seed)
    if not (split := splitter.split(options.holdout)):
        return Plan(None, remarks=(f"{splitter.obstacle(options.holdout)}: {unscored}",))
    ending = Ending.CLOSE if is_large(examples) else Ending.RETRAIN
    return Plan(split, ending, remarks=tuple(splitter.remarks()))
