"""Every option of embedding and training, with its default, range and help."""

import re
from dataclasses import dataclass, fields
from functools import partial
from itertools import combinations

from textnn.support.declare import FROM_DATA, Declared, Group, option
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

MAX_SEED = 2**31 - 1
WANTED_PRECISION = 0.95
FEATURE_GROUPS = ("words", "pairs", "chars")
ENCODER_MODES = ("never", "unsure", "always")
DEVICES = ("cpu", "gpu")
SHARES = ("accuracy", "micro_f1", "macro_f1", "precision_at_1", "r2")  # the more, the better
LABEL_SCORES = ("precision", "recall", "f1")
ERRORS = ("mae", "rmse", "calibration_error")
_ENCODER_HELP = "Add a sentence encoder: english, multilingual, a Hugging Face name or a folder."

word2vec = partial(option, group=Group.VECTORS)
goal = partial(option, group=Group.TASK)
network = partial(option, group=Group.NETWORK)
inputs = partial(option, group=Group.FEATURES)
pretrained = partial(option, group=Group.ENCODER)
learning = partial(option, group=Group.LEARNING)
restraint = partial(option, group=Group.REGULARISATION)
answers = partial(option, group=Group.ANSWERS)


@dataclass(frozen=True)
class EmbedOptions(Declared):
    algorithm: str = word2vec("cbow", str, "What word2vec predicts.", choices=("cbow", "skipgram"))
    width: int = word2vec(64, int, "The dimension of the word vectors.", low=2, high=2000)
    window: int = word2vec(10, int, "Words of context on each side.", low=1, high=1000)
    min_count: int | None = word2vec(FROM_DATA, int, "Leave out words seen fewer times.", low=1)
    max_words: int = word2vec(500_000, int, "Keep at most this many words.", low=1, high=3_000_000)
    negatives: int = word2vec(3, int, "Negative samples for each word.", low=1, high=1000)
    sample: float | None = word2vec(
        FROM_DATA,
        float,
        "Thin out words above this share of the corpus; 0 keeps all.",
        low=0,
        high=1,
    )
    rate: float | None = word2vec(
        FROM_DATA, float, "The starting learning rate.", low=1e-6, high=10
    )
    epochs: int | None = word2vec(FROM_DATA, int, "Passes over the corpus.", low=1)
    seed: int | None = option(
        None, int, "Make the run repeatable; implies --threads 1.", low=0, high=MAX_SEED
    )
    threads: int | None = option(
        None, int, "Training threads.  [default: one for each core]", low=1, high=256
    )


@dataclass(frozen=True)
class TrainOptions(Declared):
    """None leaves an option to textnn.training.recipe, which looks at the data."""

    seed: int = option(0, int, "The same seed gives the same model.", low=0, high=MAX_SEED)
    device: str = option(
        "auto", str, "Where the MLP and any encoder run.", choices=("auto", *DEVICES)
    )
    preset: str = network(
        "default",
        str,
        "textbook is the plain mean of frozen word2vec vectors into an MLP.",
        choices=("default", "textbook"),
    )

    task: str | None = goal(
        FROM_DATA,
        str,
        "What to predict.",
        choices=("binary", "multiclass", "multilabel", "multitarget", "regression"),
    )
    class_weight: str = goal(
        "none", str, "balanced makes each class count equally.", choices=("none", "balanced")
    )
    label_names: bool = goal(True, bool, "With few rows a class, learn from the labels' names too.")
    holdout: float | None = option(
        FROM_DATA,
        float,
        "Hold out this share of the rows for validation; 0 skips validation.",
        group=Group.VALIDATION,
        low=0,
        high=0.5,
    )

    hidden: tuple[int, ...] | None = network(
        FROM_DATA,
        int,
        "Hidden layers' widths, as in 256,64; none gives logistic regression.",
        listed=True,
        low=1,
        high=16384,
    )
    activation: str = network(
        "relu", str, "The hidden layers' activation.", choices=("relu", "tanh", "sigmoid")
    )
    initializer: str = network(
        "glorot_uniform",
        str,
        "How the weights are initialised.",
        choices=("glorot_uniform", "glorot_normal", "he_uniform", "he_normal", "orthogonal"),
    )
    loss: str = network(
        "log",
        str,
        "The loss to minimise. Regression always uses squared error.",
        choices=("log", "hinge", "perceptron"),
    )

    features: tuple[str, ...] | None = inputs(
        FROM_DATA,
        str,
        "Which of words, pairs and chars get learned embeddings, or none.",
        listed=True,
        choices=FEATURE_GROUPS,
    )
    width: int | None = inputs(FROM_DATA, int, "The embeddings' dimension.", low=1, high=1024)
    embedding_rate: float | None = inputs(
        FROM_DATA, float, "The embedding table's own Adagrad rate, whatever the optimizer.", low=0
    )
    vector_mean: str | None = word2vec(
        FROM_DATA,
        str,
        "How word vectors are averaged: weighted gives common words less weight.",
        choices=("weighted", "plain"),
    )

    encoder: str | None = pretrained(None, str, _ENCODER_HELP, metavar="MODEL")
    use_encoder: str = pretrained(
        "unsure",
        str,
        "Which texts go through the encoder in prediction. With never, it only helps in training.",
        choices=ENCODER_MODES,
    )
    fine_tune: bool = pretrained(
        False, bool, "Train the encoder too, and keep that if it helps. Slow without a GPU."
    )

    optimizer: str = learning(
        "adam", str, "The update rule.", choices=("adam", "sgd", "adagrad", "adadelta", "rmsprop")
    )
    learning_rate: float | None = learning(FROM_DATA, float, "The starting learning rate.", low=0)
    momentum: float = learning(0.9, float, "The momentum of sgd.", low=0, high=1)
    decay: str = learning(
        "linear", str, "How the learning rates fall to zero.", choices=("linear", "cosine", "none")
    )
    batch_size: int | None = learning(FROM_DATA, int, "Rows in a step; 0 means all.", low=0)
    epochs: int | None = learning(FROM_DATA, int, "The most passes over the rows.", low=1)

    l1: float = restraint(0.0, float, "L1 penalty on the MLP's weights.", low=0)
    l2: float = restraint(0.0, float, "L2 penalty on the MLP's weights.", low=0)
    dropout: float | None = restraint(
        FROM_DATA, float, "The share of hidden units to drop.", low=0, high=0.99
    )
    word_dropout: float | None = restraint(
        FROM_DATA,
        float,
        "The share of words, pairs and character n-grams to drop.",
        low=0,
        high=0.99,
    )
    label_smoothing: float | None = restraint(
        FROM_DATA, float, "Label smoothing, for log loss.", low=0, high=0.9
    )
    adversarial: float | None = restraint(
        FROM_DATA,
        float,
        "The size of the adversarial perturbation, relative to the averaged embedding.",
        low=0,
        high=1,
    )
    early_stopping: bool = restraint(True, bool, "Stop when the validation loss rises.")
    patience: int | None = restraint(FROM_DATA, int, "Stop after this many worse epochs.", low=1)


