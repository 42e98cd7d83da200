"""What the current model offers a labeller: predictions, texts to ask about, and progress."""

from dataclasses import dataclass
from statistics import fmean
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
    score: str | None  # in words; None if the model was not validated
    coverages: dict[float, float]  # of the corpus, at each precision that it can promise
    goals: dict[float, float]  # the labelled rows that it may take to promise another

    @classmethod
    def of(cls, model: Model, texts: Texts, rows: int) -> Self:
        """The model has learned from so many labelled `rows`."""
        chunks = model.map(Model.outputs, texts, 1)
        outputs = Outputs(*map(np.concatenate, zip(*chunks, strict=True)))
        order = np.argsort(sureness(model, outputs), kind="stable")
        # One text that confuses two classes teaches about as much as several. So among the least
        # sure tenth, first ask about one text for each pair of top classes.
        pairs = np.sort(np.argpartition(-outputs.values[order], 1)[:, :2])
        is_first = np.zeros(len(order), bool)
        is_first[np.unique(pairs[: len(order) // 10], axis=0, return_index=True)[1]] = True
        order = np.append(order[is_first], order[~is_first])
        score, coverages, goals = None, {}, {}
        if found := model.about.validation:  # until then, its probabilities mean little
            score = f"{model.task.headline} {found.scores[model.task.headline]:.0%}"
            for precision in PRECISIONS:
                if (share := _coverage(model, texts, outputs, precision)) is not None:
                    coverages[precision] = share
                elif needed := rows_needed(outputs.values.max(1), precision):
                    goals[precision] = rows + (needed - found.rows) / RANDOM_SHARE
        return cls(model.labels, outputs.values, order.tolist(), score, coverages, goals)

    def status(self, rows: int) -> str:
        """Say how far the labelling has come, now that there are so many labelled rows."""
        if not self.score:
            return "No score yet"
        return " | ".join([self.score, *(self._reach(precision, rows) for precision in PRECISIONS)])

    def _reach(self, precision: float, rows: int) -> str:
        title = f"{precision:.0%} precision"
        if precision in self.coverages:
            return f"{title} covers {self.coverages[precision]:.0%}"
        if precision not in self.goals:
            return f"{title} is far off"
        more = max(self.goals[precision] - rows, _FEWEST_MORE)
        return f"{title} needs about {float(f'{more:.1g}'):,.0f} more"


def mean_chances(advice: list[Advice], row: int) -> dict[str, float]:
    """Average the models' probabilities for a text.

    The latest model may know a class that an older one lacks. That class keeps its probability,
    and the older model's classes share what is left.
    """
    given = [dict(zip(own.labels, own.probabilities[row].tolist(), strict=True)) for own in advice]
    merged = {label: chance for own in given for label, chance in own.items()}
    for own in given:
        lacking = {label: chance for label, chance in merged.items() if label not in own}
        left = max(1 - sum(lacking.values()), 0)
        own |= {label: chance * left for label, chance in own.items()} | lacking
    return {label: fmean(own[label] for own in given) for label in merged}


def _coverage(model: Model, texts: Texts, outputs: Outputs, precision: float) -> float | None:
    """Return the share of the corpus that `predict --precision` would answer, if it could."""
    promises = model.promises
    kind = CORPUS if promises and CORPUS in promises.steps else NEW
    if not promises or promises.threshold(precision, kind) is None:
        return None
    floors = thresholds(model, texts, Rule(precision=precision))
    return float((decide(outputs, 1, floors).counts > 0).mean())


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
