"""Settles the options that the user left open, from what the data shows.

The values were chosen on validation splits; docs/method.md gives the reasons.
"""

from dataclasses import asdict, dataclass, fields
from math import ceil
from operator import mul
from typing import Any

from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.options import FEATURE_GROUPS, TrainOptions

_RATES = {"adam": 0.004, "rmsprop": 0.004, "sgd": 0.05, "adagrad": 0.1, "adadelta": 2.0}
_SECOND_STEPS = 1400
_TEXTBOOK = {
    "features": (),
    "vector_mean": "plain",
    "hidden": (128,),
    "label_smoothing": 0.0,
    "epochs": 40,
}


@dataclass(frozen=True, kw_only=True)
class Settings(TrainOptions):
    """The options with none left open but `holdout`, and the settings that have no option."""

    task: str
    hidden: tuple[int, ...]
    features: tuple[str, ...]
    width: int
    embedding_rate: float
    vector_mean: str
    learning_rate: float
    batch_size: int
    epochs: int
    dropout: float
    word_dropout: float
    label_smoothing: float
    adversarial: float
    patience: int

    group_weights: tuple[float, float, float]  # of words, pairs and n-grams
    idf_power: float
    relevance_power: float
    relevance_prior: float
    vectors_alone: float  # the share of rows that see only the word vectors

    def __post_init__(self) -> None:
        """The options were checked when they were given."""

    def options(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(TrainOptions)}


def is_large(examples: Examples) -> bool:
    """Whether training a second time would cost the user noticeably."""
    return len(examples) > 50_000 or examples.texts.size > 16e6


def has_few_labels(examples: Examples) -> bool:
    return examples.targets.shape[1] <= 4


def settle(options: TrainOptions, examples: Examples, has_vectors: bool) -> Settings:
    given = {name: value for name, value in asdict(options).items() if value is not None}
    preset: dict[str, Any] = _TEXTBOOK if options.preset == "textbook" else {}
    chosen: dict[str, Any] = (
        _from_data(options, examples) | preset | given | {"task": examples.task.name}
    )
    chosen = {"holdout": None, "patience": max(2, chosen["epochs"] // 3)} | chosen
    if not chosen["features"] and not has_vectors:
        raise TextnnError(
            "this model reads only word2vec vectors, and there are none: "
            "run `textnn embed` first, or give --vectors"
        )
    if not examples.task.has_labels and (options.loss, options.class_weight) != ("log", "none"):
        raise TextnnError("--loss and --class-weight do not apply to regression")
    return Settings(**chosen, **_without_options(chosen["features"], examples, has_vectors))


def second_options(options: TrainOptions, rows: int) -> TrainOptions:
    """Return the options of the MLP that reads the encoder's average of so many rows."""
    batch = 32 if rows < 2000 else 128
    return TrainOptions(
        seed=options.seed,
        class_weight=options.class_weight,
        features=(),
        hidden=(512,),
        dropout=0.7,
        label_smoothing=0.03,
        learning_rate=0.004,
        batch_size=batch,
        epochs=max(4, min(40, ceil(_SECOND_STEPS / ceil(rows / batch)))),
    )


def _without_options(
    features: tuple[str, ...], examples: Examples, has_vectors: bool
) -> dict[str, Any]:
    few, rows = has_few_labels(examples), len(examples)
    shares, idf_power, relevance_power, relevance_prior = (1.0, 0.7, 1.0), 0.7, 0.5, 2
    vectors_alone = 0.0
    if few:
        shares = (1.0, 0.9, 0.6)
        if rows >= 15_000:  # a term's tie to the labels now says more than its rarity
            idf_power, relevance_power, relevance_prior = 0.4, 1.0, 10
        elif has_vectors:
            # A table soon fits a few rows, leaving the vectors nothing to learn from. So this
            # share of the rows must be told from the vectors alone.
            vectors_alone = min(0.4, 1000 / rows)
    elif _is_tagging(examples):
        shares, relevance_power = (1.0, 0.6, 1.5), 1.0
    used = (name in features for name in FEATURE_GROUPS)
    return {
        "group_weights": tuple(map(mul, shares, used)),
        "idf_power": idf_power,
        "relevance_power": relevance_power,
        "relevance_prior": relevance_prior,
        "vectors_alone": vectors_alone,
    }


def _is_tagging(examples: Examples) -> bool:
    return examples.task.several and examples.targets.shape[1] > 200


def _from_data(options: TrainOptions, examples: Examples) -> dict[str, Any]:
    rows, outputs, large = len(examples), examples.targets.shape[1], is_large(examples)
    few = has_few_labels(examples)
    # With long texts a pass costs more than its steps, so more steps come from smaller batches.
    small = rows < (8000 if examples.texts.size > 400 * rows else 2000)
    batch = 32 if small else 128 if rows < 100_000 else 256 if rows < 1_000_000 else 1024
    if options.batch_size is not None:
        batch = options.batch_size or rows
    passes = (3 if rows < 1_000_000 and examples.texts.size < 2e8 else 2) if large else 6
    least_steps = 200 if few else 500 if outputs <= 100 or _is_tagging(examples) else 1200
    chosen: dict[str, Any] = {
        "hidden": (64 if few else 128 if outputs <= 40 else 192 if outputs <= 100 else 256,),
        "features": FEATURE_GROUPS,
        "width": 8 if outputs <= 2 else 32 if few else 128,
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
    if examples.task.has_labels and not examples.task.several and few:
        # Smoothing gives each class a floor, which must not dwarf a rare class's own share.
        rarest = float(examples.targets.sum(axis=0).min()) / rows
        chosen["label_smoothing"] = round(min(0.2, max(0.02, 2 * outputs * rarest)), 2)
    if examples.task.several:
        chosen |= {"label_smoothing": 0.03, "adversarial": 0.25}
        chosen["learning_rate"] = _RATES[options.optimizer] / 2
    if _is_tagging(examples):
        chosen |= {"width": 256, "embedding_rate": 0.05, "word_dropout": 0.2}
    return chosen
