"""A frozen sentence encoder: texts in, and a row of unit length for each out."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from hashlib import blake2b
from typing import Any

import numpy as np

from textnn.encoder import pieces
from textnn.encoder.weights import Arrays
from textnn.files.opening import explained
from textnn.threads import in_order

_Batch = dict[int, np.ndarray]  # token ids, all of one length, by the row of their text

# From states (texts, tokens, width). Rows are scaled to unit length afterwards.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.sum(axis=1),
    "max": lambda states: states.max(axis=1),
    "first": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
}
BATCH_TOKENS = 256  # more is no faster, since a batch should stay in the processor's cache
CHARACTERS_PER_TOKEN = 32  # a huge text is cut to this before it is split; English has about 4
COPIES_AT_ONCE = 8192

_loading: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Facts:
    """What there is to know of an encoder besides its arrays."""

    name: str
    revision: str
    layers: int
    heads: int
    epsilon: float
    pooling: str
    prefix: str
    lower_case: bool
    max_tokens: int


@dataclass(frozen=True, eq=False)
class Encoder:
    """A BERT sentence encoder. A text's row depends neither on other texts nor on threads."""

    facts: Facts
    _arrays: Arrays = field(repr=False)
    _loaded: dict[tuple[str, int], Any] = field(default_factory=dict, repr=False)

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> "Encoder":
        """Undo `state`. Nothing is loaded until it is needed."""
        return cls(Facts(**facts), dict(arrays))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """Return facts for JSON, and plain arrays."""
        return asdict(self.facts), dict(self._arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder.restored, self.state()

    @property
    def name(self) -> str:
        return self.facts.name

    @property
    def revision(self) -> str:
        return self.facts.revision

    @property
    def width(self) -> int:
        return self._arrays["positions"].shape[1]

    @property
    def max_tokens(self) -> int:
        """The length that texts are cut to, with the prefix and the start and end marks."""
        return self.facts.max_tokens

    @property
    def max_characters(self) -> int:
        return self.max_tokens * CHARACTERS_PER_TOKEN

    def words(self) -> list[str]:
        """List the vocabulary's whole words, roughly the commonest first."""
        return pieces.whole_words(self._arrays["tokeniser"])

    def lengths(self, strings: Sequence[str]) -> np.ndarray:
        """Count each text's tokens, after cutting."""
        return np.fromiter(map(len, map(self._ids, strings)), np.int64, len(strings))

    def encode(
        self,
        strings: Sequence[str],
        threads: int = 1,
        advance: Callable[[int], object] | None = None,
    ) -> np.ndarray:
        """Return a float32 row of unit length for each text. `advance` is told of texts done."""
        vectors = np.empty((len(strings), self.width), np.float32)
        firsts = np.arange(len(strings))
        advance = advance or (lambda _: None)

        def fill(batch: _Batch) -> int:
            vectors[list(batch)] = self._pooled(np.array(list(batch.values())))
            return len(batch)

        threads = max(min(threads, len(strings)), 1)
        for count in in_order(fill, self._batches(strings, firsts), threads):
            advance(count)
        repeats = np.flatnonzero(firsts != np.arange(len(strings)))
        for start in range(0, len(repeats), COPIES_AT_ONCE):
            rows = repeats[start : start + COPIES_AT_ONCE]
            vectors[rows] = vectors[firsts[rows]]
            advance(len(rows))
        return vectors

    def _batches(self, strings: Sequence[str], firsts: np.ndarray) -> Iterator[_Batch]:
        """Gather new texts by their length, and note in `firsts` where each was first seen."""
        seen: dict[bytes, int] = {}
        waiting: dict[int, _Batch] = defaultdict(dict)
        for row, text in enumerate(strings):
            ids = np.array(self._ids(text), np.int32)
            firsts[row] = seen.setdefault(blake2b(ids.data, digest_size=16).digest(), row)
            if firsts[row] == row:
                waiting[len(ids)][row] = ids
                if len(waiting[len(ids)]) * len(ids) >= BATCH_TOKENS:
                    yield waiting.pop(len(ids))
        yield from waiting.values()

    def _ids(self, text: str) -> list[int]:
        limit = self.max_tokens
        text = self.facts.prefix + text.lstrip()[: self.max_characters]
        text = text.encode(errors="ignore").decode().strip()  # drops lone surrogates
        split = self._once("splitter", partial(pieces.splitter, self._arrays["tokeniser"]))
        ids = split(text.lower() if self.facts.lower_case else text)
        return ids if len(ids) <= limit else ids[: limit - 1] + ids[-1:]

    def _pooled(self, ids: np.ndarray) -> np.ndarray:
        arrays = self._arrays
        embedded = arrays["tokens"][ids] * arrays["tokens.scales"][ids, None]
        embedded += arrays["positions"][: ids.shape[1]]
        (states,) = self._once("session", self._session).run(None, {"input": embedded})
        pooled = POOLINGS[self.facts.pooling](states)
        return pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)

    def _session(self) -> Any:
        from textnn.encoder.graph import bert

        return bert(self._arrays, self.facts.layers, self.facts.heads, self.facts.epsilon)

    def _once(self, part: str, load: Callable[[], Any]) -> Any:
        """Load a part once in each process: a fork can inherit locks that are never released."""
        process = os.getpid()
        if (part, process) not in self._loaded:
            lock = _loading.setdefault(process, threading.Lock())
            with lock, explained(f"the encoder {self.name}", "load"):
                if (part, process) not in self._loaded:
                    self._loaded[part, process] = load()
        return self._loaded[part, process]
