"""A sentence encoder, which turns each text into an embedding of unit length."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from hashlib import blake2b
from itertools import islice
from typing import Any

import numpy as np

from textnn.encoder import pieces
from textnn.encoder.facts import Facts
from textnn.encoder.transformer import distance_bias, in_later_segment
from textnn.encoder.weights import Arrays, Weights, as_floats, rounded
from textnn.files.opening import explained
from textnn.files.reading.batch import SEGMENT_BREAK
from textnn.support.threads import in_order

_Numbered = tuple[int, np.ndarray]  # the row of a text, and its token ids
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
_SPLIT_AT_ONCE = 2048  # texts, for a GPU

_loading: dict[int, threading.Lock] = {}


@dataclass(frozen=True, eq=False)
class Encoder:
    """On the CPU, a text's embedding does not depend on its batch or on the thread count."""

    facts: Facts
    _arrays: Arrays = field(repr=False)
    # These are not stored.
    _checkpoint: Callable[[], Weights] | None = field(default=None, repr=False)
    device: str = "cpu"
    _loaded: dict[tuple[str, int], Any] = field(default_factory=dict, repr=False, init=False)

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
        return self._arrays["tokens"].shape[1]

    @property
    def max_tokens(self) -> int:
        """The length that texts are cut to, with the prefix and the start and end marks."""
        return self.facts.max_tokens

    @property
    def max_characters(self) -> int:
        return self.max_tokens * CHARACTERS_PER_TOKEN

    @property
    def end_mark(self) -> int:
        return next(self.token_ids([""]))[-1]

    def on(self, device: str) -> "Encoder":
        """Return this encoder to run on "cpu", or on a "gpu" that has been started."""
        return self if device == self.device else replace(self, device=device)

    def unrounded(self) -> Weights:
        """Reload the float weights to fine-tune: small updates to int8 ones would round away."""
        assert self._checkpoint, "a stored encoder has no checkpoint"
        return self._checkpoint()

    def with_weights(self, changed: Weights) -> "Encoder":
        return replace(self, _arrays=self._arrays | rounded(changed), _checkpoint=None)

    def words(self) -> list[str]:
        """List the vocabulary's whole words, roughly the commonest first."""
        return pieces.whole_words(self._arrays["tokeniser"])

    def lengths(self, strings: Sequence[str]) -> np.ndarray:
        """Count each text's tokens, after cutting."""
        return np.fromiter(map(len, self.token_ids(strings)), np.int64, len(strings))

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

        distinct = self._distinct(strings, firsts)
        if self.device == "gpu":
            transformer = self._once("transformer", partial(self._transformer, self.end_mark))
            done = transformer.encoded(distinct)
        else:
            done = in_order(
                lambda batch: (list(batch), self._pooled(np.array(list(batch.values())))),
                _by_length(distinct),
                max(min(threads, len(strings)), 1),
            )
        for rows, pooled in done:
            vectors[rows] = pooled
            advance(len(rows))
        repeats = np.flatnonzero(firsts != np.arange(len(strings)))
        for start in range(0, len(repeats), COPIES_AT_ONCE):
            copies = repeats[start : start + COPIES_AT_ONCE]
            vectors[copies] = vectors[firsts[copies]]
            advance(len(copies))
        return vectors

    def token_ids(self, strings: Iterable[str]) -> Iterator[list[int]]:
        """Yield each text's tokens, after cutting."""
        is_gpu, strings = self.device == "gpu", iter(strings)
        split = self._once("splitter", partial(pieces.splitter, self._arrays["tokeniser"], is_gpu))
        while texts := list(map(self._segments, islice(strings, _SPLIT_AT_ONCE if is_gpu else 1))):
            found = iter(split([segment for segments in texts for segment in segments]))
            for segments in texts:
                if self.facts.segments:
                    yield pieces.joined([*islice(found, len(segments))], self.max_tokens)
                else:
                    yield pieces.cut(next(found), self.max_tokens)

    def _segments(self, text: str) -> list[str]:
        prefix, segments = self.facts.prefix, []
        for part in text.split(SEGMENT_BREAK) if self.facts.segments else (text,):
            part = prefix + part.lstrip()[: self.max_characters]
            part = part.encode(errors="ignore").decode().strip()  # drops lone surrogates
            segments.append(part.lower() if self.facts.lower_case else part)
            prefix = ""
        return segments

    def _distinct(self, strings: Sequence[str], firsts: np.ndarray) -> Iterator[_Numbered]:
        """Yield each distinct text's token ids. Set `firsts[row]` to its first copy's row."""
        seen: dict[bytes, int] = {}
        for row, tokens in enumerate(self.token_ids(strings)):
            ids = np.array(tokens, np.int32)
            firsts[row] = first = seen.setdefault(blake2b(ids.data, digest_size=16).digest(), row)
            if first == row:
                yield row, ids

    def _pooled(self, ids: np.ndarray) -> np.ndarray:
        arrays, length = self._arrays, ids.shape[1]
        embedded = arrays["tokens"][ids] * arrays["tokens.scales"][ids, None]
        if not self.facts.rotary_bases:
            embedded += arrays["positions"][:length]
        if self.facts.segments:
            places = np.broadcast_to(np.arange(length), ids.shape)
            embedded[in_later_segment(ids, places, ids[0, -1])] += arrays["later_segments"]
        inputs = {"input": embedded}
        if (bias := distance_bias(self.facts, arrays, length)) is not None:
            inputs["bias"] = bias
        (states,) = self._once("session", self._session).run(None, inputs)
        pooled = POOLINGS[self.facts.pooling](states)
        return pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)

    def _session(self) -> Any:
        from textnn.encoder.graph import session

        return session(self.facts, self._arrays)

    def _transformer(self, end_mark: int) -> Any:
        from textnn.encoder.keras_graph import Transformer

        return Transformer(self.facts, as_floats(self._arrays), end_mark, self.device)

    def _once(self, part: str, load: Callable[[], Any]) -> Any:
        """Load a part once in each process: a fork can inherit locks that are never released."""
        process = os.getpid()
        if (part, process) not in self._loaded:
            lock = _loading.setdefault(process, threading.Lock())
            with lock, explained(f"the encoder {self.name}", "load"):
                if (part, process) not in self._loaded:
                    self._loaded[part, process] = load()
        return self._loaded[part, process]


def _by_length(texts: Iterable[_Numbered]) -> Iterator[_Batch]:
    waiting: dict[int, _Batch] = defaultdict(dict)
    for row, ids in texts:
        waiting[len(ids)][row] = ids
        if len(waiting[len(ids)]) * len(ids) >= BATCH_TOKENS:
            yield waiting.pop(len(ids))
    yield from waiting.values()
