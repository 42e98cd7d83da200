"""Labelled texts."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from textnn.compiled import Floats, Keys, Longs
from textnn.data.shares import Shares
from textnn.files.reading.input_columns import InputColumns
from textnn.tasks import MultiTarget, Task
from textnn.text.texts import Texts, joined
from textnn.text.tokens import fingerprints

MAX_FINGERPRINTS = 1_000_000  # with more rows than this, a model stores no hashes of its texts
# Texts count as recurring if the commonest tenth of them make up this share of the rows.
_COMMONEST_TENTH = 0.3
_OPTIONAL = ("groups", "never_scored", "roles", "cells", "synthetic", "shares")
_BY_ROW = ("texts", "targets", "weights", "lines", "files", *_OPTIONAL)


class Role(IntEnum):
    """Where a row's label comes from. Only trusted and confirmed rows are scored."""

    TRUSTED = 0
    WEAK = 1
    SUGGESTED = 2  # marked never_scored
    PICKED = 3  # marked least_sure
    CORRECTION = 4
    CONFIRMED = 5  # a trusted row whose correction gave the same label


@dataclass(frozen=True)
class Examples:
    """Texts with their targets: a sparse 0/1 matrix of rows by labels, or a column of numbers.

    Where rows have votes or unasked labels, `shares` are learned, and the targets are the majority.
    """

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
    roles: np.ndarray | None = None  # each row's Role, unless all are trusted
    shares: Shares | None = None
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

    @property
    def informative(self) -> "Examples":
        """The user's rows and the weak ones. A corpus's labels add nothing to what those say."""
        if self.synthetic is None or self.roles is None or Role.WEAK not in self.roles:
            return self.labelled
        return self[~self.synthetic | (self.roles == Role.WEAK)]

    def synthetic_rows(
        self, texts: Texts, targets: Any, weights: np.ndarray | float = 1
    ) -> "Examples":
        """Return synthetic rows with these targets. A weight of 1 means the user's mean weight."""
        nowhere = np.zeros(len(texts), np.int64)
        weights = np.full(len(texts), weights * self.labelled.weights.mean(), np.float32)
        rows = Examples(self.task, texts, targets, self.labels, weights, nowhere, nowhere, [""])
        return replace(rows, synthetic=np.ones(len(texts), bool))

    def dense_targets(self) -> np.ndarray:
        """Return the targets to score against. What is not known is NaN."""
        dense = self.targets.toarray() if self.task.has_labels else self.targets
        return np.where(np.isnan(self.dense_shares()), np.nan, dense) if self.is_partial else dense

    def dense_shares(self, columns: Any = None) -> np.ndarray:
        """Return the targets to learn, for all labels or some. What is not known is NaN."""
        if self.shares:
            return self.shares.dense(slice(None) if columns is None else columns)
        return self.dense_targets() if columns is None else self.targets[:, columns].toarray()

    @property
    def is_partial(self) -> bool:
        """Whether some rows were not asked about some labels."""
        return bool(self.shares and self.shares.is_partial.any())

    @property
    def mentions(self) -> sparse.csr_array:
        """Rows by labels, above 0 wherever anybody chose the label."""
        return self.shares.matrix if self.shares else self.targets

    def means(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the mean of each column of the targets to learn."""
        weights = np.ones(len(self)) if weights is None else weights.astype(float)
        return (
            self.shares.means(weights) if self.shares else self.targets.T @ weights / weights.sum()
        )

    def agreement(self) -> float | None:
        return self.shares.agreement(self.task.is_multilabel) if self.shares else None

    def with_shares(self, shares: Shares) -> "Examples":
        targets = shares.majority(self.labels, self.fingerprints, self.task.is_multilabel)
        return replace(self, shares=shares, targets=targets)

    def with_roles(self, roles: np.ndarray) -> "Examples":
        marks = (roles != Role.TRUSTED) & (roles != Role.CONFIRMED)
        return replace(
            self, roles=roles if roles.any() else None, never_scored=marks if marks.any() else None
        )

    def with_used_labels(self, first: int = 0) -> "Examples":
        """Drop the labels that nobody chose, but for the `first` so many."""
        if not self.task.has_labels:
            return self
        is_used = (self.mentions.sum(axis=0) > 0) | (np.arange(len(self.labels)) < first)
        if len(used := np.flatnonzero(is_used).tolist()) == len(self.labels):
            return self
        task, shares = self.task, self.shares
        if isinstance(task, MultiTarget):
            task = replace(task, owners=[task.owners[at] for at in used])
        return replace(
            self,
            task=task,
            targets=self.targets[:, used],
            labels=[self.labels[at] for at in used],
            shares=shares and replace(shares, matrix=shares.matrix[:, used]),
        )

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

        def renumbered(old: sparse.csr_array) -> sparse.csr_array:
            return indicator(moved[old.indices], old.indptr, len(merged), old.data)

        shares = self.shares and replace(self.shares, matrix=renumbered(self.shares.matrix))
        found = replace(self, targets=renumbered(self.targets), labels=merged, shares=shares)
        # Labels that merge pool their votes.
        return found.with_shares(shares) if shares and len(set(moved)) < len(moved) else found

    def followed_by(self, other: "Examples") -> "Examples":
        """Append rows to train on. `other` has these labels in this order, and may have more."""
        is_alike = other.labels == self.labels
        own = self if is_alike else self.relabelled(other.labels)
        stack = sparse.vstack if self.task.has_labels else np.vstack
        synthetic, roles = (
            np.append(self._or_zeros(name), other._or_zeros(name))
            for name in ("synthetic", "roles")
        )
        shares = None
        if own.shares or other.shares:
            first, second = (rows.shares or Shares.of(rows.targets) for rows in (own, other))
            shares = first.followed_by(second)
        both = replace(
            self,
            texts=joined(self.texts, other.texts),
            targets=stack([own.targets, other.targets]),
            labels=other.labels,
            weights=np.append(self.weights, other.weights),
            lines=np.append(self.lines, other.lines),
            files=np.append(self.files, other.files + len(self.sources)),
            sources=self.sources + other.sources,
            groups=None,
            never_scored=None,
            roles=roles if roles.any() else None,
            shares=shares,
            cells=None,
            synthetic=synthetic if synthetic.any() else None,
        )
        return both if is_alike else both.relabelled(sorted(other.labels))

    def _or_zeros(self, name: str) -> np.ndarray:
        return np.zeros(len(self), bool) if (marks := getattr(self, name)) is None else marks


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
