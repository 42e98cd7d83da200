"""Caches each text's embedding, since training reads a text many times."""

from collections.abc import Callable, Sequence

import numpy as np

from textnn.encoder.encoder import Encoder
from textnn.support.threads import cores


class EncodingCache:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._rows = encoder, dict[str, np.ndarray]()

    def rows(
        self, strings: Sequence[str], advance: Callable[[int], object] | None = None
    ) -> np.ndarray:
        """Return a row for each text, encoding on all cores those that are new."""
        if new := [text for text in dict.fromkeys(strings) if text not in self._rows]:
            self._rows.update(zip(new, self.encoder.encode(new, cores(), advance), strict=True))
        rows = [self._rows[text] for text in strings]
        return np.array(rows, np.float32).reshape(len(rows), self.encoder.width)
