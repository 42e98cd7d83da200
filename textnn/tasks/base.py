"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.decisions import Decisions, Outputs, decide


class Saturation(NamedTuple):
    """Flattens high scores: above the knee, they rise with this slope, which is at most 1."""

    knee: float
    slope: float


def saturated(scores: Floats, saturation: Saturation | None) -> Floats:
    """Flatten the high scores, in place."""
    if saturation is None:
        return scores
    gentler = scores * np.float32(saturation.slope)
    gentler += saturation.knee * (1 - saturation.slope)
    return np.minimum(scores, gentler, out=scores)


class Calibration(NamedTuple):
    """A scale (inverse temperature), a shift along `Task.direction`, and then any saturation."""

    scale: Any = 1.0  # one number, or one for each label; and so is the shift
    shift: Any = 0.0
    loss: float = np.inf
    saturation: Saturation | None = None

    def applied(self, scores: Floats, direction: Floats) -> Floats:
        return saturated(scores * np.float32(self.scale) + self.shift * direction, self.saturation)


class Target(NamedTuple):
    """One thing that a model predicts."""

    name: str  # empty where it is the only one
    task: "Task"
    block: slice  # its part of the model's labels and outputs


@dataclass(frozen=True)
class Task(ABC):
    """A task's fields are what it took from the data, and are stored with the model.

    The rows' `targets` are a sparse 0/1 matrix of rows by labels, or a column of numbers. Priors
    are their weighted means.
    """

    name: ClassVar[str]
    headline: ClassVar[str]  # the main score's name
    scores: ClassVar[tuple[str, ...]]  # the scores that --fail-under and --fail-over accept
    has_labels: ClassVar[bool] = True
    is_multilabel: ClassVar[bool] = False  # a row may have any number of labels
    smoothing: ClassVar[float] = 0.0  # the default label smoothing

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
    def targets(self) -> list[Target]:
        return [Target("", self, slice(None))]

    @property
    def finest(self) -> Target:
        """The target with the most labels."""
        return self.targets[0]

    @property
    def blocks(self) -> list[slice]:
        return [target.block for target in self.targets]

    def by_target(self, items: list[Any]) -> Any:
        """Hand a caller one item for each target: in a list only where there are several."""
        return items[0]

    def names(self, labels: Sequence[Any]) -> list[str]:
        """Return a unique string for each label."""
        return list(map(str, labels))

    def labelled_for(self, column: int, targets: Any) -> np.ndarray:
        """Mark the rows that say whether they have this label."""
        return np.ones(targets.shape[0], bool)

    def written(self, answer: Any, labels: Sequence[Any]) -> Any:
        """Turn one row's label numbers, or its number, into what a labelled file would hold."""
        return labels[answer[0]] if answer else None

    @abstractmethod
    def misfit(self, labels: Any) -> str | None:
        """Say why a stored task does not fit its model's labels, if it does not."""

    def shares(self, means: np.ndarray) -> np.ndarray:
        """Turn the targets' means into priors."""
        return means

    @abstractmethod
    def link(self, scores: Floats) -> np.ndarray:
        """Turn the MLP's scores into probabilities, or into the number predicted."""

    def decide(self, outputs: Outputs, k: int | None = None, threshold: Any = None) -> Decisions:
        """Choose the labels to show. There is one threshold, or one for each text."""
        return decide(outputs, k or 1, threshold)

    @abstractmethod
    def predicted(self, outputs: Outputs, classes: np.ndarray) -> np.ndarray:
        """Return what `predict` gives Python callers. `classes` has all the labels."""

    @abstractmethod
    def doubts(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Measure how far the outputs contradict each row's dense targets."""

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
        may_saturate: bool = False,
    ) -> Calibration:
        """Fit the scores of held-out rows to their dense targets."""

    def calibrating(self, targets: np.ndarray) -> np.ndarray:
        """Mark the held-out rows whose dense targets can calibrate: not those of unknown labels."""
        return np.ones(len(targets), bool)

    def carried_over(self, calibration: Calibration, before: "Task") -> Calibration:
        """Adapt a calibration that was made before --refit brought more labels."""
        return calibration

    def with_cutoff(self, values: np.ndarray, targets: np.ndarray) -> Self:
        """Return the task with the cutoff that suits these calibrated, held-out answers."""
        return self

    @abstractmethod
    def score(self, targets: Any, predicted: Any) -> float:
        """Return the headline score of answers that have the form of the targets."""

    def merits(self, targets: Any, predicted: Any) -> np.ndarray:
        """Score each row, for paired comparisons: its F1, which for one label is 1 or 0."""
        hits = predicted.multiply(targets).sum(axis=1)
        return 2 * hits / np.maximum((predicted + targets).sum(axis=1), 1)
