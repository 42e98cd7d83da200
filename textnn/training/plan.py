"""Decides, once for a run, which rows are held out and how the final model is trained."""

from dataclasses import dataclass
from enum import Enum, auto

from textnn.data.examples import Examples
from textnn.support.options import TrainOptions
from textnn.training.defaults import bulk, effective_classes, is_large
from textnn.training.folds import Split, Splitter
from textnn.training.valid_rows import ValidRows

_SMALL_SHARE, _PLENTY_A_CLASS = 0.03, 2000
_MOST_BULK = 4  # data with a larger `bulk` takes too long to train on twice


class Ending(Enum):
    """How the final model is trained.

    KEEP and CLOSE also retrain if early stopping chose an earlier epoch than the last.
    """

    RETRAIN = auto()  # train afresh on every row
    KEEP = auto()  # the validated run has seen every row already
    CLOSE = auto()  # the validated run makes one more pass, which covers the held-out rows
    REFIT = auto()  # train afresh, on the rows of --valid too


@dataclass(frozen=True)
class Plan:
    split: Split | None
    ending: Ending = Ending.RETRAIN
    refit: Examples | None = None
    is_for_trial: bool = False  # the split only tests vectors or columns, and gives no score
    remarks: tuple[str, ...] = ()  # for the user


def make_plan(
    examples: Examples, options: TrainOptions, valid: ValidRows | None, has_trial: bool
) -> Plan:
    if valid:
        ending = Ending.REFIT if valid.refit else Ending.KEEP
        return Plan(Split.given(examples, valid.scored, valid.relations), ending, valid.refit)
    unscored = "no validation score, and no calibration"
    if options.holdout == 0:
        split = Splitter(examples, options.seed).split(None) if has_trial else None
        return Plan(split, is_for_trial=True, remarks=(f"No rows held out: {unscored}",))
    # A fine-tuned encoder never trains on held-out rows, so do not hold out near-copies as well.
    splitter = Splitter(examples, options.seed, holds_near_copies=not options.fine_tune)
    if not (split := splitter.split(options.holdout)):
        return Plan(None, remarks=(f"{splitter.obstacle(options.holdout)}: {unscored}",))
    ending = Ending.CLOSE if _can_close(examples, split) else Ending.RETRAIN
    return Plan(split, ending, remarks=tuple(splitter.remarks()))


def _can_close(examples: Examples, split: Split) -> bool:
    """Whether one more pass, over the held-out rows, can replace retraining.

    It saves time, but learns those rows less well. That matters where they are a large share of the
    data and the classes are short of rows.
    """
    if not (is_large(examples) and split.share):
        return False
    has_plenty = len(examples) >= _PLENTY_A_CLASS * effective_classes(examples)
    return has_plenty or split.share <= _SMALL_SHARE or bulk(examples) > _MOST_BULK
