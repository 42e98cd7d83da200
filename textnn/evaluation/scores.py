"""The measures of a model, for validation and for `evaluate`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from textnn.compiled import Floats
from textnn.data.examples import Examples, indicator
from textnn.data.targets import one_target
from textnn.evaluation.thresholds import CONFIDENCE, Coverage, design_effect, lower_bound
from textnn.model.model import Model
from textnn.model.promises import NONE, PRECISIONS, STEPS, Steps
from textnn.support.threads import cores
from textnn.tasks import MultiTarget, Task
from textnn.tasks.decisions import Decisions, Outputs, decide
from textnn.tasks.multitarget import END

_CALIBRATION_BINS = 15
_LEAST_OFFERED = 0.05


@dataclass(frozen=True)
class Probabilities:
    """Some labels' probabilities in every row, whatever their rank."""

    columns: np.ndarray  # sorted
    values: Floats

    def __getitem__(self, rows: np.ndarray) -> "Probabilities":
        return Probabilities(self.columns, self.values[rows])

    def of(self, column: int) -> Floats:
        return self.values[:, self.columns.searchsorted(column)]


@dataclass(frozen=True)
class Judged:
    """A model's answers beside the right ones. An empty text has no answer."""

    examples: Examples
    best: np.ndarray  # each row's likeliest label, or -1
    confidence: np.ndarray  # its probability; for regression, the predicted number
    predicted: Any  # in the form of the targets
    known: np.ndarray  # whether the model knows anything in the text
    offered: Any = None  # multi-label or multi-target: each candidate label's probability
    probabilities: Probabilities | None = None

    @classmethod
    def of(
        cls, examples: Examples, chunks: Iterable[Outputs], task: Task, kept: Any = slice(None)
    ) -> "Judged":
        """`kept` selects the labels whose probabilities to keep, in order."""
        bests, confidences, knowns, parts, offers, values = [], [], [], [], [], []
        for outputs in _where_asked(chunks, examples) if examples.is_partial else chunks:
            values.append(outputs.values[:, kept])
            bests.append(np.where(outputs.empty, -1, outputs.values.argmax(1)))
            confidences.append(outputs.values.max(1))
            knowns.append(outputs.known)
            parts.append(task.decide(outputs))
            if task.is_multilabel:
                offers.append(decide(outputs, None, _LEAST_OFFERED))
        best, confidence, known = map(np.concatenate, (bests, confidences, knowns))
        if not task.has_labels:
            return cls(examples, best, confidence, confidence[:, None], known)
        predicted = _as_matrix(parts, examples)
        offered = _as_matrix(offers, examples) if offers else None
        if task.target_names:
            offered = _where_labelled(predicted, examples)
            predicted = offered.copy()
        predicted.data[:] = 1
        columns = np.arange(outputs.values.shape[1])[kept]
        probabilities = Probabilities(columns, np.concatenate(values) if values[1:] else values[0])
        return cls(examples, best, confidence, predicted, known, offered, probabilities)

    def __getitem__(self, rows: np.ndarray) -> "Judged":
        if rows.dtype == bool and rows.all():
            return self
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: p[rows] for name, p in parts.items() if p is not None})

    def with_answers_moved(self, columns: list[int]) -> "Judged":
        """Move the answers for label i to `columns[i]`, as when labels are renamed or merged."""
        homes, width = np.array(columns), self.examples.targets.shape[1]

        def moved(answers: Any) -> sparse.csr_array:
            return indicator(homes[answers.indices], answers.indptr, width, answers.data)

        best = np.where(self.best < 0, -1, homes[self.best])
        offered = None if self.offered is None else moved(self.offered)
        predicted = moved(self.predicted)
        return replace(self, best=best, predicted=predicted, offered=offered, probabilities=None)

    @cached_property
    def by_target(self) -> dict[str, "Judged"]:
        """Split a multi-target result into multi-class ones, each on its labelled rows."""
        found, task = {}, self.examples.task
        if not isinstance(task, MultiTarget):
            return {}
        for target, name in enumerate(task.target_names):
            examples, rows = one_target(self.examples, target)
            own = self.offered[rows][:, np.array(task.owners) == target]
            best, confidence = np.full(len(rows), -1), np.zeros(len(rows), np.float32)
            answered = np.diff(own.indptr) > 0
            best[answered], confidence[answered] = own.indices, own.data
            # END only says that a hierarchy's path stops above this level. It is never printed, so
            # it must not count as an answer at any threshold.
            is_printed = np.array([*examples.labels, END], object)[best] != END
            if len(rows):
                known = self.known[rows] & is_printed
                found[name] = Judged(examples, best, confidence, own.ceil(), known)
        return found

    def steps(self, confidence: float = CONFIDENCE, design_effect: float = 1) -> Steps:
        """Return the threshold for every precision, and for each of several targets."""
        if not (names := self.examples.task.target_names):
            curve = self.coverage()
            effect = max(curve.design_effect, design_effect)
            return replace(curve, confidence=confidence, design_effect=effect).steps()
        none = np.full(len(PRECISIONS), NONE, np.uint16)
        found = {name: one.steps(confidence, design_effect) for name, one in self.by_target.items()}
        return np.stack([found.get(name, none) for name in names])

    def speaks_against(self, steps: Steps) -> np.ndarray:
        """Mark the precisions whose thresholds these rows put in doubt: see `Coverage`."""
        if not (names := self.examples.task.target_names):
            return self.coverage().speaks_against(steps)
        marks = np.zeros(steps.shape, bool)
        for name, one in self.by_target.items():
            marks[names.index(name)] = one.speaks_against(steps[names.index(name)])
        return marks

    def clearly_under(self, thresholds: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """Mark, by label and precision, where the upper bound of the label's answers is under it.

        There is a threshold for each precision, or a row of them for each of several targets.
        """
        task = self.examples.task
        marks = np.zeros((len(self.examples.labels), len(precisions)), bool)
        if isinstance(task, MultiTarget):
            for name, one in self.by_target.items():
                at = task.target_names.index(name)
                marks[np.array(task.owners) == at] = one.clearly_under(thresholds[at], precisions)
            return marks
        rows, probabilities, right = self.offers()
        labels = self.best[rows] if self.offered is None else self.offered.tocoo().col
        for at, (threshold, precision) in enumerate(zip(thresholds, precisions, strict=True)):
            passing = probabilities >= np.float32(threshold)
            hits, wrong = (
                np.bincount(labels[passing & own], minlength=len(marks)) for own in (right, ~right)
            )
            (low,) = (hits < precision * (hits + wrong)).nonzero()
            marks[low, at] = lower_bound(wrong[low], hits[low], CONFIDENCE) > 1 - precision
        return marks

    @property
    def best_is_right(self) -> np.ndarray:
        rows = np.arange(len(self.best))
        return (self.best >= 0) & (self.examples.targets[rows, np.maximum(self.best, 0)] > 0)

    @property
    def is_right(self) -> np.ndarray:
        """Whether a row got exactly its labels."""
        return abs(self.predicted - self.examples.targets).sum(axis=1) == 0

    def headline(self) -> float:
        """Return the task's main score."""
        return self.examples.task.score(self.examples.targets, self.predicted)

    def merits(self) -> np.ndarray:
        """Score each row, for comparing two models on the same rows."""
        return self.examples.task.merits(self.examples.targets, self.predicted)

    def summary(self) -> dict[str, float]:
        """Return the scores that are one number each."""
        if not self.examples.task.has_labels:
            from sklearn import metrics

            actual, predicted = self.examples.targets[:, 0], self.confidence
            return {
                "mae": metrics.mean_absolute_error(actual, predicted),
                "rmse": metrics.root_mean_squared_error(actual, predicted),
                "r2": self.headline(),
            }
        gaps = [rows * abs(stated - actual) for rows, stated, actual in self.reliability()]
        scores = {
            "accuracy": float(self.is_right.mean()),
            "micro_f1": self.headline(),
            "macro_f1": float(np.mean([label["f1"] for label in self.per_label().values()] or 0)),
            "calibration_error": sum(gaps) / len(self.best),
        }
        if parts := self.by_target.values():
            hits, both = self.predicted.multiply(self.examples.targets), self.examples.targets
            scores["micro_f1"] = 2 * hits.nnz / (self.predicted.nnz + both.nnz)
            scores["calibration_error"] = max(one.summary()["calibration_error"] for one in parts)
        if self.examples.task.is_multilabel:
            scores["precision_at_1"] = float(self.best_is_right.mean())
        return scores

    def per_label(self) -> dict[str, dict[str, float]]:
        """Score each label that occurs or is predicted. Importing scikit-learn for this would add
        a tenth to the time of `train` on a small file."""
        return label_scores(self.examples.task.names(self.examples.labels), self.label_counts())

    def label_counts(self) -> np.ndarray:
        """Count each label's rows, the answers that name it, and those of them that are right."""
        parts = (
            self.examples.targets,
            self.predicted,
            self.predicted.multiply(self.examples.targets),
        )
        return np.array([(part > 0).sum(axis=0) for part in parts])

    def confusions(self) -> Counter[tuple[int, int]]:
        """Count (right label, predicted label) pairs where the likeliest label is wrong."""
        wrong = np.flatnonzero(~self.best_is_right & (self.best >= 0))
        rows, columns = self.examples.targets[wrong].nonzero()
        return Counter(zip(columns.tolist(), self.best[wrong][rows].tolist(), strict=True))

    def reliability(self) -> list[tuple[int, float, float]]:
        """For bins of the top probability: rows, their mean probability, and their accuracy."""
        bins = np.minimum(self.confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        right, answered = self.best_is_right, self.best >= 0
        return [
            (int(rows.sum()), float(self.confidence[rows].mean()), float(right[rows].mean()))
            for rows in (answered & (bins == number) for number in range(_CALIBRATION_BINS))
            if rows.any()
        ]

    def offers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """List the candidate answers: each one's row, its probability and whether it is right."""
        if self.offered is None:
            (rows,) = self.known.nonzero()
            return rows, self.confidence[rows], self.best_is_right[rows]
        offered = self.offered.tocoo()
        right = self.examples.targets[offered.row, offered.col] > 0 if offered.nnz else []
        return offered.row, offered.data, np.asarray(right, bool)

    def coverage(self) -> Coverage:
        rows, probabilities, right = self.offers()
        order = np.argsort(-probabilities, kind="stable")
        # Thresholds as they are printed, so that giving one to `predict` passes the same rows.
        thresholds = np.floor(probabilities[order].astype(float) * STEPS) / STEPS
        (lasts,) = np.diff(thresholds, append=-1).nonzero()
        firsts = np.sort(np.unique(rows[order], return_index=True)[1])
        shares = firsts.searchsorted(lasts, "right") / len(self.best)
        hits = np.cumsum(right[order])[lasts]
        return Coverage(thresholds[lasts], lasts + 1, hits, shares, self.design_effect())

    def design_effect(self) -> float:
        """Return how many of these rows count as one, if they come in groups."""
        if self.examples.groups is None:
            return 1.0
        return design_effect(self.examples.units(np.arange(len(self.best))), self.best_is_right)


def label_scores(names: list[str], counts: np.ndarray) -> dict[str, dict[str, float]]:
    return {
        name: {
            "precision": hits / max(answers, 1),
            "recall": hits / max(support, 1),
            "f1": 2 * hits / (answers + support),
            "support": support,
        }
        for name, (support, answers, hits) in zip(names, counts.T.tolist(), strict=True)
        if support or answers
    }


def _where_asked(chunks: Iterable[Outputs], examples: Examples) -> Iterator[Outputs]:
    """Put the labels that a row was not asked about below every threshold."""
    end = 0
    for outputs in chunks:
        rows, labels = outputs.values.shape
        is_unknown = np.isnan(examples[end : (end := end + rows)].dense_shares()[:, :labels])
        values = np.where(is_unknown, np.float32(-1), outputs.values)
        yield Outputs(values, outputs.empty | is_unknown.all(1), outputs.known & ~is_unknown.all(1))


def _as_matrix(parts: list[Decisions], examples: Examples) -> sparse.csr_array:
    counts, columns, values, _ = Decisions.joined(parts)
    rows, shown = np.repeat(np.arange(len(counts)), counts), columns >= 0
    entries = values[shown].astype(np.float32), (rows[shown], columns[shown])
    return sparse.csr_array(entries, examples.targets.shape)


def _where_labelled(answers: sparse.csr_array, examples: Examples) -> sparse.csr_array:
    """Leave out a row's answers for the targets that it has no label for."""
    assert isinstance(examples.task, MultiTarget)
    owners, answers = np.array(examples.task.owners), answers.tocoo()
    is_labelled = np.zeros((len(examples), len(examples.task.target_names)), bool)
    rows, labels = examples.targets.nonzero()
    is_labelled[rows, owners[labels]] = True
    kept = is_labelled[answers.row, owners[answers.col]]
    entries = answers.data[kept], (answers.row[kept], answers.col[kept])
    return sparse.csr_array(entries, answers.shape)


def judge(model: Model, examples: Examples, kept: Iterable[int] = ()) -> Judged:
    """Run the model over rows that are lined up with its labels. `kept` is as in `Judged.of`."""
    chunks = model.map(Model.outputs, examples.texts, cores())
    return Judged.of(examples, chunks, model.task, sorted(kept))
