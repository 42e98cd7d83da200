"""What rows say of each label, where that is more than yes or no: a share of votes, or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self
from zlib import crc32

import numpy as np
from scipy import sparse

from textnn.compiled import Floats, Keys

_LOT = 1e-4  # less than any difference between two shares, so that it settles only ties


@dataclass(frozen=True)
class Shares:
    """Each label's share of a row's votes. One answer is one vote."""

    matrix: sparse.csr_array  # rows by labels; a stored 0 is an explicit no
    is_partial: np.ndarray  # in these rows, a label with no entry was not asked about
    voters: np.ndarray

    @classmethod
    def of(cls, targets: Any) -> Self:
        """The shares of rows that each have one whole answer."""
        rows = targets.shape[0]
        return cls(sparse.csr_array(targets), np.zeros(rows, bool), np.ones(rows, np.int32))

    def __getitem__(self, rows: np.ndarray | slice) -> "Shares":
        return Shares(self.matrix[rows], self.is_partial[rows], self.voters[rows])

    def followed_by(self, other: "Shares") -> "Shares":
        return Shares(
            sparse.vstack([self.matrix, other.matrix], "csr"),
            np.append(self.is_partial, other.is_partial),
            np.append(self.voters, other.voters),
        )

    def by_file(self, files: np.ndarray) -> "Shares":
        """Leave rows partial only in the files that write a 0. In others, absent means no."""
        entries = self.matrix.tocoo()
        says_no = np.isin(files, files[entries.row[entries.data == 0]])
        return Shares(self.matrix, self.is_partial & says_no, self.voters)

    def asks_some(self, files: np.ndarray) -> np.ndarray:
        """Mark the rows of the files in which a partial row lacks a label that another row has."""
        entries, width = self.matrix.tocoo(), max(self.matrix.shape[1], 1)
        pairs = np.unique(files[entries.row].astype(np.int64) * width + entries.col)
        labels = np.bincount(pairs // width, minlength=files.max() + 1)
        return np.isin(
            files, files[self.is_partial & (np.diff(self.matrix.indptr) < labels[files])]
        )

    def dense(self, columns: Any = slice(None)) -> Floats:
        """What is not known is NaN."""
        entries = self.matrix[:, columns].tocoo()
        found = np.zeros(entries.shape, np.float32)
        found[self.is_partial] = np.nan
        found[entries.row, entries.col] = entries.data
        return found

    def means(self, weights: np.ndarray) -> np.ndarray:
        """Each label's mean share, over the rows in which it is known."""
        entries = self.matrix.tocoo()
        asked = np.bincount(entries.col, (weights * self.is_partial)[entries.row], entries.shape[1])
        return self.matrix.T @ weights / (asked + weights[~self.is_partial].sum())

    def majority(self, labels: list[Any], keys: Keys, is_multilabel: bool) -> sparse.csr_array:
        """Return 0/1 targets. A tie is settled by a lot that `keys`, one for each row, decide.

        Leaving ties out would score only the easier rows, and promise too much.
        """
        entries = self.matrix.tocoo()
        salts = np.array([crc32(str(label).encode(errors="replace")) for label in labels], "u8")
        mixed = (keys[entries.row] ^ salts[entries.col]) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
        drawn = entries.data + _LOT * (mixed / 2.0**64 - 0.5)
        needed = np.full(len(keys), 0.5 if is_multilabel else _LOT)
        if not is_multilabel:
            np.maximum.at(needed, entries.row, drawn)
        wins = drawn >= needed[entries.row]
        ones = np.ones(wins.sum(), np.float32)
        return sparse.csr_array((ones, (entries.row[wins], entries.col[wins])), entries.shape)

    def agreement(self, is_multilabel: bool) -> float | None:
        """How often a vote agrees with its row's majority, in the rows that have several.

        With several labels, each one that somebody chose is a question of its own.
        """
        if not len((voted := self[self.voters > 1]).voters):
            return None
        if not is_multilabel:
            return float(np.average(voted.matrix.max(axis=1).toarray(), weights=voted.voters))
        rows, _, shares = sparse.find(voted.matrix)
        agreeing = np.maximum(shares, 1 - shares)
        return float(np.average(agreeing, weights=voted.voters[rows])) if len(rows) else 1.0

    def overwritten(self, takers: np.ndarray, givers: np.ndarray) -> "Shares":
        """In turn, write what each giver knows over its taker's row."""
        sources, entries = np.arange(len(self.voters)), dict[int, dict[int, float]]()
        is_partial = self.is_partial.copy()

        def own(row: int) -> dict[int, float]:
            part = slice(*self.matrix.indptr[row : row + 2])
            return dict(zip(self.matrix.indices[part], self.matrix.data[part], strict=True))

        for taker, giver in zip(takers, givers, strict=True):
            kept = entries.get(taker, own(taker)) if self.is_partial[giver] else {}
            entries[taker], sources[taker] = kept | own(giver), giver
            is_partial[taker] &= self.is_partial[giver]
        voters = self.voters[sources]
        sources[list(entries)] = len(sources) + np.arange(len(entries))
        added = share_matrix(list(entries.values()), self.matrix.shape[1])
        return Shares(sparse.vstack([self.matrix, added], "csr")[sources], is_partial, voters)


def share_matrix(rows: Sequence[Mapping[int, float]], width: int) -> sparse.csr_array:
    """Make a matrix of each row's entries by column. Zeros are stored too."""
    values = np.fromiter(chain.from_iterable(row.values() for row in rows), np.float32)
    columns, ends = (
        np.fromiter(chain.from_iterable(rows), np.int32),
        np.cumsum([0, *map(len, rows)]),
    )
    return sparse.csr_array((values, columns, ends), (len(rows), width))


def with_zeros(matrix: sparse.csr_array, places: sparse.csr_array) -> sparse.csr_array:
    """Store a 0 at each of these places that has no entry."""
    own, more = matrix.tocoo(), places.tocoo()
    rows, columns = np.append(own.row, more.row), np.append(own.col, more.col)
    return sparse.csr_array((np.append(own.data, 0 * more.data), (rows, columns)), matrix.shape)
