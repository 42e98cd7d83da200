"""An encoder's settings: everything about it except its arrays."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Facts:
    name: str
    revision: str
    layers: int
    heads: int
    epsilon: float
    pooling: str
    prefix: str
    lower_case: bool
    max_tokens: int  # with the prefix and the start and end marks
    segments: bool = False  # tabs split a text into segments, one for each text column
    float_products: bool = False  # multiply in float32 on the CPU, since int8 is too inexact
    # The rest are ModernBERT's differences from BERT.
    pre_norm: bool = False  # the residual stream bypasses the normalisations
    gated: bool = False  # GELU's output is multiplied by a second projection
    rotary_bases: Sequence[float] = ()  # one for each layer, in place of position embeddings
    local_layers: Sequence[int] = ()  # in these, a token attends only to those within `reach`
    reach: int = 0
