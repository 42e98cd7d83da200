"""The interface of an averaged embedding, and how several make up the MLP's input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textnn.averages.table import LearningTable, StoredTable
from textnn.compiled import Floats
from textnn.compiled.aligned import aligned_zeros
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens

Arrays = dict[str, np.ndarray]


class Averaged(NamedTuple):
    """A vector for each text. It is all zeros where `known` is false: no feature was recognised."""

    matrix: Floats
    known: np.ndarray


class Average(ABC):
    """Turns texts into vectors of one width."""

    kind: ClassVar[str]  # its name in a model file

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def __call__(self, texts: Texts, tokens: Tokens) -> Averaged:
        """Average a chunk of texts. It is tokenised only once, for all kinds of average."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], Arrays]:
        """Return what a model file keeps: facts for JSON, and arrays."""

    @classmethod
    @abstractmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> Self: ...

    @abstractmethod
    def described(self) -> dict[str, Any]:
        """Return what `info` shows."""


class TrainedAverage(Average):
    """An average whose table learns along with the MLP, and is stored once training ends."""

    table: StoredTable | LearningTable

    @property
    def stored(self) -> StoredTable:
        assert isinstance(self.table, StoredTable), "training has not ended"
        return self.table

    @property
    def width(self) -> int:
        return self.stored.codes.shape[1]


def concatenated(parts: Sequence[Averaged]) -> Averaged:
    """Assemble the MLP's input, for training and prediction alike."""
    if len(parts) == 1:
        return parts[0]
    matrices, known = zip(*parts, strict=True)
    return Averaged(np.hstack(matrices), np.logical_or.reduce(known))


def restored_table(arrays: Arrays) -> StoredTable:
    """Take a table out of an average's stored arrays."""
    # NumPy asks for huge pages for a copy, which makes look-ups faster.
    codes = aligned_zeros(arrays["codes"].shape, arrays["codes"].dtype)
    codes[:] = arrays["codes"]
    return StoredTable(codes, arrays["scales"].copy())
