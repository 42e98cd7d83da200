"""The transformer's layers, described once for ONNX Runtime and for Keras."""

from typing import Protocol, TypeVar

import numpy as np

from textnn.encoder.facts import Facts
from textnn.encoder.weights import Arrays

Value = TypeVar("Value")
MASKED = -1e9  # added to an attention score, it leaves that token no share


class Operations(Protocol[Value]):
    """What a runtime must do with token states. A name is that of weights in `weights.py`."""

    def dense(self, name: str, states: Value, after_gelu: bool = False) -> Value: ...

    def attention(self, name: str, states: Value, base: float | None, is_biased: bool) -> Value:
        """Find queries, keys and values, and let each token attend to those of its own text.

        Queries and keys are turned by the `rotations` of any `base`. If `is_biased`, the scores
        get the `distance_bias`.
        """

    def gelu(self, states: Value) -> Value: ...

    def added(self, change: Value, states: Value) -> Value: ...

    def multiplied(self, gate: Value, states: Value) -> Value: ...

    def normalised(self, name: str, states: Value) -> Value: ...


def transformed(do: Operations[Value], embedded: Value, facts: Facts) -> Value:
    """From each token's summed embeddings to its last state.

    A normalisation is named after the step before it, even where a checkpoint counts it as the
    start of the next step.
    """

    def joined(name: str, change: Value, residual: Value) -> tuple[Value, Value]:
        total = do.added(change, residual)
        normalised = do.normalised(name, total)
        return normalised, total if facts.pre_norm else normalised

    states = residual = do.normalised("start", embedded)
    for layer in range(facts.layers):
        base = facts.rotary_bases[layer] if facts.rotary_bases else None
        is_biased = not facts.rotary_bases or layer in facts.local_layers
        mixed = do.dense(f"{layer}.mix", do.attention(f"{layer}.attend", states, base, is_biased))
        states, residual = joined(f"{layer}.mix", mixed, residual)
        wide = do.gelu(do.dense(f"{layer}.widen", states))
        if facts.gated:
            wide = do.multiplied(do.dense(f"{layer}.gate", states), wide)
        narrow = do.dense(f"{layer}.narrow", wide, after_gelu=not facts.gated)
        states, residual = joined(f"{layer}.narrow", narrow, residual)
    return states


def distance_bias(facts: Facts, arrays: Arrays, length: int) -> np.ndarray | None:
    """Return what is added to the attention between so many tokens, as (1, heads or 1, from, to).

    MPNet has learned a value for each distance. ModernBERT masks those beyond its window.
    """
    if facts.local_layers:
        table = np.pad(np.zeros(2 * facts.reach + 1, np.float32), 1, constant_values=MASKED)[None]
    elif "distances" in arrays:
        table = arrays["distances"]
    else:
        return None
    places, reach = np.arange(length), table.shape[1] // 2
    return table[None, :, (places - places[:, None]).clip(-reach, reach) + reach]


def rotations(base: float, length: int, head_width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosines and sines of rotary positions, each (length, half of a head's width).

    An angle turns one number of the head's first half together with its twin in the second.
    """
    angles = np.outer(np.arange(length), base ** -(np.arange(0, head_width, 2) / head_width))
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def in_later_segment(ids: np.ndarray, places: np.ndarray, end: int) -> np.ndarray:
    """Mark the tokens that follow an end mark of their own text. `places` count from its start."""
    is_end = (ids == end).ravel()
    ends_before = is_end.cumsum() - is_end
    return (ends_before > ends_before[np.arange(ids.size) - places.ravel()]).reshape(ids.shape)
