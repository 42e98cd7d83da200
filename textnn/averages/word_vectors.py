"""The mean of a text's frozen word vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from textnn.averages.base import Arrays, Average, Averaged, restored_table
from textnn.averages.table import Bags, StoredTable
from textnn.compiled import Floats, Ints, Keys, Longs, Matrix, kernel, lanes
from textnn.text.index import Index
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize, word_keys

_SIF = 1e-3  # a word weighs _SIF / (_SIF + its share of all words): Arora et al. 2017
_MEAN_LENGTH = 1.5
_SAMPLE_TEXTS = 2000
_LANES = lanes.FLOAT_LANES


@dataclass(frozen=True, eq=False, repr=False)
class VectorAverage(Average):
    """For a weighted mean, each word's weight is already multiplied into its vector."""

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
        # Vector files hold no counts, but are sorted by frequency, so estimate them by Zipf's law.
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
        bags = Bags(*_known(tokens.offsets, self.index.find(tokens.keys)))
        sums = self.table.average(bags)
        return Averaged(
            sums, _centre(sums, bags.offsets, self.weighted, float(self.gain), self.centre)
        )

    def state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"keys": self.keys, "centre": self.centre, **self.table._asdict()}
        return {"weighted": self.weighted, "gain": self.gain}, arrays

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        return cls(arrays["keys"], restored_table(arrays), centre=arrays["centre"], **facts)

    def described(self) -> dict[str, Any]:
        return {"words_with_vectors": len(self.keys)}


@kernel
def _known(token_offsets: Longs, token_rows: Ints) -> tuple:
    """Return bags of the tokens that have a vector."""
    offsets, rows = np.zeros(len(token_offsets), np.int64), np.empty(len(token_rows), np.int32)
    at = filled = 0
    for text in range(1, len(offsets)):
        while at < token_offsets[text]:
            rows[np.uint64(filled)] = row = token_rows[np.uint64(at)]
            filled, at = filled + (row >= 0), lanes.following(at)
        offsets[text] = filled
    return offsets, rows[:filled], np.ones(filled, np.float32)


@kernel
def _centre(
    sums: Matrix, offsets: Longs, weighted: bool, gain: float, centre: Floats
) -> np.ndarray:
    """Turn sums into centred means in place, and mark those that are not zero."""
    known, width = np.empty(len(sums), np.bool_), sums.shape[1]
    zeros = lanes.spread(np.float32(0), _LANES)
    for text in range(len(sums)):
        start, size = text * width, np.float32(offsets[text + 1] - offsets[text])
        if weighted:
            squares = zeros
            for at in range(0, width, _LANES):
                values = lanes.load_first(sums, start + at, zeros, width - at)
                squares = lanes.multiply_add(values, values, squares)
            size = np.sqrt(lanes.total(squares))
        known[text] = size > 0
        if known[text]:
            scale = np.float32(gain) / size
            for at in range(0, width, _LANES):
                values = lanes.load_first(sums, start + at, zeros, width - at) * scale
                values = values - lanes.load_first(centre, at, zeros, width - at)
                lanes.store_first(sums, start + at, values, width - at)
    return known
