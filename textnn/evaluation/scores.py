"""The measures of a model, for validation and for `evaluate`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics

from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.model.decisions import Decisions, Outputs, decide

HEADLINES = {"multiclass": "accuracy", "multilabel": "micro_f1", "regression": "r2"}
_CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Judged:
    """A model's answers beside the right ones. An empty text has no answer."""

    examples: Examples
    best: np.ndarray  # each row's likeliest label, or -1
    confidence: Floats  # its probability; for regression, the predicted number
    predicted: Any  # a 0/1 matrix like the targets
    known: np.ndarray  # whether the model knows anything in the text

    @classmethod
    def of(cls, examples: Examples, chunks: Iterable[Outputs], threshold: float | None) -> "Judged":
        bests, confidences, knowns, parts = [], [], [], []
        for outputs in chunks:
            bests.append(np.where(outputs.empty, -1, outputs.values.argmax(1)))
            confidences.append(outputs.values.max(1))
            knowns.append(outputs.known)
            parts.append(decide(outputs, None if examples.task == "multilabel" else 1, threshold))
        counts, columns, *_ = Decisions.joined(parts)
        ones, ends = np.ones(len(columns), np.float32), np.append(0, np.cumsum(counts))
        predicted = sparse.csr_array((ones, columns, ends), examples.targets.shape)
        best, confidence, known = map(np.concatenate, (bests, confidences, knowns))
        return cls(examples, best, confidence, predicted, known)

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
        truth = self.examples.targets
        if self.examples.task == "regression":
            return float(metrics.r2_score(truth[:, 0], self.confidence)) if len(truth) > 1 else 0.0
        # An unanswered row is a wrong answer, so with one label a row micro F1 is the accuracy.
        answers = self.predicted.nnz if self.examples.task == "multilabel" else truth.nnz
        return 2 * self.predicted.multiply(truth).nnz / max(answers + truth.nnz, 1)

    def summary(self) -> dict[str, float]:
        """Return the scores that are one number each."""
        if self.examples.task == "regression":
            actual, predicted = self.examples.targets[:, 0].astype(float), self.confidence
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
        if self.examples.task == "multilabel":
            scores["precision_at_1"] = float(self.best_is_right.mean())
        return scores

    def per_label(self) -> dict[str, dict[str, float]]:
        """Score each label that occurs or is predicted."""
        truth = self.examples.targets
        *scores, support = metrics.precision_recall_fscore_support(
            truth, self.predicted, average=None, zero_division=0
        )
        columns = np.flatnonzero(support + self.predicted.sum(axis=0))
        return {
            str(self.examples.labels[column]): {
                "precision": float(scores[0][column]),
                "recall": float(scores[1][column]),
                "f1": float(scores[2][column]),
                "support": int(support[column]),
            }
            for column in columns
        }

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

    def coverage(self) -> tuple[Floats, np.ndarray, np.ndarray]:
        """For each useful threshold, falling: it, the share of rows passing, and their accuracy."""
        (rows,) = self.known.nonzero()
        rows = rows[np.argsort(-self.confidence[rows], kind="stable")]
        # Thresholds as they are printed, so that giving one to `predict` passes the same rows.
        thresholds = np.floor(self.confidence[rows].astype(float) * 1e4) / 1e4
        (lasts,) = np.diff(thresholds, append=-1).nonzero()
        hits = np.cumsum(self.best_is_right[rows])[lasts]
        return thresholds[lasts], (lasts + 1) / len(self.best), hits / (lasts + 1)
