"""The recipe: a value for each option that the user left open.

A value adapts to the data only where a constant did clearly worse on validation splits, or cost
time. docs/method.md gives the reasons.
"""

from dataclasses import asdict, dataclass, fields
from math import ceil
from typing import Any

import numpy as np

from textnn.averages.counting import Pruning
from textnn.averages.table import NARROW_WIDTH
from textnn.data.examples import Examples
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command, Option
from textnn.support.options import FEATURE_GROUPS, TrainOptions
from textnn.training.sizes import bulk, effective_classes, recurrence

_RATES = {"adam": 0.004, "rmsprop": 0.004, "sgd": 0.05, "adagrad": 0.1, "adadelta": 2.0}
_TEXTBOOK = {
    "features": (),
    "vector_mean": "plain",
    "hidden": (128,),
    "label_smoothing": 0.0,
    "epochs": 40,
}
_PRESETS: dict[str, dict[str, Any]] = {"default": {}, "textbook": _TEXTBOOK}


@dataclass(frozen=True, kw_only=True)
class Settings(TrainOptions):
    """Every option's final value (only `holdout` may be None), and settings with no option."""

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
    relevance_prior: float  # in texts
    relevance_power: float
    repeats_dropout: float  # the word dropout that a rare class's rows approach with more repeats
    adagrad_start: float  # where the tables' sums of squares begin
    pruning: Pruning
    vectors_alone: float  # the share of rows that see only the word vectors
    lag: int  # the steps by which the tables' updates trail the Keras step

    def __post_init__(self) -> None:
        """The options were checked when they were given."""

    def options(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(TrainOptions)}


def _recipe(options: TrainOptions, examples: Examples) -> dict[str, Any]:
    rows, size, classes = len(examples), bulk(examples), effective_classes(examples)
    support = examples.informative.texts.size / classes  # bytes a class

    # Passes fall with the size, and further once the rows are many for each class too.
    passes = _curve(size, {0.6: 6, 1.6: 3})
    passes = min(passes, _curve(rows / max(classes, 200), {125: 6, 500: 2.4, 2500: 1}))
    if examples.synthetic is not None:  # more passes would memorise wrong pseudo-labels
        passes = min(passes, 4)
    # Small data gets its steps from smaller batches first, and only then from more passes.
    least_steps = _curve(classes, {2: 200, 8: 500})
    batch = int(np.clip(rows * passes / least_steps, 32, _curve(rows, {70_000: 128, 1e6: 1024})))
    if options.batch_size is not None:
        batch = options.batch_size or rows
    epochs = max(round(passes), min(200, ceil(least_steps / ceil(rows / batch))))

    # Few classes overfit sooner, and a row that is seen only once cannot be overfitted.
    risk = float(np.interp(max(options.epochs or 0, passes), (1.4, 3), (0, 1)))
    restraint = risk * _curve(classes, {2: 1.25, 20: 0.75})
    push = max(0.19 * restraint, risk * _curve(support, {600: 0.3, 3600: 0.1}))
    # Texts that will come again are worth memorising.
    novelty = 1 - recurrence(examples.labelled)

    # The kernels are quickest at multiples of 32. Two classes get a narrower table still.
    width = _multiple(32, _curve(classes, {4: 32, 8: 64, 20: 64, 32: 128, 150: 128, 400: 256}))
    is_binary = classes < 2.5 and examples.targets.shape[1] <= NARROW_WIDTH
    chosen: dict[str, Any] = {
        "features": FEATURE_GROUPS,
        "vector_mean": "weighted",
        "width": NARROW_WIDTH if is_binary else width,
        "hidden": (_multiple(16, _curve(classes, {4: 64, 32: 128, 128: 256})),),
        "batch_size": batch,
        "epochs": epochs,
        "learning_rate": _RATES[options.optimizer],
        "embedding_rate": 0.03,
        "label_smoothing": examples.task.smoothing,
        "dropout": round(0.32 * restraint, 2),
        "word_dropout": round((0.1 + 0.25 * novelty) * restraint, 2),
        # Each repeat of a rare class's row then has other terms, as a new row would.
        "repeats_dropout": 0.6 if options.word_dropout is None else options.word_dropout,
        "adversarial": round(push * novelty, 2),
        # With little text a class, most pairs occur once and by chance, and spelling counts more.
        "group_weights": (
            1.0,
            _curve(support, {600: 0.6, 6000: 0.9}),
            _curve(support, {2000: 1.25, 100_000: 0.75}),
        ),
        # With plenty, rare terms are mostly names, whose ties to the labels do not carry over.
        # Only a split by source shows that: a random one rewards them.
        "idf_power": _curve(support, {6e5: 0.7, 2e6: 0.4}),
        "relevance_prior": _curve(support, {6e5: 2, 2e6: 10}),
        # In a long text, most terms say nothing of the label.
        "relevance_power": _curve(examples.texts.size / rows, {100: 0.6, 600: 1}),
        # This damps the updates from texts that are already right. With thousands of labels, all
        # gradients are small, and would be damped too.
        "adagrad_start": _curve(classes, {400: 0.005, 10_000: 1e-5}),
        # In large data, rare terms and the spelling of common words only cost time.
        "pruning": Pruning(
            pair_texts=round(_curve(size, {0.5: 1, 1: 2})),
            gram_texts=round(_curve(size, {0.5: 2, 1: 10})),
            common_share=_curve(size, {0.6: 1, 1.6: 0.002}),
        ),
        "lag": int(size > 1),
        # The table soon memorises a few rows of a few classes, and the MLP then ignores vectors.
        "vectors_alone": min(0.4, 1000 / rows) * float(np.interp(classes, (4, 8), (1, 0))),
    }
    if examples.task.is_multilabel:  # each label has two classes, and only a few terms speak of it
        chosen |= {
            "adversarial": round(0.25 * risk * novelty, 2),
            "relevance_power": 1,
            "embedding_rate": 0.045,
        }
    return chosen


