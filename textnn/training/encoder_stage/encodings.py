"""Runs the encoder over a training run's texts: each once, and within a budget."""

from concurrent.futures import CancelledError, wait
from typing import Any, Self

import numpy as np

from textnn.averages.contextual import ContextualAverage, openings
from textnn.data.examples import Examples
from textnn.encoder.cache import EncodingCache
from textnn.encoder.encoder import Encoder
from textnn.progress import Progress, counted
from textnn.text.texts import Texts
from textnn.threads import in_background

MAX_TOKENS, MAX_TEXTS = 1_500_000, 50_000  # that the second MLP learns from
_LEAST_OF_A_CLASS = 20
_SAMPLE_TEXTS = 300
_SAMPLE_STREAM = 3  # the folds draw from other random streams


class Encodings:
    """As a context manager, starts on the texts at once, beside the fast model's training."""

    def __init__(self, encoder: Encoder, examples: Examples, seed: int, *more: Texts) -> None:
        self.encoder, self._examples, self._more = encoder, examples, more
        self.cache = EncodingCache(encoder)
        self.chosen = self.affordable(examples, MAX_TOKENS, seed)
        self._done, self._abandoned, self._is_announced = 0, False, False

    def __enter__(self) -> Self:
        parts = self._examples.texts[self.chosen], *self._more
        strings = [text for part in parts for text in openings(part, self.encoder)]
        self._total = len(strings)
        self._work = in_background(lambda: self.cache.rows(strings, self._count))
        return self

    def __exit__(self, *_: Any) -> None:
        self._abandoned = True

    def affordable(self, examples: Examples, tokens: int, seed: int) -> np.ndarray:
        """Mark a random sample of about so many tokens, with some rows of every class."""
        sample = examples.texts[np.arange(0, len(examples), 1 + len(examples) // _SAMPLE_TEXTS)]
        rows = min(tokens / self.encoder.lengths(openings(sample, self.encoder)).mean(), MAX_TEXTS)
        classes = examples.first_classes() + 1
        least = min(_LEAST_OF_A_CLASS, rows / (classes.max() + 1))
        chances = np.maximum(rows / len(examples), least / np.bincount(classes)[classes])
        return np.random.default_rng([seed, _SAMPLE_STREAM]).random(len(examples)) < chances

    def wait(self, progress: Progress) -> None:
        """Wait until the texts given at the start are encoded."""
        shown = 0
        with progress.bar("encoding", self._total, " texts") as advance:
            while wait([self._work], 0.2).not_done:
                advance(self._done - shown)
                shown = self._done

    def average(self, progress: Progress) -> ContextualAverage:
        """Return the training texts' average, which answers from the cache."""
        rows = int(self.chosen.sum())
        if rows < len(self.chosen) and not self._is_announced:
            self._is_announced = True
            progress.say(f"The encoder reads a sample of {counted(rows, 'row')}, to bound the time")
        self.wait(progress)
        return ContextualAverage.around(self.encoder, self._work.result()[:rows], self.cache)

    def _count(self, texts: int) -> None:
        if self._abandoned:
            raise CancelledError
        self._done += texts
