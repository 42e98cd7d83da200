"""Settles the options that the user left open, from what the data shows.

The values were chosen on validation splits; docs/method.md gives the reasons.
"""

from dataclasses import asdict, fields, replace
from math import ceil
from types import SimpleNamespace
from typing import Any

from textnn.errors import TextnnError
from textnn.examples import Examples
from textnn.options import FEATURE_GROUPS, TrainOptions

_RATES = {"adam": 0.004, "rmsprop": 0.004, "sgd": 0.05, "adagrad": 0.1, "adadelta": 2.0}
_TEXTBOOK = {
    "features": (),
    "vector_mean": "plain",
    "hidden": (128,),
    "label_smoothing": 0.0,
    "epochs": 40,
}


class Settings(SimpleNamespace):
    """TrainOptions with none left open, and the settings that have no option."""

    def options(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(TrainOptions)}


def is_large(examples: Examples) -> bool:
    """Whether training a second time would cost the user noticeably."""
    return len(examples) > 50_000 or examples.texts.size > 16e6


def has_few_labels(examples: Examples) -> bool:
    return examples.targets.shape[1] <= 4


def settle(options: TrainOptions, examples: Examples, has_vectors: bool) -> Settings:
    given = {name: value for name, value in asdict(options).items() if value is not None}
    preset = _TEXTBOOK if options.preset == "textbook" else {}
    chosen: dict[str, Any] = _from_data(options, examples) | preset | given | {"task": examples.task}
    settings = Settings(**asdict(replace(options, **chosen)))
    if not settings.features and not has_vectors:
        raise TextnnError(
            "this model reads only word2vec vectors, and there are none: "
            "run `textnn embed` first, or give --vectors"
        )
    if examples.task == "regression" and (options.loss, options.class_weight) != ("log", "none"):
        raise TextnnError("--loss and --class-weight do not apply to regression")
    if options.patience is None:
        settings.patience = max(2, settings.epochs // 3)
    weights = (1.0, 0.9, 0.6) if has_few_labels(examples) else (1.0, 0.7, 1.0)
    shares = zip(FEATURE_GROUPS, weights, strict=True)
    settings.group_weights = tuple(share * (name in settings.features) for name, share in shares)
    # A table soon fits a few rows, leaving the vectors nothing to learn from. So this share of
    # the rows must be told from the vectors alone.
    settings.vectors_alone = has_vectors * min(0.4, 1000 / len(examples)) * has_few_labels(examples)
    return settings


def _from_data(options: TrainOptions, examples: Examples) -> dict[str, Any]:
    rows, outputs, large = len(examples), examples.targets.shape[1], is_large(examples)
    few = has_few_labels(examples)
    batch = 32 if rows < 2000 else 128 if rows < 100_000 else 512
    if options.batch_size is not None:
        batch = options.batch_size or rows
    passes = (3 if rows < 1_000_000 else 2) if large else 6
    least_steps = 200 if few else 500
    chosen = {
        "holdout": min(0.08 if large else 0.15, min(10_000, 2e7 / outputs) / rows),
        "hidden": (64,) if few else (128,),
        "features": FEATURE_GROUPS,
        "width": 32 if few else 128,
        "embedding_rate": 0.03,
        "vector_mean": "weighted",
        "learning_rate": _RATES[options.optimizer],
        "batch_size": batch,
        "epochs": max(passes, min(200, ceil(least_steps / ceil(rows / batch)))),
        "dropout": 0.3,
        "word_dropout": 0.5 if few else 0.3,
        "label_smoothing": 0.2 if few else 0.1,
        "adversarial": 0.25 if outputs == 2 else 0.12,
    }
    if examples.task == "multilabel":
        chosen |= {"label_smoothing": 0.03, "adversarial": 0.25}
        chosen["learning_rate"] = _RATES[options.optimizer] / 2
        if outputs > 200:
            chosen |= {"width": 256, "embedding_rate": 0.05}
    return chosen
