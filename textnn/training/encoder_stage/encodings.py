"""Runs the encoder over a training run's texts: each once, and within a budget."""

from concurrent.futures import CancelledError, wait
from functools import partial
from threading import Event
from typing import Any, Self

import numpy as np

from textnn.averages.contextual import ContextualAverage, openings
from textnn.data.examples import Examples
from textnn.encoder.cache import EncodingCache
from textnn.encoder.encoder import Encoder
from textnn.support.progress import Progress, counted
from textnn.support.threads import in_background
from textnn.text.texts import Texts

MAX_TOKENS, MAX_TEXTS = 1_500_000, 50_000  # that the second MLP learns from
# On a GPU the limits are multiplied by these. The embeddings of more texts would fill the memory.
_MORE_TOKENS, _MORE_TEXTS = 20, 5
_LEAST_OF_A_CLASS = 20
_SAMPLE_TEXTS = 300
_SAMPLE_STREAM = 3  # the folds draw from other random streams


class Encodings:
    """A context manager that encodes texts in the background while the fast model trains."""

    def __init__(self, cache: EncodingCache, examples: Examples, seed: int, *more: Texts) -> None:
        self.cache, self._examples, self._seed, self._more = cache, examples, seed, more
        self._is_announced = False

    @property
    def encoder(self) -> Encoder:
        return self.cache.encoder

    def __enter__(self) -> Self:
        self.chosen = self.affordable(self._examples, 1)
        parts = self._examples.texts[self.chosen], *self._more
        strings = [text for part in parts for text in openings(part, self.encoder)]
        self._total, self._done, self._abandoned = len(strings), 0, Event()
        count = partial(self._count, self._abandoned)
        self._work = in_background(partial(self.cache.rows, strings, count))
        return self

    def __exit__(self, *_: Any) -> None:
        self._abandoned.set()

    def move_to(self, device: str) -> None:
        """Restart the encoding on another device, which is known only once Keras has started."""
        if device != self.encoder.device:
            self.__exit__()
            self.cache = EncodingCache(self.encoder.on(device))
            self.__enter__()

    def of(self, encoder: Encoder) -> "Encodings":
        """Return the encodings of the same texts by another encoder."""
        other = Encodings(EncodingCache(encoder), self._examples, self._seed, *self._more)
        other._is_announced = self._is_announced
        return other

    def affordable(self, examples: Examples, share: float) -> np.ndarray:
        """Mark a random sample that fits this share of the token budget and covers every class."""
        tokens, texts = share * MAX_TOKENS, MAX_TEXTS
        if self.encoder.device == "gpu":
            tokens, texts = tokens * _MORE_TOKENS, texts * _MORE_TEXTS
        sample = examples.texts[np.arange(0, len(examples), 1 + len(examples) // _SAMPLE_TEXTS)]
        rows = min(tokens / self.encoder.lengths(openings(sample, self.encoder)).mean(), texts)
        classes = examples.first_classes() + 1
        least = min(_LEAST_OF_A_CLASS, rows / (classes.max() + 1))
        chances = np.maximum(rows / len(examples), least / np.bincount(classes)[classes])
        return np.random.default_rng([self._seed, _SAMPLE_STREAM]).random(len(examples)) < chances

    def wait(self, progress: Progress) -> None:
        """Wait until the texts given at the start are encoded."""
        shown = 0
        with progress.bar("encoding", self._total, " texts") as advance:
            while wait([self._work], 0.2).not_done:
                advance(self._done - shown)
                shown = self._done

    def average(self, progress: Progress) -> ContextualAverage:
        """Return the encoder's average, centred on the training texts and backed by the cache."""
        rows = int(self.chosen.sum())
        if rows < len(self.chosen) and not self._is_announced:
            self._is_announced = True
            progress.say(f"The encoder reads a sample of {counted(rows, 'row')}, to bound the time")
        self.wait(progress)
        return ContextualAverage.around(self.encoder, self._work.result()[:rows], self.cache)

    def _count(self, abandoned: Event, texts: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        self._done += texts
