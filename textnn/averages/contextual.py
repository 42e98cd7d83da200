"""The mean of a pretrained encoder's token states."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from textnn.averages.base import Arrays, Average, Averaged
from textnn.compiled import Floats
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens

if TYPE_CHECKING:
    from textnn.encoder.cache import EncodingCache
    from textnn.encoder.encoder import Encoder

_LENGTH = 3.0  # the norm of a typical text's embedding, once centred and scaled


@dataclass(frozen=True, eq=False, repr=False)
class ContextualAverage(Average):
    """An encoder's embeddings, centred on the training texts.

    Without centring, some encoders put all texts close together.
    """

    kind = "contextual"

    encoder: "Encoder"
    centre: Floats
    gain: float
    # These are not stored.
    threads: int = 1
    cache: "EncodingCache | None" = None

    @classmethod
    def around(cls, encoder: "Encoder", embeddings: Floats, cache: "EncodingCache") -> Self:
        spread = float(np.sqrt(embeddings.var(0).sum()))
        return cls(encoder, embeddings.mean(0), _LENGTH / max(spread, 0.01), cache=cache)

    @property
    def width(self) -> int:
        return len(self.centre)

    def __call__(self, texts: Texts, tokens: Tokens) -> Averaged:
        known = tokens.offsets[1:] > tokens.offsets[:-1]
        matrix = np.zeros((len(texts), self.width), np.float32)
        strings = openings(texts[known], self.encoder)
        rows = (
            self.cache.rows(strings) if self.cache else self.encoder.encode(strings, self.threads)
        )
        matrix[known] = (rows - self.centre) * np.float32(self.gain)
        return Averaged(matrix, known)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        facts, arrays = self.encoder.state()
        return {"gain": self.gain, "encoder": facts}, {**arrays, "centre": self.centre}

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        from textnn.encoder.encoder import Encoder  # a model without one starts sooner

        weights = {name: array for name, array in arrays.items() if name != "centre"}
        return cls(Encoder.restored(facts["encoder"], weights), arrays["centre"], facts["gain"])

    def described(self) -> dict[str, Any]:
        return {"encoder_tokens": self.encoder.max_tokens}


def openings(texts: Texts, encoder: "Encoder") -> list[str]:
    """Decode no more of each text than the encoder can read."""
    if encoder.facts.segments:  # the encoder reads the start of every segment
        return texts.strings()
    most = 4 * encoder.max_characters  # in UTF-8
    return Texts(texts.data, texts.starts, np.minimum(texts.ends, texts.starts + most)).strings()
