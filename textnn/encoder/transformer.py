"""The transformer's layers, described once for ONNX Runtime and for Keras."""

from typing import Protocol, TypeVar

import numpy as np

from textnn.encoder.weights import Arrays

Value = TypeVar("Value")


class Operations(Protocol[Value]):
    """What a runtime must do with token states. A name is that of weights in `weights.py`."""

    def dense(self, name: str, states: Value, after_gelu: bool = False) -> Value: ...

    def attention(self, name: str, states: Value) -> Value:
        """Find queries, keys and values, and let each token attend to those of its own text."""

    def gelu(self, states: Value) -> Value: ...

    def added(self, change: Value, states: Value) -> Value: ...

    def normalised(self, name: str, states: Value) -> Value: ...


def transformed(do: Operations[Value], embedded: Value, layers: int) -> Value:
    """From each token's summed embeddings to its last state."""
    states = do.normalised("start", embedded)
    for layer in range(layers):
        mixed = do.dense(f"{layer}.mix", do.attention(f"{layer}.attend", states))
        states = do.normalised(f"{layer}.mix", do.added(mixed, states))
        wide = do.gelu(do.dense(f"{layer}.widen", states))
        narrow = do.dense(f"{layer}.narrow", wide, after_gelu=True)
        states = do.normalised(f"{layer}.narrow", do.added(narrow, states))
    return states


def distance_bias(arrays: Arrays, length: int) -> np.ndarray | None:
    """Return what MPNet adds to the attention between so many tokens, as (1, heads, from, to)."""
    if (table := arrays.get("distances")) is None:
        return None
    places, reach = np.arange(length), table.shape[1] // 2
    return table[None, :, (places - places[:, None]).clip(-reach, reach) + reach]


def in_later_segment(ids: np.ndarray, places: np.ndarray, end: int) -> np.ndarray:
    """Mark the tokens that follow an end mark of their own text. `places` count from its start."""
    is_end = (ids == end).ravel()
    ends_before = is_end.cumsum() - is_end
    return (ends_before > ends_before[np.arange(ids.size) - places.ravel()]).reshape(ids.shape)
