"""An encoder's settings: everything about it except its arrays."""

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
