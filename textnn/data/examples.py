"""Labelled texts."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from textnn.compiled import Floats, Keys, Longs
from textnn.files.reading.input_columns import InputColumns
from textnn.tasks import MultiTarget, Task
from textnn.text.texts import Texts, joined
from textnn.text.tokens import fingerprints

MAX_FINGERPRINTS = 1_000_000  # with more rows than this, a model stores no hashes of its texts
# Texts count as recurring if the commonest tenth of them make up this share of the rows.
_COMMONEST_TENTH = 0.3
_OPTIONAL = ("groups", "never_scored", "cells", "synthetic")
_BY_ROW = ("texts", "targets", "weights", "lines", "files", *_OPTIONAL)


@dataclass(frozen=True)
class Examples:
    """Texts with their targets: a sparse 0/1 matrix of rows by labels, or a column of numbers."""

    task: Task
    texts: Texts
    targets: Any
    labels: list[Any]
    weights: Floats
    lines: Longs
    files: np.ndarray  # each row's position in `sources`
    sources: list[str]
    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    inputs: InputColumns | None = None  # the columns that `texts.values` come from
    spare_columns: tuple[str, ...] = ()
    label_shapes: Mapping[str, str] = field(default_factory=dict)  # by column
    decimal_mark: str | None = None  # of a regression's targets
    skipped: dict[str, int] = field(default_factory=dict)
    groups: np.ndarray | None = None  # each row's group from the user, such as a thread, or -1
    never_scored: np.ndarray | None = None  # marks rows such as the least sure
    cells: np.ndarray | None = None  # a dict of each row's other columns, where they were kept
    synthetic: np.ndarray | None = None  # marks label names and pseudo-labels, which may be soft

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        parts = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{name: p[rows] for name, p in parts.items() if p is not None})

    def thinned(self, kept: np.ndarray) -> "Examples":
        """Apply a mask to the first `len(kept)` rows, and keep all the rows after them."""
        return self[np.append(kept, np.ones(len(self) - len(kept), bool))]

    @cached_property
    def labelled(self) -> "Examples":
        """The rows that the user labelled."""
        return self if self.synthetic is None else replace(self[~self.synthetic], synthetic=None)

    def synthetic_rows(
        self, texts: Texts, targets: Any, weights: np.ndarray | float = 1
    ) -> "Examples":
        """Return synthetic rows with these targets. A weight of 1 means the user's mean weight."""
        nowhere = np.zeros(len(texts), np.int64)
        weights = np.full(len(texts), weights * self.labelled.weights.mean(), np.float32)
        rows = Examples(self.task, texts, targets, self.labels, weights, nowhere, nowhere, [""])
        return replace(rows, synthetic=np.ones(len(texts), bool))

    def dense_targets(self) -> np.ndarray:
        return self.targets.toarray() if self.task.has_labels else self.targets

    def classes(self) -> sparse.csr_array:
        """Return the targets as classes. Regression has two: above the mean, and the rest."""
        if self.task.has_labels:
            return self.targets
        high = self.targets > self.targets.mean()
        return sparse.csr_array(np.hstack([high, ~high]), dtype=np.float32)

    def first_classes(self) -> np.ndarray:
        """Return each row's first class, or -1. With several targets, use that with most labels."""
        classes = self.classes()
        if isinstance(self.task, MultiTarget):
            owners = np.array(self.task.owners)
            classes = classes[:, owners == np.bincount(owners).argmax()]
        firsts = np.append(classes.indices, -1)[classes.indptr[:-1]]
        return np.where(np.diff(classes.indptr) > 0, firsts, -1)

    @cached_property
    def fingerprints(self) -> Keys:
        return fingerprints(self.texts)

    @cached_property
    def texts_recur(self) -> bool:
        """Whether a few texts make up many of the rows, as merchants' names do in payments.

        Rows that were merely copied, as when a file is given twice, show no such skew.
        """
        if len(self) > MAX_FINGERPRINTS:
            return False
        counts = np.sort(np.unique(self.fingerprints, return_counts=True)[1])[::-1]
        commonest = counts[: 1 + len(counts) // 10]
        return bool(commonest.sum() >= _COMMONEST_TENTH * len(self) and counts[0] > 1)

    def units(self, otherwise: np.ndarray) -> np.ndarray:
        """Number the user's groups from 0. Rows without a group are grouped by `otherwise`."""
        if self.groups is None:
            return otherwise
        merged = np.where(self.groups >= 0, self.groups, -1 - otherwise)
        return np.unique(merged, return_inverse=True)[1]

    def place(self, row: int) -> str:
        return f"{self.sources[self.files[row]]}, line {self.lines[row]}"

    def relabelled(self, labels: Sequence[Any], fold_case: bool = False) -> "Examples":
        """Number the labels as in `labels`; any others follow."""
        if not self.task.has_labels:
            return self
        name = partial(label_key, fold_case=fold_case)
        columns = {name(label): column for column, label in enumerate(labels)}
        merged = list(labels)
        for label in self.labels:
            if name(label) not in columns:
                columns[name(label)] = len(merged)
                merged.append(label)
        moved = np.array([columns[name(label)] for label in self.labels], np.int32)
        old = self.targets
        targets = indicator(moved[old.indices], old.indptr, len(merged), old.data)
        return replace(self, targets=targets, labels=merged)

    def followed_by(self, other: "Examples") -> "Examples":
        """Append rows to train on. `other` has these labels in this order, and may have more."""
        is_alike = other.labels == self.labels
        own = (self if is_alike else self.relabelled(other.labels)).targets
        stack = sparse.vstack if self.task.has_labels else np.vstack
        synthetic = np.append(self._synthetic_marks(), other._synthetic_marks())
        both = replace(
            self,
            texts=joined(self.texts, other.texts),
            targets=stack([own, other.targets]),
            labels=other.labels,
            weights=np.append(self.weights, other.weights),
            lines=np.append(self.lines, other.lines),
            files=np.append(self.files, other.files + len(self.sources)),
            sources=self.sources + other.sources,
            groups=None,
            never_scored=None,
            cells=None,
            synthetic=synthetic if synthetic.any() else None,
        )
        return both if is_alike else both.relabelled(sorted(other.labels))

    def _synthetic_marks(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.synthetic is None else self.synthetic


def label_key(label: Any, fold_case: bool) -> str:
    """Labels that look the same are the same, however their accents are encoded."""
    text = unicodedata.normalize("NFC", str(label))
    return unicodedata.normalize("NFKC", text).casefold() if fold_case else text


def indicator(
    columns: np.ndarray, ends: np.ndarray, width: int, shares: Floats | float = 1
) -> sparse.csr_array:
    values = np.full(len(columns), shares, np.float32)
    matrix = sparse.csr_array((values, columns, ends.copy()), (len(ends) - 1, width))
    matrix.sum_duplicates()
    np.minimum(matrix.data, 1, out=matrix.data)
    return matrix
