"""What there is to know of an encoder besides its arrays."""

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
    # A file holds these only where they are true, so that it can keep to an older format.
    segments: bool = False  # a tab parts a text's segments, which come from its columns
    float_products: bool = False  # on the CPU, since int8 would blur its token states
