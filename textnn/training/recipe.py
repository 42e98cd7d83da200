"""Settles the options that the user left open, from what the data shows.

The values were chosen on validation splits; docs/method.md gives the reasons.
"""

from dataclasses import asdict, dataclass, fields
from math import ceil
from operator import mul
from typing import Any

import numpy as np

from textnn.averages.counting import Pruning
from textnn.averages.table import NARROW_WIDTH
from textnn.data.examples import Examples
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command, Option
from textnn.support.options import FEATURE_GROUPS, TrainOptions
from textnn.text.index import distinct

FEW_ROWS = 20
_SCARCE_PUSH = 0.3
_LEAST_COLUMNS_WIDTH = 32  # interactions of columns need room, even with two classes
_RATES = {"adam": 0.004, "rmsprop": 0.004, "sgd": 0.05, "adagrad": 0.1, "adadelta": 2.0}
_SPELLING_SHARES: dict[float, float] = {2: 0.7, 20: 1, 150: 1, 400: 1.5}
_SECOND_STEPS: dict[float, float] = {2: 50, 50: 1400}  # by classes; few classes overfit soon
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
    relevance_power: float
    relevance_prior: float  # in texts
    vectors_alone: float  # the share of rows that see only the word vectors
    pruning: Pruning
    adagrad_start: float
    lag: int  # the steps by which the tables' updates trail the Keras step

    def __post_init__(self) -> None:
        """The options were checked when they were given."""

    @property
    def columns_width(self) -> int:
        return max(self.width, _LEAST_COLUMNS_WIDTH)

    def options(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(TrainOptions)}


def bulk(examples: Examples) -> float:
    """How much data there is. At 1, training a second time would cost the user noticeably."""
    return max(len(examples) / 50_000, examples.texts.size / 16e6)


def is_large(examples: Examples) -> bool:
    return bulk(examples) > 1


def has_few_rows(examples: Examples) -> bool:
    """Whether the typical label has few rows."""
    if not examples.task.has_labels or is_large(examples):
        return False
    return bool(np.median(examples.classes().sum(axis=0)) < FEW_ROWS)


def effective_classes(examples: Examples) -> float:
    """Count classes so that equal ones count in full, and a stray label hardly at all."""
    sizes = examples.classes().sum(axis=0)
    return float(np.sqrt(sizes).sum() ** 2 / max(sizes.sum(), 1))


def _scarcity(options: TrainOptions, examples: Examples) -> float:
    """1 with up to ten labelled rows a class, falling to 0 at thirty. Only for one label a row."""
    if examples.task.is_multilabel or not examples.task.has_labels:
        return 0.0
    # An encoder's pseudo-labels are accurate, so they need no extra regularisation.
    if options.encoder and examples.synthetic is not None:
        return 0.0
    own = examples.labelled
    return float(np.interp(len(own) / max(effective_classes(own), 1), (10, 30), (1, 0)))


def _recurrence(examples: Examples) -> float:
    """0 for most data, rising to 1 where most rows repeat another row's text and label."""
    if not (rows := examples.labelled).texts_recur:
        return 0.0
    with_labels = rows.fingerprints + rows.first_classes().astype(np.uint64)
    agreeing = 1 - len(distinct(with_labels)) / len(rows)
    return float(np.interp(agreeing, (0.6, 0.8), (0, 1)))


def _curve(value: float, points: dict[float, float]) -> float:
    """Join the points by straight lines on logarithmic axes, and stay level beyond them."""
    xs, ys = np.log(list(points)), np.log(list(points.values()))
    return float(f"{np.exp(np.interp(np.log(max(value, 1e-9)), xs, ys)):.3g}")


def _multiple(step: int, value: float) -> int:
    return step * round(value / step)


def settle(options: TrainOptions, examples: Examples, has_vectors: bool) -> Settings:
    given = {name: value for name, value in asdict(options).items() if value is not None}
    preset = _PRESETS[options.preset]
    scarcity = _scarcity(options, examples)
    chosen: dict[str, Any] = (
        _from_data(options, examples, scarcity) | preset | given | {"task": examples.task.name}
    )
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
    others = _without_options(chosen["features"], examples, has_vectors, scarcity)
    return Settings(**chosen, **others)


def weighs_vectors(options: TrainOptions) -> bool:
    return (options.vector_mean or _PRESETS[options.preset].get("vector_mean")) != "plain"


def second_options(options: TrainOptions, examples: Examples) -> TrainOptions:
    """Return the options of the MLP that reads the encoder's average."""
    rows = len(examples)
    batch = round(_curve(rows, {1000: 32, 4000: 128}))
    classes = effective_classes(examples)
    steps = _curve(classes, _SECOND_STEPS)
    hidden = 512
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


