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
from textnn.text.tokens import fingerprints
from textnn.training.folds import Fold

MAX_TOKENS, MAX_TEXTS = 1_500_000, 50_000  # that the second MLP learns from
# On a GPU the limits are multiplied by these. The embeddings of more texts would fill the memory.
_MORE_TOKENS, _MORE_TEXTS = 20, 5
_LEAST_OF_A_CLASS = 20
_SAMPLE_TEXTS = 300
_SAMPLE_STREAM = 3  # the folds draw from other random streams


class Encodings:
    """A context manager that encodes texts in the background while the fast model trains."""

    def __init__(
        self,
        cache: EncodingCache,
        examples: Examples,
        seed: int,
        corpus: Texts | None = None,
        weak: Texts | None = None,
    ) -> None:
        self.cache, self._examples, self._seed = cache, examples, seed
        self._corpus, self._weak = corpus, weak
        self._is_announced = False

    @property
    def encoder(self) -> Encoder:
        return self.cache.encoder

    def __enter__(self) -> Self:
        self._chosen = self.affordable(self._examples, 1)
        self._guessed_share = self._budget(self._weak, 1) / len(self._weak) if self._weak else 1
        weak = self._weak and self._weak[self.reads_guessed(self._weak)]
        parts = filter(None, (self._examples.texts[self._chosen], self._corpus, weak))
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
        other = Encodings(
            EncodingCache(encoder), self._examples, self._seed, self._corpus, self._weak
        )
        other._is_announced = self._is_announced
        return other

    def affordable(self, examples: Examples, share: float) -> np.ndarray:
        """Mark a random sample that fits this share of the token budget and covers every class."""
        rows = self._budget(examples.texts, share)
        classes = examples.first_classes() + 1
        least = min(_LEAST_OF_A_CLASS, rows / (classes.max() + 1))
        chances = np.maximum(rows / len(examples), least / np.bincount(classes)[classes])
        return np.random.default_rng([self._seed, _SAMPLE_STREAM]).random(len(examples)) < chances

    def _budget(self, texts: Texts, share: float) -> float:
        """Return how many texts like these there is time to encode."""
        tokens, rows = share * MAX_TOKENS, MAX_TEXTS
        if self.encoder.device == "gpu":
            tokens, rows = tokens * _MORE_TOKENS, rows * _MORE_TEXTS
        sample = texts[np.arange(0, len(texts), 1 + len(texts) // _SAMPLE_TEXTS)]
        return min(tokens / self.encoder.lengths(openings(sample, self.encoder)).mean(), rows)

    def reads_guessed(self, texts: Texts) -> np.ndarray:
        """Mark the texts with guessed labels that fit the budget. Their hashes decide."""
        if self._guessed_share >= 1:
            return np.ones(len(texts), bool)
        return fingerprints(texts) < 2.0**64 * self._guessed_share

    def read(self, rows: Examples, trained: Any = slice(None)) -> Examples:
        """Keep those that the encoder reads, of the user's `trained` rows and any after them."""
        own = self._chosen[trained]
        return rows[np.append(own, self.reads_guessed(rows.texts[len(own) :]))]

    def of_fold(self, fold: Fold) -> Fold:
        return Fold(
            self.read(fold.training, fold.trained), fold.trained & self._chosen, fold.scored
        )

    def wait(self, progress: Progress) -> None:
        """Wait until the texts given at the start are encoded."""
        shown = 0
        with progress.bar("encoding", self._total, " texts") as advance:
            while wait([self._work], 0.2).not_done:
                advance(self._done - shown)
                shown = self._done

    def average(self, progress: Progress) -> ContextualAverage:
        """Return the encoder's average, centred on the training texts and backed by the cache."""
        rows = int(self._chosen.sum())
        if rows < len(self._chosen) and not self._is_announced:
            self._is_announced = True
            progress.say(f"The encoder reads a sample of {counted(rows, 'row')}, to bound the time")
        self.wait(progress)
        return ContextualAverage.around(self.encoder, self._work.result()[:rows], self.cache)

    def _count(self, abandoned: Event, texts: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        self._done += texts
