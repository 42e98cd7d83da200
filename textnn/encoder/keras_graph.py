"""The transformer in Keras, on packed rows: for a GPU, and for fine-tuning."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from textnn.devices import backend
from textnn.devices.backend import ArraySpec, keras
from textnn.encoder.facts import Facts
from textnn.encoder.packing import WINDOW, Packed, Shape
from textnn.encoder.transformer import (
    MASKED,
    distance_bias,
    in_later_segment,
    rotations,
    transformed,
)
from textnn.encoder.weights import Weights

ops = keras.ops
BATCH_TOKENS = 16_384
_SHORT_ROW = 128
_TABLES = ("tokens", "positions")  # fine-tuning leaves these as they are


@dataclass(frozen=True)
class _Operations:
    """Mixed precision: matrix products use the `narrow` type, and residuals stay in float32."""

    facts: Facts
    weights: dict[str, Any]
    narrow: str
    shape: Shape
    # One of these is added to the attention scores.
    mask: Any  # hides the other texts in a packed row
    bias: Any  # that mask, plus the distance bias
    places: Any  # of each token within its own text

    def dense(self, name: str, states: Any, after_gelu: bool = False) -> Any:
        states, matrix, bias = (
            ops.cast(value, self.narrow)
            for value in (states, self.weights[name], self.weights[f"{name}.bias"])
        )
        return ops.matmul(states, matrix) + bias

    def attention(self, name: str, states: Any, base: float | None, is_biased: bool) -> Any:
        by_head = self.shape.rows, self.shape.length, self.facts.heads, -1
        queries, keys, values = (
            ops.transpose(ops.reshape(part, by_head), (0, 2, 1, 3))
            for part in ops.split(self.dense(name, states), 3, axis=1)
        )
        if base:
            queries, keys = self._rotated(queries, base), self._rotated(keys, base)
        scores = ops.matmul(queries * queries.shape[-1] ** -0.5, ops.swapaxes(keys, 2, 3))
        scores = ops.cast(scores, "float32") + (self.bias if is_biased else self.mask)
        shares = ops.cast(ops.softmax(scores), self.narrow)
        return ops.reshape(ops.transpose(ops.matmul(shares, values), (0, 2, 1, 3)), states.shape)

    def gelu(self, states: Any) -> Any:
        return ops.gelu(states, approximate=False)

    def added(self, change: Any, states: Any) -> Any:
        return ops.cast(change, "float32") + states

    def multiplied(self, gate: Any, states: Any) -> Any:
        return gate * states

    def normalised(self, name: str, states: Any) -> Any:
        centred = states - ops.mean(states, axis=1, keepdims=True)
        spread = ops.rsqrt(
            ops.mean(ops.square(centred), axis=1, keepdims=True) + self.facts.epsilon
        )
        return centred * spread * self.weights[f"{name}.gain"] + self.weights[f"{name}.shift"]

    def _rotated(self, states: Any, base: float) -> Any:
        """`states` are (rows, heads, length, head width)."""
        cosines, sines = (
            ops.take(table, self.places, axis=0)[:, None]
            for table in rotations(base, self.shape.length, states.shape[-1])
        )
        first, second = ops.split(ops.cast(states, "float32"), 2, axis=3)
        halves = [first * cosines - second * sines, second * cosines + first * sines]
        return ops.cast(ops.concatenate(halves, axis=3), self.narrow)


class Transformer:
    """An encoder's weights as Keras variables on one device."""

    def __init__(self, facts: Facts, weights: Weights, end: int, device: str) -> None:
        """`end` is the token that ends a segment."""
        self.facts, self._end, self._device = facts, end, device
        self._narrow = backend.narrow_type(device)
        self._programs: dict[Shape, Callable[..., Any]] = {}
        self._turn = threading.Lock()
        self.variables, self._distances = dict[str, Any](), {}
        for name, array in weights:
            if name == "distances":
                self._distances = {name: array}
                continue
            is_table = name in _TABLES
            # The token table is most of a multilingual encoder, and is only looked up.
            value = array.astype(np.float16) if name == "tokens" else array if is_table else array.T
            with backend.watching_gpu() if device == "gpu" else nullcontext():
                self.variables[name] = backend.variable(value, device, trainable=not is_table)

    def learned(self) -> Weights:
        """Yield the trainable weights, in the layout in which they were given."""
        for name, variable in self.variables.items():
            if variable.trainable:
                yield name, np.array(variable.numpy().T, order="C")

    def specs(self, shape: Shape) -> list[ArraySpec]:
        """Describe the arrays that `inputs` gives."""
        size = shape.rows, shape.length
        return [ArraySpec(size, "int32")] * len(Packed._fields) + [ArraySpec(size)]

    def inputs(self, packed: Packed) -> tuple[np.ndarray, ...]:
        is_later = in_later_segment(packed.ids, packed.places, self._end)
        return *packed, (is_later & self.facts.segments).astype(np.float32)

    def pooled(self, shape: Shape, changed: dict[str, Any], *inputs: Any) -> Any:
        """Return a row of unit length for each slot of a batch, as a Keras tensor. The `changed`
        weights stand in for their variables."""
        ids, places, slots, is_later = inputs
        weights = {name: ops.convert_to_tensor(own) for name, own in self.variables.items()}
        weights |= changed
        embedded = ops.cast(ops.take(weights["tokens"], ids, axis=0), "float32")
        if not self.facts.rotary_bases:
            embedded += ops.take(weights["positions"], places, axis=0)
        if self.facts.segments:
            embedded += is_later[..., None] * weights["later_segments"]
        is_apart = ops.not_equal(slots[:, None, :, None], slots[:, None, None, :])
        bias = mask = ops.cast(is_apart, "float32") * MASKED
        if (by_distance := distance_bias(self.facts, self._distances, shape.length)) is not None:
            bias = mask + by_distance
        do = _Operations(self.facts, weights, self._narrow, shape, mask, bias, places)
        width = embedded.shape[-1]
        states = transformed(do, ops.reshape(embedded, (-1, width)), self.facts)
        by_slot = _pooled(
            self.facts.pooling, ops.reshape(states, embedded.shape), shape, places, slots
        )
        rows = ops.reshape(by_slot, (-1, width))
        return rows * ops.rsqrt(ops.sum(ops.square(rows), axis=1, keepdims=True) + 1e-12)

    def encoded(
        self, texts: Iterable[tuple[int, np.ndarray]]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Take numbered token ids, and yield those numbers and their rows, a batch at a time."""
        texts = iter(texts)
        while window := dict(islice(texts, WINDOW)):
            numbers, ids = np.array(list(window)), list(window.values())
            lengths, longest = np.array(list(map(len, ids))), self.facts.max_tokens
            length = min(longest, _SHORT_ROW) if lengths.max() <= _SHORT_ROW else longest
            shape = Shape(max(BATCH_TOKENS // length, 1), length)
            with backend.watching_gpu():
                # Each call returns at once, so the card works while the next batch is packed.
                started = [
                    (self._started(shape, self.inputs(packed)), own, slots)
                    for packed, own, slots in shape.batches([*shape.filled_rows(lengths)], ids)
                ]
                done = [(numbers[own], np.asarray(rows)[slots]) for rows, own, slots in started]
            yield from done

    def _started(self, shape: Shape, inputs: tuple[np.ndarray, ...]) -> Any:
        with self._turn, keras.device(f"{self._device}:0"):
            variables = [*self.variables.values()]
            if shape not in self._programs:
                pooled = partial(self.pooled, shape, {})
                self._programs[shape] = backend.compiled(pooled, self.specs(shape), variables)
            return self._programs[shape](variables, *inputs)


def _pooled(pooling: str, states: Any, shape: Shape, places: Any, slots: Any) -> Any:
    """Pool (rows, length, width) to (rows, slots, width). The caller normalises the result."""
    if pooling == "max":
        count = shape.slots + 1
        numbers = ops.reshape(slots + count * ops.arange(shape.rows)[:, None], (-1,))
        flat = ops.reshape(states, (shape.rows * shape.length, -1))
        largest = ops.segment_max(flat, numbers, shape.rows * count)
        return ops.maximum(ops.reshape(largest, (shape.rows, count, -1))[:, :-1], MASKED)
    members = ops.equal(ops.arange(shape.slots)[:, None], slots[:, None, :])
    if pooling != "mean":
        is_first = ops.equal(places, 0)
        chosen = is_first if pooling == "first" else ops.roll(is_first, -1, axis=1)
        members = ops.logical_and(members, chosen[:, None, :])
    return ops.matmul(ops.cast(members, "float32"), states)
