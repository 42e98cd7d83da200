"""Caches each text's embedding, since training reads a text many times."""

from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np

from textnn.encoder.encoder import Encoder
from textnn.support.threads import cores


class EncodingCache:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._rows = encoder, dict[str, np.ndarray]()
        self._encoding = Lock()  # folds that train side by side ask for the same texts

    def rows(
        self, strings: Sequence[str], advance: Callable[[int], object] | None = None
    ) -> np.ndarray:
        """Return a row for each text, encoding on all cores those that are new."""
        if any(text not in self._rows for text in strings):
            with self._encoding:
                new = [text for text in dict.fromkeys(strings) if text not in self._rows]
                self._rows.update(zip(new, self.encoder.encode(new, cores(), advance), strict=True))
        rows = [self._rows[text] for text in strings]
        return np.array(rows, np.float32).reshape(len(rows), self.encoder.width)
