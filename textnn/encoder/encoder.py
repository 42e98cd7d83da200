"""A frozen sentence encoder: texts in, and a row of unit length for each out."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Any

import numpy as np

from textnn.encoder import pieces
from textnn.encoder.weights import Arrays
from textnn.threads import in_order

# From states (texts, tokens, width). Rows are scaled to unit length afterwards.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.sum(axis=1),
    "max": lambda states: states.max(axis=1),
    "first": lambda states: states[:, 0],
    "last": lambda states: states[:, -1],
}
BATCH_TOKENS = 256
WINDOW_TEXTS = 8192  # texts are sorted into batches this many at a time
CHARACTERS_PER_TOKEN = 32  # far more than any language has, so this cut loses no token

# A lock for each process, since one that another thread held at a fork is never released.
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
    _loaded: dict[str, Any] = field(default_factory=dict, repr=False)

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

    def cut_to(self, tokens: int) -> "Encoder":
        """Return an encoder that reads no more than so many tokens of a text."""
        tokens = min(max(int(tokens), 2), self.max_tokens)
        return replace(self, facts=replace(self.facts, max_tokens=tokens))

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

        def fill(batch: tuple[Sequence[int], np.ndarray]) -> int:
            rows, ids = batch
            vectors[list(rows)] = self._pooled(ids)
            return len(rows)

        threads = max(min(threads, len(strings)), 1)
        with closing(in_order(fill, self._batches(strings, firsts), threads)) as counts:  # type: ignore[type-var]
            for count in counts:
                advance(count)
        repeats = np.flatnonzero(firsts != np.arange(len(strings)))
        for start in range(0, len(repeats), WINDOW_TEXTS):
            rows = repeats[start : start + WINDOW_TEXTS]
            vectors[rows] = vectors[firsts[rows]]
            advance(len(rows))
        return vectors

    def _batches(
        self, strings: Sequence[str], firsts: np.ndarray
    ) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        """Yield rows and their ids, of one length. A repeat only has its first row noted."""
        seen: dict[bytes, int] = {}
        numbered = enumerate(strings)
        while window := list(islice(numbered, WINDOW_TEXTS)):
            by_length = defaultdict(list)
            for row, text in window:
                ids = np.array(self._ids(text), np.int32)
                first = firsts[row] = seen.setdefault(
                    blake2b(ids.data, digest_size=16).digest(), row
                )
                if first == row:
                    by_length[len(ids)].append((row, ids))
            for length, alike in by_length.items():
                size = max(BATCH_TOKENS // length, 1)
                for start in range(0, len(alike), size):
                    rows, batch = zip(*alike[start : start + size], strict=True)
                    yield rows, np.array(batch)

    def _ids(self, text: str) -> list[int]:
        limit = self.max_tokens
        text = self.facts.prefix + text.lstrip()[: limit * CHARACTERS_PER_TOKEN]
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
        if part not in self._loaded:
            with _loading.setdefault(os.getpid(), threading.Lock()):
                if part not in self._loaded:
                    self._loaded[part] = load()
        return self._loaded[part]