def _without_options(
    features: tuple[str, ...], examples: Examples, has_vectors: bool, scarcity: float
) -> dict[str, Any]:
    rows, size, classes = len(examples), bulk(examples), effective_classes(examples)
    several = examples.task.is_multilabel
    # With many classes, one word often decides the label, so spelling gets more weight and word
    # pairs less. Sentiment, with its few classes, depends on pairs. In a handful of rows, most
    # pairs occur once and by chance.
    pairs = round(_curve(classes, {150: 0.9, 400: 0.6}) * (1 - 0.3 * scarcity), 3)
    shares = 1.0, pairs, _curve(classes, _SPELLING_SHARES)
    used = (name in features for name in FEATURE_GROUPS)
    # In a long text, or one with several labels, most terms say nothing of a given label.
    relevance_power = 1.0 if several else _curve(examples.texts.size / rows, {100: 0.5, 600: 1})
    # The embedding table soon memorises a small training set, and the MLP then ignores the word
    # vectors. So this share of the rows is classified from the vectors alone. That helps only with
    # a few classes.
    vectors_alone = min(0.4, 1000 / rows) * float(np.interp(classes, (4, 8), (1, 0)))
    # Given plenty of text a class, rare terms are mostly names, whose ties to the labels do not
    # carry over to new texts. Only a split by source shows that: a random one rewards them.
    plenty = examples.texts.size / max(classes, 2)
    return {
        "idf_power": _curve(plenty, {6e5: 0.7, 2e6: 0.4}),
        "relevance_prior": _curve(plenty, {6e5: 2, 2e6: 10}) - scarcity,
        "group_weights": tuple(map(mul, shares, used)),
        "relevance_power": relevance_power,
        # If Adagrad's accumulator starts at zero, a term's first update is full-sized however small
        # the gradient. That helps with a few rows a class, where most terms occur only once.
        "adagrad_start": float(np.interp(rows / max(classes, 1), (5, 20), (0, 0.005))),
        "lag": int(is_large(examples)),
        "vectors_alone": vectors_alone * has_vectors,
        # In large data, rarer terms only slow prediction down,
        "pruning": Pruning(
            pair_texts=round(_curve(size, {0.5: 1, 1: 2})),
            gram_texts=round(_curve(size, {0.5: 2, 1: 10})),
            # and words in more than this share of the texts need no help from their spelling.
            common_share=_curve(size, {0.6: 1, 1.6: 0.002}),
        ),
    }


def _from_data(options: TrainOptions, examples: Examples, scarcity: float) -> dict[str, Any]:
    rows, outputs = len(examples), examples.targets.shape[1]
    size, classes = bulk(examples), effective_classes(examples)
    # At 1, rows are so many, in all and for each class, that a model can hardly overfit them.
    abundance = min(rows / 100_000, rows / max(classes, 1) / 500)
    passes = round(_curve(size, {0.6: 6, 1.6: 3, 8: 3, 20: 2}))
    if abundance >= 1:
        passes = 2 if abundance < 5 else 1
    if examples.task.target_names:  # the targets share one table, which then has more to learn
        passes = ceil(1.5 * passes)
    if examples.synthetic is not None:  # more passes would memorise wrong pseudo-labels
        passes = min(passes, 4)
    # Small data gets its steps from smaller batches first, and only then from more passes.
    least_steps = _curve(classes, {2: 200, 8: 500})
    full_batch = _curve(rows, {70_000: 128, 1e6: 1024})
    batch = int(np.clip(rows * passes / least_steps, 32, full_batch))
    if options.batch_size is not None:
        batch = options.batch_size or rows
    # The kernels are quickest at multiples of 32. Two classes get a narrower table still.
    width = _multiple(32, _curve(classes, {4: 32, 8: 64, 20: 64, 32: 128, 150: 128, 400: 256}))
    rate = _RATES[options.optimizer]
    chosen: dict[str, Any] = {
        "hidden": (_multiple(16, _curve(classes, {4: 64, 32: 128, 128: 256})),),
        "features": FEATURE_GROUPS,
        "width": NARROW_WIDTH if classes < 2.5 and outputs <= NARROW_WIDTH else width,
        "embedding_rate": _curve(classes, {150: 0.03, 400: 0.05}),
        "vector_mean": "weighted",
        "batch_size": batch,
        "epochs": max(passes, min(200, ceil(least_steps / ceil(rows / batch)))),
        "learning_rate": _curve(classes, {4: rate, 20: 1.25 * rate}),
        # A task with few classes overfits sooner, so it gets more regularisation.
        "dropout": _curve(classes, {2: 0.4, 20: 0.25}),
        "word_dropout": _curve(classes, {2: 0.45, 20: 0.25}),
        "label_smoothing": _curve(classes, {2: 0.15, 20: 0.1}),
        "adversarial": _curve(classes, {2: 0.25, 20: 0.12}),
    }
    # A handful of rows, and pseudo-labels made from them, would be memorised in a few steps.
    chosen["adversarial"] = max(chosen["adversarial"], round(_SCARCE_PUSH * scarcity, 3))
    if examples.task.is_multilabel:  # each label is a choice between two classes
        chosen |= {"label_smoothing": 0.03, "adversarial": 0.25, "learning_rate": rate / 2}
    if not examples.task.has_labels:
        chosen["adversarial"] = 0.12
    if abundance >= 1:
        chosen["adversarial"] = 0.0
    if (options.epochs or chosen["epochs"]) == 1 and abundance >= 1:  # no row is seen twice
        chosen |= {"dropout": 0.0, "word_dropout": 0.0, "hidden": (min(*chosen["hidden"], 128),)}
        chosen["embedding_rate"] = round(
            chosen["embedding_rate"] * _curve(classes, {2: 1, 20: 2}), 3
        )
    # Texts that will come again are worth memorising, so they get less regularisation.
    restraint = 1 - _recurrence(examples)
    for name, least in ("adversarial", 0), ("word_dropout", 0.1):
        chosen[name] = min(chosen[name], round(least + (chosen[name] - least) * restraint, 3))
    return chosen