def second_options(options: TrainOptions, examples: Examples) -> TrainOptions:
    """Return the options of the MLP that reads the encoder's average."""
    rows, classes = len(examples), effective_classes(examples)
    batch = round(_curve(rows, {1000: 32, 4000: 128}))
    steps, hidden = _curve(classes, {2: 50, 50: 1400}), 512  # few classes overfit soon
    if examples.synthetic is not None:  # pseudo-labels are noisy, so fit them less closely
        steps, hidden = min(steps, 300), 256
    linear = rows * classes < 4000  # a hidden layer would overfit so few rows and classes
    return TrainOptions(
        seed=options.seed,
        class_weight=options.class_weight,
        label_names=options.label_names,
        features=(),
        hidden=() if linear else (hidden,),
        dropout=0.6,
        label_smoothing=0.03,
        learning_rate=0.01 if linear else 0.004,
        batch_size=batch,
        epochs=max(3, min(40, ceil(steps / ceil(rows / batch)))),
    )


def settings_for(options: TrainOptions, examples: Examples, has_vectors: bool) -> Settings:
    given = {name: value for name, value in asdict(options).items() if value is not None}
    chosen = _recipe(options, examples) | _PRESETS[options.preset] | given
    chosen = {"holdout": None, "patience": max(2, chosen["epochs"] // 3)} | chosen
    if not chosen["features"] and not has_vectors:
        raise TextnnError(
            "this model reads only word2vec vectors, and there are none: "
            f"run {Command('embed')} first, or give {Option('vectors')}"
        )
    if not examples.task.has_labels and (options.loss, options.class_weight) != ("log", "none"):
        raise TextnnError(
            f"{Option('loss')} and {Option('class_weight')} do not apply to regression"
        )
    groups = zip(FEATURE_GROUPS, chosen["group_weights"], strict=True)
    chosen["group_weights"] = tuple(
        weight * (name in chosen["features"]) for name, weight in groups
    )
    chosen["vectors_alone"] *= has_vectors
    # Held-out rows would choose an epoch from before the corrections have taken.
    chosen["early_stopping"] &= not len(examples.corrections())
    chosen["task"] = examples.task.name
    return Settings(**chosen)


def weighs_vectors(options: TrainOptions) -> bool:
    return (options.vector_mean or _PRESETS[options.preset].get("vector_mean")) != "plain"


def _curve(value: float, points: dict[float, float]) -> float:
    """Join the points by straight lines on logarithmic axes, and stay level beyond them."""
    xs, ys = np.log(list(points)), np.log(list(points.values()))
    return float(f"{np.exp(np.interp(np.log(max(value, 1e-9)), xs, ys)):.3g}")


def _multiple(step: int, value: float) -> int:
    return step * round(value / step)
