"""Finding and counting 64-bit keys: the hash table behind every vocabulary."""

import numpy as np

from textnn.compiled import Ints, Keys, Longs, helper, kernel, lanes
from textnn.compiled.aligned import aligned_zeros
from textnn.support.errors import TextnnError

# A slot holds a key's upper bits and its row plus one. The lower bits pick a bucket of slots, which
# is one cache line and is searched with SIMD. So a look-up costs one cache miss and no mispredicted
# branch.
_ROW_BITS = np.uint64(24)
_ROW_MASK = np.uint64((1 << 24) - 1)
_BUCKET_SLOTS, _BUCKET_KEYS = 8, 3  # at this many keys on average, one in a hundred fills up
MAX_KEYS = int(_ROW_MASK)


class Index:
    """Maps distinct keys to their positions."""

    def __init__(self, keys: Keys, room: int = 0) -> None:
        buckets = 1 + max(len(keys), room) // _BUCKET_KEYS
        self.slots = aligned_zeros((buckets * _BUCKET_SLOTS,), np.uint64)
        _locate(self.slots, keys, 0)

    def find(self, keys: Keys) -> Ints:
        """Return each key's position, or -1."""
        return _locate(self.slots, keys, -1)

    def extend(self, keys: Keys, next_row: int) -> Ints:
        """Return each key's position; new keys are numbered from `next_row`."""
        return _locate(self.slots, keys, next_row)


class Tally:
    """Counts keys in bounded memory: at twice its cap it forgets all but the commonest."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.words: list[str] = []  # filled by callers that want spellings, in step with the keys
        self._rebuild(np.empty(0, np.uint64), np.empty(0, np.int64), 0)

    def add(self, keys: Keys, amounts: np.ndarray | int = 1) -> np.ndarray:
        """Count keys, and return the positions at which new ones first appear."""
        if self._size > 2 * self.cap:
            self.prune()
        if self._size + len(keys) > MAX_KEYS:
            raise TextnnError("a text has too many millions of words to learn from: split it")
        if self._size + len(keys) > len(self._keys):
            self._rebuild(self.keys, self.counts, len(keys))
        rows = self._index.extend(keys, self._size)
        amounts = np.atleast_1d(np.asarray(amounts, np.int64))
        firsts = _count(rows, amounts, self._counts, self._size)
        self._keys[self._size : self._size + len(firsts)] = keys[firsts]
        self._size += len(firsts)
        return firsts

    def prune(self, min_count: int = 1) -> None:
        """Keep the commonest keys, up to the cap, commonest first."""
        (kept,) = (self.counts >= min_count).nonzero()
        kept = kept[np.argsort(-self.counts[kept], kind="stable")[: self.cap]]
        if self.words:
            self.words = [self.words[row] for row in kept.tolist()]
        self._rebuild(self.keys[kept], self.counts[kept], 0)

    @property
    def keys(self) -> Keys:
        return self._keys[: self._size]

    @property
    def counts(self) -> np.ndarray:
        return self._counts[: self._size]

    def _rebuild(self, keys: Keys, counts: np.ndarray, extra: int) -> None:
        self._size = len(keys)
        room = min((1 << (len(keys) + extra).bit_length()) - 1, MAX_KEYS)
        self._index = Index(keys, room)
        self._keys, self._counts = np.zeros(room, np.uint64), np.zeros(room, np.int64)
        self._keys[: len(keys)], self._counts[: len(keys)] = keys, counts


def distinct(keys: np.ndarray) -> np.ndarray:
    """Return the unique keys, sorted. Asking for counts avoids NumPy's slower, hash-based path."""
    return np.unique(keys, return_counts=True)[0]


@helper
def _bucket(key: np.uint64, buckets: np.uint64) -> np.uint64:
    return ((key & _ROW_MASK) * buckets >> _ROW_BITS) * np.uint64(_BUCKET_SLOTS)


@kernel
def _locate(slots: Keys, keys: Keys, next_row: int) -> Ints:
    rows, buckets = np.empty(len(keys), np.int32), np.uint64(len(slots) // _BUCKET_SLOTS)
    for position in range(len(keys)):
        lanes.prefetch(
            slots, _bucket(keys[np.uint64(min(position + lanes.AHEAD, len(keys) - 1))], buckets)
        )
        key = keys[position]
        at = _bucket(key, buckets)
        while True:
            bucket = lanes.load(slots, at, _BUCKET_SLOTS)
            own_or_empty = (bucket ^ key <= _ROW_MASK) | (bucket == 0)
            if own_or_empty:
                break
            at = (at + np.uint64(_BUCKET_SLOTS)) % np.uint64(len(slots))
        at += np.uint64(lanes.lowest_bit(own_or_empty))
        if next_row >= 0 and not slots[at]:
            next_row += 1
            slots[at] = key & ~_ROW_MASK | np.uint64(next_row)
        rows[position] = np.int32(slots[at] & _ROW_MASK) - 1
    return rows


@kernel
def _count(rows: Ints, amounts: Longs, counts: Longs, next_row: int) -> Longs:
    """Add a shared or a per-row amount to the rows' counts. Return where new rows first occur."""
    firsts, new, stride = np.empty(len(rows) + 1, np.int64), 0, int(len(amounts) > 1)
    for at, row in enumerate(rows):
        lanes.prefetch(counts, rows[np.uint64(min(at + lanes.AHEAD, len(rows) - 1))])
        counts[np.uint64(row)] += amounts[np.uint64(at * stride)]
        firsts[np.uint64(new)] = at
        new += row == next_row + new
    return firsts[:new]
