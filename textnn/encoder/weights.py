"""A checkpoint's tensors under our names, and rounded to the int8 matrices that a model stores."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from textnn.encoder.facts import Facts

Arrays = dict[str, np.ndarray]
Weights = Iterable[tuple[str, np.ndarray]]  # in float32, and one at a time


class Family(NamedTuple):
    """How one type of checkpoint differs from BERT."""

    first_position: int = 0
    attend: tuple[str, ...] = ("self.query", "self.key", "self.value")
    mix: str = "output.dense"
    mix_norm: str = "output.LayerNorm"
    has_distances: bool = False  # it has a relative position bias, and no token types


FAMILIES = {
    "bert": Family(),
    "roberta": Family(2),
    "xlm-roberta": Family(2),
    "mpnet": Family(2, ("attn.q", "attn.k", "attn.v"), "attn.o", "LayerNorm", True),
}
_MATRICES = ("tokens", "attend", "mix", "widen", "narrow")  # the ends of their names
_FARTHEST = 128  # MPNet treats all greater distances alike
ROWS_AT_ONCE = 256  # so that rounding works within the processor's cache


def renamed(
    tensor: Callable[[str], np.ndarray], family: Family, facts: Facts
) -> Iterator[tuple[str, np.ndarray]]:
    """Gather the float32 tensors that `tensor` gives by their names in the checkpoint."""

    def norm(ours: str, theirs: str) -> Weights:
        yield f"{ours}.gain", tensor(f"{theirs}.weight")
        yield f"{ours}.shift", tensor(f"{theirs}.bias")

    def dense(ours: str, *theirs: str) -> Weights:
        for own, kind in (ours, "weight"), (f"{ours}.bias", "bias"):
            yield own, np.concatenate([tensor(f"{part}.{kind}") for part in theirs])

    yield "tokens", tensor("embeddings.word_embeddings.weight")
    places = tensor("embeddings.position_embeddings.weight")[family.first_position :][
        : facts.max_tokens
    ]
    if family.has_distances:
        types = np.zeros_like(places[:1])
        yield "distances", _by_distance(tensor("encoder.relative_attention_bias.weight"))
    else:
        types = tensor("embeddings.token_type_embeddings.weight")[:2]
    yield "positions", places + types[0]
    if facts.segments:
        yield "later_segments", types[-1] - types[0]
    yield from norm("start", "embeddings.LayerNorm")
    for layer in range(facts.layers):
        theirs = f"encoder.layer.{layer}"
        attention = f"{theirs}.attention"
        yield from dense(f"{layer}.attend", *(f"{attention}.{part}" for part in family.attend))
        yield from dense(f"{layer}.mix", f"{attention}.{family.mix}")
        yield from norm(f"{layer}.mix", f"{attention}.{family.mix_norm}")
        yield from dense(f"{layer}.widen", f"{theirs}.intermediate.dense")
        yield from dense(f"{layer}.narrow", f"{theirs}.output.dense")
        yield from norm(f"{layer}.narrow", f"{theirs}.output.LayerNorm")


def _by_distance(buckets: np.ndarray) -> np.ndarray:
    """Expand MPNet's bucketed relative position bias to a value for each head and distance.

    Half of the buckets are for each direction. Within a direction, the first half hold one distance
    each, and the rest hold ranges that grow logarithmically.
    """
    distances, half = np.arange(-_FARTHEST, _FARTHEST + 1), len(buckets) // 2
    sizes, exact = np.abs(distances), half // 2
    steps = np.log2(np.maximum(sizes, exact) / exact) / np.log2(_FARTHEST / exact) * (half - exact)
    within = np.minimum(np.minimum(sizes, exact) + steps.astype(int), half - 1)
    return np.ascontiguousarray(buckets[within + half * (distances > 0)].T)


def rounded(weights: Weights) -> Arrays:
    """Round the matrices to int8, with a scale for each row."""
    arrays = {}
    for name, array in weights:
        if not name.endswith(_MATRICES):
            arrays[name] = array
            continue
        codes, scales = np.empty(array.shape, np.int8), np.empty(len(array), np.float32)
        for start in range(0, len(array), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            scales[rows] = np.maximum(np.abs(array[rows]).max(axis=1), 1e-20) / 127
            codes[rows] = np.rint(array[rows] / scales[rows, None])
        arrays[name], arrays[f"{name}.scales"] = codes, scales
    return arrays


def as_floats(arrays: Arrays) -> Weights:
    """Yield the weights as float32, undoing `rounded`."""
    for name, array in arrays.items():
        if name.endswith(_MATRICES):
            yield name, array * arrays[f"{name}.scales"][:, None]
        elif array.dtype == np.float32 and not name.endswith(".scales"):
            yield name, array
