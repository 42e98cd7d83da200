"""The mean of a text's frozen word vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from textnn.averages.base import Arrays, Average, Averaged, restored_table
from textnn.averages.table import Bags, StoredTable
from textnn.compiled import Floats, Keys
from textnn.text.index import Index
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize, word_keys

_SIF = 1e-3  # a word weighs _SIF / (_SIF + its share of all words): Arora et al. 2017
_MEAN_LENGTH = 1.5
_SAMPLE_TEXTS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class VectorAverage(Average):
    """Where the mean is weighted, the weights are in the table's scales."""

    kind = "word_vectors"

    keys: Keys
    table: StoredTable
    weighted: bool
    centre: Floats
    gain: float

    @classmethod
    def of(cls, words: list[str], values: Floats, texts: Texts, weighted: bool) -> Self:
        """Prepare vectors, commonest word first, for averaging texts like these."""
        keys, centre = word_keys(words), np.zeros(values.shape[1], np.float32)
        if not weighted:
            return cls(keys, StoredTable.of(values), False, centre, 1.0)
        # Vector files hold no counts, but are sorted by them: Zipf's law stands in.
        shares = 1 / (np.arange(len(values)) + 2.7)
        weights = _SIF / (_SIF + shares / shares.sum())
        values = values - values.mean(0)
        values *= (weights / np.maximum(np.linalg.norm(values, axis=1), 1e-12))[:, None]
        plain = cls(keys, StoredTable.of(values), True, centre, 1.0)
        sample = texts[np.arange(0, len(texts), 1 + len(texts) // _SAMPLE_TEXTS)]
        found = [plain(chunk, tokenize(chunk)) for chunk in sample.chunks()]
        means: Floats = np.concatenate([means[known] for means, known in found])
        if len(means) < 2:
            return plain
        gain = _MEAN_LENGTH / max(float(np.sqrt(means.var(0).sum())), 0.05)
        return replace(plain, centre=means.mean(0) * np.float32(gain), gain=gain)

    @cached_property
    def index(self) -> Index:
        return Index(self.keys)

    @property
    def width(self) -> int:
        return len(self.centre)

    def __call__(self, texts: Texts, tokens: Tokens) -> Averaged:
        rows = self.index.find(tokens.keys)
        found = (rows >= 0).astype(np.float32)
        sums = self.table.average(Bags(tokens.offsets, np.maximum(rows, 0), found))
        if self.weighted:
            sizes = np.sqrt(np.einsum("ij,ij->i", sums, sums))
        else:
            sizes = np.diff(np.cumsum(np.append(0, rows >= 0))[tokens.offsets]).astype(np.float32)
        known = sizes > 0
        sums *= (self.gain / np.where(known, sizes, 1))[:, None]
        sums -= self.centre
        sums[~known] = 0
        return Averaged(sums, known)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"keys": self.keys, "centre": self.centre, **self.table._asdict()}
        return {"weighted": self.weighted, "gain": self.gain}, arrays

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        return cls(arrays["keys"], restored_table(arrays), centre=arrays["centre"], **facts)

    def described(self) -> dict[str, Any]:
        return {"words_with_vectors": len(self.keys)}
