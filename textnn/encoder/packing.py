"""Lays texts end to end in rows of one length, so that a batch has one shape and little padding."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

WINDOW = 8192  # texts that are packed together
_TOKENS_A_SLOT = 8


class Packed(NamedTuple):
    """Each array is (rows, length)."""

    ids: np.ndarray
    places: np.ndarray  # each token's position within its own text
    slots: np.ndarray  # its text's number within the row; `Shape.slots` for padding


@dataclass(frozen=True)
class Shape:
    rows: int
    length: int

    @property
    def slots(self) -> int:
        """The most texts in a row."""
        return max(self.length // _TOKENS_A_SLOT, 1)

    def filled_rows(self, lengths: np.ndarray) -> Iterator[list[int]]:
        """Yield the texts of each row, packed greedily: always the longest that still fits."""
        for start in range(0, len(lengths), WINDOW):
            order = start + np.argsort(lengths[start : start + WINDOW], kind="stable")
            texts, sizes = order.tolist(), lengths[order].tolist()
            while texts:
                row, room = [texts.pop()], self.length - sizes.pop()
                while len(row) < self.slots and (fitting := bisect_right(sizes, room)):
                    row.append(texts.pop(fitting - 1))
                    room -= sizes.pop(fitting - 1)
                yield row

    def batches(
        self, rows: Sequence[list[int]], ids: Sequence[np.ndarray]
    ) -> Iterator[tuple[Packed, np.ndarray, np.ndarray]]:
        """Yield each batch, with its texts' numbers and their places among its pooled rows."""
        for first in range(0, len(rows), self.rows):
            some = rows[first : first + self.rows]
            texts, counts = np.concatenate(some), np.array(list(map(len, some)))
            own = [ids[text] for text in texts.tolist()]
            lengths = np.array(list(map(len, own)))
            homes, slots = np.arange(len(some)).repeat(counts), _counted_up(counts)
            tokens = homes.repeat(lengths), _counted_up(np.bincount(homes, lengths).astype(int))
            packed = Packed(*np.zeros((3, self.rows, self.length), np.int32))
            packed.slots[:] = self.slots
            packed.ids[tokens], packed.slots[tokens] = np.concatenate(own), slots.repeat(lengths)
            packed.places[tokens] = _counted_up(lengths)
            yield packed, texts, homes * self.slots + slots


def _counted_up(counts: np.ndarray) -> np.ndarray:
    """Concatenate `range(count)` for each count: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
