"""What the current model offers a labeller: predictions, texts to ask about, and progress."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textnn.compiled import Floats
from textnn.evaluation.thresholds import STRICT_CONFIDENCE, lower_bound
from textnn.model.model import Model
from textnn.model.promises import CORPUS, NEW
from textnn.model.rules import thresholds
from textnn.prediction.least_sure import sureness
from textnn.support.options import Rule
from textnn.tasks.decisions import Outputs, decide
from textnn.text.texts import Texts

PRECISIONS = (0.9, 0.95)
RANDOM_SHARE = 0.75  # the share of questions that are random texts; the rest are the least sure
_FEWEST_MORE = 20


@dataclass(frozen=True)
class Advice:
    labels: list[str]
    probabilities: Floats  # for each text of the corpus
    least_sure: list[int]  # rows of the corpus, in the order to ask about them
    status: str

    @classmethod
    def of(cls, model: Model, texts: Texts) -> Self:
        chunks = model.map(Model.outputs, texts, 1)
        outputs = Outputs(*map(np.concatenate, zip(*chunks, strict=True)))
        order = np.argsort(sureness(model, outputs), kind="stable")
        # One text that confuses two classes teaches about as much as several. So among the least
        # sure tenth, first ask about one text for each pair of top classes.
        pairs = np.sort(np.argpartition(-outputs.values[order], 1)[:, :2])
        is_first = np.zeros(len(order), bool)
        is_first[np.unique(pairs[: len(order) // 10], axis=0, return_index=True)[1]] = True
        order = np.append(order[is_first], order[~is_first])
        parts = ["No score yet"]
        if found := model.about.validation:
            parts = [f"{model.task.headline} {found.scores[model.task.headline]:.0%}"]
        parts += [_reach(model, texts, outputs, precision) for precision in PRECISIONS]
        return cls(model.labels, outputs.values, order.tolist(), " | ".join(parts))


def _reach(model: Model, texts: Texts, outputs: Outputs, precision: float) -> str:
    """Say what share of the corpus `predict --precision` would answer, or the labels it needs."""
    title, promises = f"{precision:.0%} precision", model.promises
    kind = CORPUS if promises and CORPUS in promises.steps else NEW
    if promises and promises.threshold(precision, kind) is not None:
        floors = thresholds(model, texts, Rule(precision=precision))
        answered = decide(outputs, 1, floors).counts > 0
        return f"{title} covers {answered.mean():.0%}"
    found = model.about.validation
    # Until it is validated, a model's probabilities mean little.
    chances = outputs.values.max(1) if found else np.array([(1 + precision) / 2])
    if (rows := rows_needed(chances, precision)) is None:
        return f"{title} is far off"
    more = max((rows - (found.rows if found else 0)) / RANDOM_SHARE, _FEWEST_MORE)
    return f"{title} needs about {float(f'{more:.1g}'):,.0f} more"


def rows_needed(chances: np.ndarray, precision: float) -> float | None:
    """Estimate how many random labelled rows would prove this precision at some threshold.

    `chances` holds each text's probability of being classified correctly.
    """
    shares = np.arange(1, 11) / 10
    ordered = np.sort(chances)[::-1]
    expected = np.array([ordered[: max(round(s * len(ordered)), 1)].mean() for s in shares])
    for rows in np.geomspace(10, 20_000, 80):
        right, wrong = rows * shares * expected, rows * shares * (1 - expected)
        if (lower_bound(right, wrong, STRICT_CONFIDENCE) >= precision).any():
            return rows
    return None
