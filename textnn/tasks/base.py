"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textnn.compiled import Floats


class Bend(NamedTuple):
    """Flattens high scores: above the knee, they rise with this slope, which is at most 1."""

    knee: float
    slope: float


def bent(scores: Floats, bend: Bend | None) -> Floats:
    """Bend the scores, in place."""
    if bend is None:
        return scores
    gentler = scores * np.float32(bend.slope)
    gentler += bend.knee * (1 - bend.slope)
    return np.minimum(scores, gentler, out=scores)


class Calibration(NamedTuple):
    """Calibrates scores: a scale (inverse temperature), a shift along `Task.direction`, a bend."""

    scale: Any = 1.0  # one number, or one for each label; and so is the shift
    shift: Any = 0.0
    loss: float = np.inf
    bend: Bend | None = None

    def applied(self, scores: Floats, direction: Floats) -> Floats:
        return bent(scores * np.float32(self.scale) + self.shift * direction, self.bend)


@dataclass(frozen=True)
class Task(ABC):
    """A task's fields are what it took from the data, and are stored with the model.

    Targets are a sparse 0/1 matrix of rows by labels, or a column of numbers. Priors are their
    weighted means.
    """

    name: ClassVar[str]
    headline: ClassVar[str]  # the main score's name
    scores: ClassVar[tuple[str, ...]]  # the scores that --fail-under and --fail-over accept
    has_labels: ClassVar[bool] = True
    is_multilabel: ClassVar[bool] = False  # a row may have any number of labels

    @property
    def cutoff(self) -> float | None:
        """The probability at which a label is assigned, unless the likeliest simply wins."""
        return None

    @property
    def digits(self) -> int:
        """The significant digits that an answer is printed with."""
        return 6

    @property
    def target_names(self) -> Sequence[str]:
        """The targets' names, where there are several."""
        return ()

    @property
    def blocks(self) -> list[slice]:
        """The labels of each target."""
        return [slice(None)]

    def names(self, labels: Sequence[Any]) -> list[str]:
        """Return a unique string for each label."""
        return list(map(str, labels))

    def shares(self, means: np.ndarray) -> np.ndarray:
        """Turn the targets' means into priors."""
        return means

    @abstractmethod
    def link(self, scores: Floats) -> np.ndarray:
        """Turn the MLP's scores into probabilities, or into the number predicted."""

    def evidence(self, scores: Floats, columns: np.ndarray) -> np.ndarray:
        """Return what explanations measure: the log-odds of each row's label, or the number."""
        return scores[np.arange(len(scores)), columns]

    def margins(self, scores: Floats) -> np.ndarray:
        """Return how far, in log-odds, each row's answer is from changing."""
        return np.zeros(len(scores), np.float32)

    def fitted(self, targets: Any) -> Self:
        """Return the task fitted to these training targets."""
        return self

    def for_loss(self, targets: Any) -> Any:
        """Return the targets as the loss takes them."""
        return targets

    def floors(self, priors: np.ndarray, smoothing: float) -> Floats:
        """Return each label's smoothed target in a row that lacks that label."""
        return np.zeros(len(priors), np.float32)

    def smoothed(self, targets: Floats, floors: Floats, chances: Any) -> Floats:
        """Apply label smoothing. `chances` are the labels' sampling probabilities, or 1."""
        return targets

    def start(self, priors: np.ndarray, floors: Floats) -> Floats:
        """Return a fixed bias that is added to the MLP's scores, in training and in prediction."""
        return np.zeros(len(priors), np.float32)

    def handicap(self, priors: np.ndarray) -> Floats:
        """Return the logit adjustment, which is added to the MLP's scores in training only."""
        return np.zeros(len(priors), np.float32)

    @abstractmethod
    def loss(self, keras: Any, kind: str, targets: Any, scores: Any) -> Any:
        """Return each row's loss, as a Keras tensor."""

    def direction(self, priors: np.ndarray) -> Floats:
        """Return the direction in which calibration may shift the scores."""
        return np.zeros(len(priors), np.float32)

    @abstractmethod
    def calibrate(
        self,
        scores: Floats,
        targets: np.ndarray,
        weights: Floats,
        direction: Floats,
        may_bend: bool = False,
    ) -> Calibration:
        """Fit the scores of held-out rows to their dense targets."""

    def carried_over(self, calibration: Calibration, before: "Task") -> Calibration:
        """Adapt a calibration that was made before --refit brought more labels."""
        return calibration

    def decided(self, values: np.ndarray, targets: np.ndarray) -> Self:
        """Return the task with the cutoff that suits these calibrated, held-out answers."""
        return self

    @abstractmethod
    def score(self, targets: Any, predicted: Any) -> float:
        """Return the headline score of answers that have the form of the targets."""

    def merits(self, targets: Any, predicted: Any) -> np.ndarray:
        """Score each row, for paired comparisons: its F1, which for one label is 1 or 0."""
        hits = predicted.multiply(targets).sum(axis=1)
        return 2 * hits / np.maximum((predicted + targets).sum(axis=1), 1)