@dataclass(frozen=True)
class DiscoverOptions(Declared):
    classes: int | None = option(
        None,
        int,
        "How many to find.  [default: the best of 3 to 40]",
        low=2,
        high=1000,
        metavar="N",
    )
    encoder: str | None = option(None, str, _ENCODER_HELP, metavar="MODEL")
    seed: int = option(0, int, "The same seed gives the same classes.", low=0, high=MAX_SEED)


@dataclass(frozen=True)
class SessionOptions(Declared):
    encoder: str | None = option(None, str, _ENCODER_HELP, metavar="MODEL")
    task: str | None = option(
        FROM_DATA, str, "Whether a text takes several labels.", choices=("multiclass", "multilabel")
    )
    seed: int | None = option(None, int, "Ask in a repeatable order.", low=0, high=MAX_SEED)


@dataclass(frozen=True)
class Rule(Declared):
    """Which labels a prediction shows."""

    k: int | None = answers(None, int, "Show this many labels, best first.", low=1)
    threshold: float | None = answers(
        None, float, "Show only labels with at least this probability.", low=0, high=1, metavar="P"
    )
    precision: float | None = answers(
        None,
        float,
        "Answer only where at least this share will be right, by the model's own validation.",
        low=0,
        high=1,
        metavar="FRACTION",
    )
    recall: float | None = answers(
        None,
        float,
        "With --only, keep at least this share of the label's records, by that validation.",
        low=0,
        high=1,
        metavar="FRACTION",
    )
    only: tuple[str, ...] = answers(
        (),
        str,
        "Keep just the records that pass --threshold, --precision or --recall for this label.",
        metavar="LABEL",
        repeated=True,
    )
    score: tuple[str, ...] = answers(
        (), str, "Show this label's probability, whatever its rank.", metavar="LABEL", repeated=True
    )
    all_scores: bool = answers(False, bool, "Show every label's probability.")

    @property
    def given(self) -> list[str]:
        """The names of the options that are set."""
        return [one.name for one in fields(self) if getattr(self, one.name) != one.default]

    @property
    def promise(self) -> tuple[str, float] | None:
        """The measure to promise and its share."""
        if self.recall is not None:
            return "recall", self.recall
        return None if self.precision is None else ("precision", self.precision)

    @property
    def shows_scores(self) -> bool:
        """Whether an answer's labels were asked for, and are not the model's choice."""
        return bool(self.all_scores or self.score)

    def conflict(self) -> str | None:
        """Say why these options do not go together, if they do not."""
        given = set(self.given)
        if self.precision is not None and self.k not in (None, 1):
            return f"{Option('precision')} picks the labels, so it does not go with {Option('k')}"
        for one, other in RULE_CLASHES + ([] if self.only else CLASHES_WITHOUT_ONLY):
            if {one, other} <= given:
                return f"give {Option(one)} or {Option(other)}, not both"
        if self.only and self.threshold is None and not self.promise:
            return (
                f"{Option('only')} needs {Option('threshold')}, {Option('precision')} "
                f"or {Option('recall')}"
            )
        if self.recall is not None and not self.only:
            return f"{Option('recall')} is promised for a label: name it with {Option('only')}"
        return None


RULE_CLASHES = [
    *combinations(("threshold", "precision", "recall"), 2),
    *(("k", other) for other in ("only", "score", "all_scores")),
    ("score", "all_scores"),
]
CLASHES_WITHOUT_ONLY = [("precision", "score"), ("precision", "all_scores")]


class FoundFile(str):
    """The path of word vectors that a command found by itself, and uses only if they help."""


def parse_size(size: str) -> int:
    """Return the bytes that a text such as 500kB or 1.5MB stands for."""
    if not (parts := re.fullmatch(r"(\d+\.?\d*) ?([kmg]?)(i?)b?", size.lower())):
        raise TextnnError(f"write a size such as 500kB or 1.5MB, not {size!r}")
    return int(float(parts[1]) * (1024 if parts[3] else 1000) ** " kmg".index(parts[2] or " "))
