"""A BERT checkpoint's tensors, as the int8 matrices and float32 vectors that the graph reads."""

from collections.abc import Callable

import numpy as np

Arrays = dict[str, np.ndarray]

# Our name for each product of a layer, and the checkpoint's matrices that it joins.
PRODUCTS = {
    "attend": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "mix": ["attention.output.dense"],
    "widen": ["intermediate.dense"],
    "narrow": ["output.dense"],
}
NORMS = {"mix": "attention.output.LayerNorm", "narrow": "output.LayerNorm"}
ROWS_AT_ONCE = 256  # so that rounding works within the processor's cache


def converted(tensor: Callable[[str], np.ndarray], layers: int, positions: int) -> Arrays:
    """Convert the float32 tensors that `tensor` gives by their names in the checkpoint."""
    arrays = {}
    arrays["tokens"], arrays["tokens.scales"] = _rounded(
        tensor("embeddings.word_embeddings.weight")
    )
    # A single text is all of the first token type.
    arrays["positions"] = (
        tensor("embeddings.position_embeddings.weight")[:positions]
        + tensor("embeddings.token_type_embeddings.weight")[0]
    )
    arrays["start.gain"] = tensor("embeddings.LayerNorm.weight")
    arrays["start.shift"] = tensor("embeddings.LayerNorm.bias")
    for layer in range(layers):
        theirs = f"encoder.layer.{layer}"
        for product, parts in PRODUCTS.items():
            ours = f"{layer}.{product}"
            matrix = np.concatenate([tensor(f"{theirs}.{part}.weight") for part in parts])
            arrays[ours], arrays[f"{ours}.scales"] = _rounded(matrix)
            arrays[f"{ours}.bias"] = np.concatenate(
                [tensor(f"{theirs}.{part}.bias") for part in parts]
            )
        for product, norm in NORMS.items():
            arrays[f"{layer}.{product}.gain"] = tensor(f"{theirs}.{norm}.weight")
            arrays[f"{layer}.{product}.shift"] = tensor(f"{theirs}.{norm}.bias")
    return arrays


def _rounded(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round to int8, with a scale for each row."""
    codes, scales = np.empty(matrix.shape, np.int8), np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        scales[rows] = np.maximum(np.abs(matrix[rows]).max(axis=1), 1e-20) / 127
        codes[rows] = np.rint(matrix[rows] / scales[rows, None])
    return codes, scales
