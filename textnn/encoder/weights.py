"""A checkpoint's tensors under our names, and rounded to the int8 matrices that a model stores."""

from collections.abc import Callable, Iterable

import numpy as np

from textnn.encoder.architecture import Json, first_position
from textnn.encoder.facts import Facts

Arrays = dict[str, np.ndarray]
Weights = Iterable[tuple[str, np.ndarray]]  # in float32, and one at a time
_Tensors = Callable[[str], np.ndarray]  # gives a float32 tensor by its name in the checkpoint

# Within a layer's attention: the queries, keys and values; the mix; and its normalisation.
_BERT_NAMES = ("self.query", "self.key", "self.value"), "output.dense", "output.LayerNorm"
_MPNET_NAMES = ("attn.q", "attn.k", "attn.v"), "attn.o", "LayerNorm"
_MATRICES = ("tokens", "attend", "mix", "widen", "gate", "narrow")  # the ends of their names
_FARTHEST = 128  # MPNet treats all greater distances alike
ROWS_AT_ONCE = 256  # so that rounding works within the processor's cache


def renamed(tensor: _Tensors, config: Json, facts: Facts) -> Weights:
    return (_modernbert if config["model_type"] == "modernbert" else _bert)(tensor, config, facts)


def _bert(tensor: _Tensors, config: Json, facts: Facts) -> Weights:
    """BERT, or one of its close relatives."""

    def norm(ours: str, theirs: str) -> Weights:
        yield f"{ours}.gain", tensor(f"{theirs}.weight")
        yield f"{ours}.shift", tensor(f"{theirs}.bias")

    def dense(ours: str, *theirs: str) -> Weights:
        for own, kind in (ours, "weight"), (f"{ours}.bias", "bias"):
            yield own, np.concatenate([tensor(f"{part}.{kind}") for part in theirs])

    yield "tokens", tensor("embeddings.word_embeddings.weight")
    places = tensor("embeddings.position_embeddings.weight")[first_position(config) :]
    if is_mpnet := config["model_type"] == "mpnet":
        types = np.zeros_like(places[:1])
        yield "distances", _by_distance(tensor("encoder.relative_attention_bias.weight"))
    else:
        types = tensor("embeddings.token_type_embeddings.weight")[:2]
    yield "positions", places[: facts.max_tokens] + types[0]
    if facts.segments:
        yield "later_segments", types[-1] - types[0]
    yield from norm("start", "embeddings.LayerNorm")
    attend, mix, mix_norm = _MPNET_NAMES if is_mpnet else _BERT_NAMES
    for layer in range(facts.layers):
        theirs = f"encoder.layer.{layer}"
        attention = f"{theirs}.attention"
        yield from dense(f"{layer}.attend", *(f"{attention}.{part}" for part in attend))
        yield from dense(f"{layer}.mix", f"{attention}.{mix}")
        yield from norm(f"{layer}.mix", f"{attention}.{mix_norm}")
        yield from dense(f"{layer}.widen", f"{theirs}.intermediate.dense")
        yield from dense(f"{layer}.narrow", f"{theirs}.output.dense")
        yield from norm(f"{layer}.narrow", f"{theirs}.output.LayerNorm")


def _modernbert(tensor: _Tensors, config: Json, facts: Facts) -> Weights:
    """It seldom has biases. Zeros take their place, so that all families' layers are alike."""

    def with_bias(theirs: str, setting: str) -> tuple[np.ndarray, np.ndarray]:
        weight = tensor(f"{theirs}.weight")
        zeros = np.zeros(len(weight), np.float32)
        return weight, tensor(f"{theirs}.bias") if config.get(setting) else zeros

    def norm(ours: str, theirs: str) -> Weights:
        return zip((f"{ours}.gain", f"{ours}.shift"), with_bias(theirs, "norm_bias"), strict=True)

    def dense(theirs: str, setting: str, *ours: str) -> Weights:
        matrices, biases = (np.split(whole, len(ours)) for whole in with_bias(theirs, setting))
        for name, matrix, bias in zip(ours, matrices, biases, strict=True):
            yield from ((name, matrix), (f"{name}.bias", bias))

    yield "tokens", (tokens := tensor("embeddings.tok_embeddings.weight"))
    if facts.segments:
        yield "later_segments", np.zeros_like(tokens[0])
    yield from norm("start", "embeddings.norm")
    for layer in range(facts.layers):
        theirs, is_last = f"layers.{layer}", layer == facts.layers - 1
        yield from dense(f"{theirs}.attn.Wqkv", "attention_bias", f"{layer}.attend")
        yield from dense(f"{theirs}.attn.Wo", "attention_bias", f"{layer}.mix")
        yield from norm(f"{layer}.mix", f"{theirs}.mlp_norm")
        yield from dense(f"{theirs}.mlp.Wi", "mlp_bias", f"{layer}.widen", f"{layer}.gate")
        yield from dense(f"{theirs}.mlp.Wo", "mlp_bias", f"{layer}.narrow")
        following = "final_norm" if is_last else f"layers.{layer + 1}.attn_norm"
        yield from norm(f"{layer}.narrow", following)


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
