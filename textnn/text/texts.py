"""Many texts in one UTF-8 buffer, in memory or on disk: what the kernels read."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textnn.compiled import Bytes, Keys, Longs, kernel
from textnn.files.reading.batch import EncodedTexts
from textnn.files.scratch import scratch_space

CHUNK_BYTES = 1 << 18  # a chunk's working arrays stay in the processor's cache
_ROW_BYTES = 32  # what a row costs beyond its text, so that empty rows fill a chunk too
RELEASE_CHUNKS = 256  # chunks to read between calls of `Texts.release`
_SPOOL_BYTES = 1 << 26
_BLOCK_BYTES = 1 << 15
# This marks a column value to leave out of the average. An empty cell, by contrast, has a learned
# embedding.
ABSENT = np.inf


@dataclass(frozen=True)
class Texts:
    """A batch of a model's inputs. Text number i is `data[starts[i]:ends[i]]`."""

    data: Bytes
    starts: Longs
    ends: Longs
    # Where a model reads other columns too: a row of their values for each text. See InputColumns.
    values: np.ndarray | None = None

    @classmethod
    def of(cls, strings: Sequence[str], values: np.ndarray | None = None) -> "Texts":
        if isinstance(strings, EncodedTexts):
            return cls(strings.data, strings.starts, strings.ends, values)
        try:
            encoded = list(map(str.encode, strings))
        except UnicodeEncodeError:  # lone surrogates, which the tokeniser takes for spaces
            encoded = [string.encode(errors="surrogatepass") for string in strings]
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        ends = sizes.cumsum()
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), ends - sizes, ends, values)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice | list[Any]) -> "Texts":
        values = None if self.values is None else self.values[rows]
        return Texts(self.data, self.starts[rows], self.ends[rows], values)

    def have_values(self) -> np.ndarray:
        """Mark the rows with something in a column beside the text."""
        return np.zeros(len(self), bool) if self.values is None else np.isfinite(self.values).any(1)

    def with_values(self, keys: Keys) -> Keys:
        """Mix the other columns' values into the texts' hashes. An empty record's hash is 0."""
        for at, column in enumerate(() if self.values is None else self.values.T):
            bits = np.where(np.isfinite(column), column + 0.0, np.nan).view(np.uint64)
            mixed = (bits ^ bits >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15 + 2 * at) + 1
            keys = keys + mixed * np.isfinite(column)
        return keys

    @property
    def size(self) -> int:
        return int((self.ends - self.starts).sum())

    def string(self, row: int) -> str:
        return self.data[self.starts[row] : self.ends[row]].tobytes().decode(errors="replace")

    def strings(self) -> list[str]:
        return list(map(self.string, range(len(self))))

    def slices(self, row_bytes: int = 0, chunk_bytes: int = CHUNK_BYTES) -> Iterator[slice]:
        """Cut the rows into runs of about `chunk_bytes`, counting `row_bytes` extra for each."""
        reach = np.cumsum(self.ends - self.starts + (_ROW_BYTES + row_bytes))
        start = 0
        while start < len(self):
            stop = int(reach.searchsorted(reach[start] + chunk_bytes))
            yield slice(start, stop)
            start = stop

    def chunks(self) -> Iterator["Texts"]:
        for number, rows in enumerate(self.slices(), 1):
            yield self[rows]
            if number % RELEASE_CHUNKS == 0:
                self.release()

    def shuffled_rows(self, random: np.random.Generator, again: np.ndarray) -> np.ndarray:
        """Return all the rows, and those of `again` besides, in a random order.

        For texts on disk, it goes through one random set of blocks at a time, to keep reads local.
        A small class of a sorted file lies in one block, so `again` is spread over all the sets.
        """
        blocks, count = self.starts // _BLOCK_BYTES, 1 + len(self.data) // _SPOOL_BYTES
        sets = (random.permutation(blocks.max() + 1) % count).astype(np.uint16)[blocks]
        sets = np.append(sets, random.integers(count, size=len(again), dtype=np.uint16))
        order = random.permutation(len(sets))
        return np.append(np.arange(len(self)), again)[order[np.argsort(sets[order], kind="stable")]]

    def release(self) -> None:
        """Give back the memory of texts on disk; they are read again when next used."""
        mapping = getattr(self.data.base, "obj", None)
        if isinstance(mapping, mmap.mmap) and hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)


class TextSpool:
    """Collects texts; past 64 MB they go to a nameless temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        self._ends = [np.zeros(1, np.int64)]

    def add(self, strings: Sequence[str]) -> None:
        self.copy(Texts.of(strings))

    def copy(self, texts: Texts) -> None:
        ends = np.cumsum(texts.ends - texts.starts)
        self._ends.append(ends + self._file.tell())
        with scratch_space():
            self._file.write(_packed(texts.data, np.ascontiguousarray(texts.starts), ends).data)

    def finish(self) -> Texts:
        with scratch_space(), self._file as file:
            size = file.tell()
            file.seek(0)
            buffer: Any
            if size > _SPOOL_BYTES:
                buffer = mmap.mmap(file.fileno(), size)
            else:
                file.readinto((buffer := np.empty(size, np.uint8)).data)
        ends = np.concatenate(self._ends)
        return Texts(np.frombuffer(buffer, np.uint8), ends[:-1], ends[1:])


def joined(*parts: Texts) -> Texts:
    spool = TextSpool()
    for part in parts:
        for chunk in part.chunks():
            spool.copy(chunk)
    if not (widths := [part.values.shape[1] for part in parts if part.values is not None]):
        return spool.finish()
    blocks = [np.full((len(p), widths[0]), ABSENT) if p.values is None else p.values for p in parts]
    return replace(spool.finish(), values=np.concatenate(blocks))


@kernel
def _packed(data: Bytes, starts: Longs, ends: Longs) -> Bytes:
    """Copy the texts that begin at `starts`, with no gaps, so that they end at `ends`."""
    packed, at = np.empty(ends[-1] if len(ends) else 0, np.uint8), 0
    for row in range(len(ends)):
        source, target = data[starts[row] :], packed[at : ends[row]]
        for place in range(len(target)):
            target[place] = source[place]
        at = ends[row]
    return packed
