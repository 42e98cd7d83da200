"""Finds doubtful labels, from predictions for rows that the predicting model never saw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.model.decisions import decide
from textnn.model.model import Model
from textnn.options import TrainOptions
from textnn.progress import Progress, counted
from textnn.threads import one_blas_thread
from textnn.training.defaults import is_large
from textnn.training.folds import places
from textnn.training.trainer import Trainer
from textnn.vectors.formats import WordVectors

TINY_CLASS = 5
_CALIBRATION_ROWS = 2000
_ALIKE_SHARE, _ALIKE_ROWS = 0.25, 4  # guessing between two classes swaps half of their rows
_SHOWN = 10


@dataclass(frozen=True)
class Audit:
    examples: Examples
    doubt: np.ndarray  # minus the log of the label's probability; for numbers, the error
    suggested: list[Any]  # a list of label numbers, or a number

    def table(self) -> tuple[list[str], Iterator[list]]:
        """Return the rows on which the models disagree with the label, worst first."""
        columns = ["line", "label", "suggested", "doubt", "text", "conflicts_with", "file"]
        return columns, self._rows()

    def findings(self) -> Iterator[str]:
        examples = self.examples
        yield from _section(
            "Duplicate texts with conflicting labels",
            [
                "; ".join(f"{examples.place(row)}: {self._given(row)}" for row in rows[:4])
                for rows in self._conflicts()
            ],
        )
        if examples.task == "regression":
            return
        names, sizes = examples.labels, examples.targets.sum(axis=0).astype(int)
        tiny = [
            f"{names[at]}: {counted(sizes[at], 'row')}" for at in np.flatnonzero(sizes < TINY_CLASS)
        ]
        yield from _section(f"Classes with fewer than {TINY_CLASS} rows", tiny)
        if examples.task == "multiclass":
            yield from _section("Pairs of classes that are hard to tell apart", self._alike(sizes))

    def suspects(self) -> np.ndarray:
        if self.examples.task == "regression":
            differs = self.doubt > 2 * np.sqrt(np.mean(self.doubt**2))
        else:
            differs = np.array(
                [self._own(row) != sorted(s) for row, s in enumerate(self.suggested)]
            )
        (rows,) = differs.nonzero()
        return rows[np.argsort(-self.doubt[rows], kind="stable")]

    def _rows(self) -> Iterator[list]:
        examples = self.examples
        rivals = {examples.fingerprints[rows[0]]: rows for rows in self._conflicts()}
        for row in self.suspects():
            twins = rivals.get(examples.fingerprints[row], [])
            yield [
                int(examples.lines[row]),
                self._given(row),
                self._named(self.suggested[row]),
                round(float(self.doubt[row]), 3),
                examples.texts.string(row),
                [int(examples.lines[twin]) for twin in twins if self._own(twin) != self._own(row)],
                examples.sources[examples.files[row]],
            ]

    def _own(self, row: int) -> Any:
        targets = self.examples.targets
        if self.examples.task == "regression":
            return float(targets[row, 0])
        return targets.indices[targets.indptr[row] : targets.indptr[row + 1]].tolist()

    def _given(self, row: int) -> Any:
        return self._named(self._own(row))

    def _named(self, value: Any) -> Any:
        if self.examples.task == "regression":
            return float(f"{value:.7g}")
        names = [self.examples.labels[column] for column in value]
        return names if self.examples.task == "multilabel" else "".join(names)

    def _conflicts(self) -> list[list[int]]:
        """For each text with differing labels, its first row with each."""
        keys = self.examples.fingerprints
        _, groups, copies = np.unique(keys, return_inverse=True, return_counts=True)
        seen: dict[int, dict[str, int]] = {}
        for row in np.flatnonzero(copies[groups] > 1).tolist():
            seen.setdefault(groups[row], {}).setdefault(str(self._own(row)), row)
        return [list(rows.values()) for rows in seen.values() if len(rows) > 1]

    def _alike(self, sizes: np.ndarray) -> list[str]:
        given, names = self.examples.first_classes(), self.examples.labels
        pairs = [sorted((given[row], *self.suggested[row])) for row in self.suspects()]
        found, swaps = np.unique([p for p in pairs if len(p) == 2], axis=0, return_counts=True)
        # Against the smaller class, so that one swallowed by a large class shows too.
        alike = [
            (count / (2 * min(sizes[a], sizes[b])), f"{names[a]} and {names[b]}: {count:,} swapped")
            for (a, b), count in zip(found, swaps, strict=True)
            if count >= _ALIKE_ROWS and min(sizes[a], sizes[b]) >= TINY_CLASS
        ]
        return [line for share, line in sorted(alike, reverse=True) if share >= _ALIKE_SHARE]


def _section(title: str, lines: list[str]) -> Iterator[str]:
    yield f"{title}: {len(lines):,}"
    yield from (f"  {line}" for line in lines[:_SHOWN])
    if lines[_SHOWN:]:
        yield "  ..."


def audit(
    examples: Examples, options: TrainOptions, vectors: WordVectors | None, progress: Progress
) -> Audit:
    folds = 3 if is_large(examples) else 5
    spread = places(examples, options.seed)
    fold_of = np.minimum(spread * folds, folds - 1).astype(int)
    if len(examples) < 2 * folds or len(set(fold_of)) < 2:
        raise TextnnError(f"an audit needs at least {2 * folds} rows with different texts")
    trainer = Trainer(examples, replace(options, early_stopping=False), vectors, progress)
    doubt = np.zeros(len(examples))
    suggested: list[Any] = [None] * len(examples)
    with one_blas_thread():
        for fold in np.unique(fold_of):
            (rows,) = (fold_of == fold).nonzero()
            sample = examples[rows[:: 1 + len(rows) // _CALIBRATION_ROWS]]
            model = trainer.model(*trainer.validate(examples[fold_of != fold], sample))
            for part in model.slices(examples.texts[rows]):
                doubt[rows[part]], answers = _judge(model, examples[rows[part]])
                for row, answer in zip(rows[part].tolist(), answers, strict=True):
                    suggested[row] = answer
    return Audit(examples, doubt, suggested)


def _judge(model: Model, examples: Examples) -> tuple[np.ndarray, list[Any]]:
    outputs, targets = model.outputs(examples.texts), examples.dense_targets()
    values = outputs.values
    if model.task == "regression":
        return np.abs(values - targets)[:, 0], values[:, 0].tolist()
    several = model.task == "multilabel"
    agreement = np.where(targets > 0, values, 1 - values if several else 1).min(1)
    decisions = decide(outputs, None if several else 1, model.threshold)
    return -np.log(np.maximum(agreement, 1e-30)), decisions.split(decisions.columns.tolist())
