"""Several targets, each with exactly one label a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Floats
from textnn.tasks.base import Calibration, Target, Task
from textnn.tasks.decisions import Decisions, Outputs
from textnn.tasks.hierarchies import reconcile
from textnn.tasks.multiclass import MultiClass

END = ""  # the label of a level that a path does not reach
_ONE = MultiClass()


class Hierarchy(NamedTuple):
    """Targets whose labels occur together in only some combinations, called paths."""

    targets: Sequence[int]
    paths: Sequence[Sequence[int]]  # the label numbers of each path


@dataclass(frozen=True)
class MultiTarget(Task):
    """The MLP scores every target's labels side by side, and each target has its own softmax.

    A row with no label for a target teaches nothing about that target, and is not scored on it.
    """

    name = "multitarget"
    headline = "accuracy"
    scores = ("accuracy", "micro_f1", "macro_f1", "calibration_error")
    smoothing = _ONE.smoothing

    target_names: Sequence[str] = ()
    # The target of each label. They are sorted, except that labels which the model lacks come last.
    owners: Sequence[int] = ()
    hierarchies: Sequence[Hierarchy] = ()
    reconciled: bool = True  # whether their levels' probabilities agree, as from format 5 on

    @cached_property
    def targets(self) -> list[Target]:
        edges = np.searchsorted(self.owners, range(len(self.target_names) + 1)).tolist()
        pairs = zip(self.target_names, pairwise(edges), strict=True)
        return [Target(name, _ONE, slice(*ends)) for name, ends in pairs]

    @property
    def finest(self) -> Target:
        return self.targets[np.bincount(self.owners).argmax()]

    def by_target(self, items: list[Any]) -> Any:
        return items

    def labelled_for(self, column: int, targets: Any) -> np.ndarray:
        return targets @ (np.array(self.owners) == self.owners[column]) > 0

    def written(self, answer: Any, labels: Sequence[Any]) -> Any:
        return {self.target_names[self.owners[at]]: labels[at] for at in answer}

    def misfit(self, labels: Any) -> str | None:
        owners, numbers = list(self.owners), set(range(len(self.target_names)))
        if len(owners) != len(labels) or owners != sorted(owners) or set(owners) != numbers:
            return "the labels do not fit the targets"
        for targets, paths in self.hierarchies:
            if np.array(owners)[np.array(paths)].tolist() != [targets] * len(paths):
                return "a hierarchy does not fit the labels"
        return next(filter(None, (_ONE.misfit(labels[block]) for block in self.blocks)), None)

    def names(self, labels: Sequence[Any]) -> list[str]:
        return [f"{self.target_names[at]}={x}" for at, x in zip(self.owners, labels, strict=True)]

    def decide(self, outputs: Outputs, k: int | None = None, threshold: Any = None) -> Decisions:
        """Give each text a place for each target, filled if its label reaches the threshold."""
        values, empty, known = outputs
        chosen = self.chosen(values)
        found = np.take_along_axis(values, chosen, 1)
        shown = ~empty[:, None] if threshold is None else known[:, None] & (found >= threshold)
        counts, unknown = np.full(len(values), chosen.shape[1]), np.count_nonzero(~(known | empty))
        return Decisions(counts, np.where(shown, chosen, -1).ravel(), found.ravel(), int(unknown))

    def predicted(self, outputs: Outputs, classes: np.ndarray) -> np.ndarray:
        """Return a column for each target, with None where a path ends early."""
        found = classes.astype(object)[self.chosen(outputs.values)]
        found[found == END] = None
        return found

    def doubts(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return _ONE.doubts(values, targets)

    def calibrating(self, targets: np.ndarray) -> np.ndarray:
        return _ONE.calibrating(targets)

    def chosen(self, probabilities: Floats) -> np.ndarray:
        """Return each row's label for each target. In a hierarchy, the likeliest path wins."""
        chosen = np.stack([b.start + probabilities[:, b].argmax(1) for b in self.blocks], 1)
        for targets, paths in self._paths:
            likelihoods = np.zeros((len(paths), len(probabilities)), np.float32)
            logs = np.log(np.maximum(probabilities.T, 1e-30), order="C")
            for target, level in zip(targets, paths.T, strict=True):
                likelihoods += self._weights[target] * logs[level]
            chosen[:, targets] = paths[likelihoods.argmax(0)]
        return chosen

    @cached_property
    def _paths(self) -> list[tuple[list[int], np.ndarray]]:
        return [(list(targets), np.array(paths)) for targets, paths in self.hierarchies]

    @cached_property
    def _weights(self) -> list[float]:
        """A hierarchy's upper levels mostly repeat what its finest says, so they count for less."""
        sizes, weights = np.bincount(self.owners), np.ones(len(self.target_names))
        for targets, _ in self._paths:
            weights[targets] = sizes[targets] / sizes[targets].max()
        return weights.tolist()

    def link(self, scores: Floats) -> np.ndarray:
        values = np.hstack([_ONE.link(scores[:, block]) for block in self.blocks])
        for levels, labels in self._levels if self.reconciled else ():
            reconcile(values, levels, labels)
        return values

    @cached_property
    def _levels(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each hierarchy's paths by level, coarsest first, and all the labels of those levels."""
        found = []
        for targets, paths in self._paths:
            order = np.argsort(np.bincount(self.owners)[targets], kind="stable")
            labels = np.flatnonzero(np.isin(self.owners, targets))
            found.append((np.ascontiguousarray(paths.T[order]), labels))
        return found

    def evidence(self, scores: Floats, columns: np.ndarray) -> np.ndarray:
        owners = np.array(self.owners)
        rivals = np.where(owners[columns][:, None] == owners, scores, -np.inf)
        return _ONE.evidence(rivals, columns)

    def margins(self, scores: Floats) -> np.ndarray:
        return np.min([_ONE.margins(scores[:, block]) for block in self.blocks], 0)

    def shares(self, means: np.ndarray) -> np.ndarray:
        return np.concatenate([means[block] / means[block].sum() for block in self.blocks])

    def floors(self, priors: np.ndarray, smoothing: float) -> Floats:
        return np.concatenate([_ONE.floors(priors[block], smoothing) for block in self.blocks])

    def smoothed(self, targets: Floats, floors: Floats, chances: Any) -> Floats:
        return np.hstack(
            [
                _ONE.smoothed(targets[:, b], floors[b], 1) * targets[:, b].any(1, keepdims=True)
                for b in self.blocks
            ]
        )

    def start(self, priors: np.ndarray, floors: Floats) -> Floats:
        return np.concatenate([_ONE.start(priors[block], floors[block]) for block in self.blocks])

    def direction(self, priors: np.ndarray) -> Floats:
        return np.concatenate([_ONE.direction(priors[block]) for block in self.blocks])

    def loss(self, keras: Any, kind: str, targets: Any, scores: Any) -> Any:
        losses = [
            _ONE.loss(keras, kind, targets[:, b], scores[:, b]) * keras.ops.sum(targets[:, b], 1)
            for b in self.blocks
        ]
        return sum(map(mul, self._weights, losses))

    def calibrate(
        self,
        scores: Floats,
        targets: np.ndarray,
        weights: Floats,
        direction: Floats,
        may_saturate: bool = False,
    ) -> Calibration:
        """Each target gets a scale and a shift of its own, given here for each of its labels."""
        found = [
            _ONE.calibrate(
                scores[:, b], targets[:, b], weights * targets[:, b].any(1), direction[b]
            )
            for b in self.blocks
        ]
        scales, shifts, losses = np.array([one[:3] for one in found], np.float32).T
        return Calibration(
            scales[list(self.owners)], shifts[list(self.owners)], float(losses.sum())
        )

    def carried_over(self, calibration: Calibration, before: Task) -> Calibration:
        assert isinstance(before, MultiTarget)
        if not np.ndim(calibration.scale):
            return calibration
        places = [before.blocks[target].start for target in self.owners]
        return calibration._replace(
            scale=calibration.scale[places], shift=calibration.shift[places]
        )

    def score(self, targets: Any, predicted: Any) -> float:
        """The share of rows that are right for every target."""
        return float(np.mean(self.merits(targets, predicted)))

    def merits(self, targets: Any, predicted: Any) -> np.ndarray:
        return 1.0 * (predicted.multiply(targets).sum(axis=1) == targets.sum(axis=1))
