"""Finding and counting 64-bit keys: the hash table behind every vocabulary."""

import numpy as np

from textnn.compiled import Ints, Keys, kernel, prefetch
from textnn.errors import TextnnError

# A slot holds a key's upper bits and its row plus one, so a look-up costs one cache miss.
_ROW_MASK = np.uint64((1 << 24) - 1)
_FLAG_BITS = np.uint64(
    1
)  # a token's lowest bit is tokens.UNSPACED_BIT, too lopsided to pick a slot
_AHEAD = 24
MAX_KEYS = int(_ROW_MASK)


class Index:
    """Maps distinct keys to their positions."""

    def __init__(self, keys: Keys, room: int = 0) -> None:
        self.slots = np.zeros(2 << max(len(keys), room, 1).bit_length(), np.uint64)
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
        np.add.at(self._counts, rows, amounts)
        (unseen,) = (rows >= self._size).nonzero()
        highest = np.maximum.accumulate(rows[unseen])
        firsts = unseen[np.diff(highest, prepend=-1) > 0]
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


@kernel
def _locate(slots: Keys, keys: Keys, next_row: int) -> Ints:
    rows = np.empty(len(keys), np.int32)
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    for position, key in enumerate(keys):
        prefetch(slots, keys[min(position + _AHEAD, len(keys) - 1)] >> _FLAG_BITS & mask)
        at = key >> _FLAG_BITS & mask
        while min(slots[at], slots[at] ^ key) > _ROW_MASK:  # neither empty nor this key's
            at = at + one & mask
        if next_row >= 0 and not slots[at]:
            next_row += 1
            slots[at] = key & ~_ROW_MASK | np.uint64(next_row)
        rows[position] = np.int32(slots[at] & _ROW_MASK) - 1
    return rows
