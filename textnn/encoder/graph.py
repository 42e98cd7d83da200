"""BERT's layers as an ONNX Runtime session, built from plain weights.

Products are in int8. Each token has a scale of its own: the usual recipe has one scale for the
whole batch, which makes a text's answer depend on its neighbours. A batch holds texts of one
length, so there is no padding and no mask.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from textnn.encoder.weights import Arrays
from textnn.host import environment

# Unless this is set as it starts, ONNX Runtime reports its use to Microsoft.
with environment({"ORT_DISABLE_TELEMETRY": "1"}):
    import onnxruntime

CONTRIB = "com.microsoft"
# GELU is never below this, so most of the 256 codes can go to its positive values.
GELU_FLOOR, GELU_ZERO = -0.17, 32


class _Rounded(NamedTuple):
    """Token states in uint8: (codes - zero) x scales."""

    codes: str
    scales: str
    zero: np.uint8


class _Graph:
    """Nodes and constants, gathered for one session. Values are known by their names."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: Arrays = {}

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Add a node, whose inputs are names or NumPy constants, and return its output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def session(self, input_type: int = TensorProto.FLOAT) -> Any:
        """Open a session from the value named "input" to the last node's."""
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info("input", input_type, None)],
            [helper.make_tensor_value_info(self.nodes[-1].output[0], TensorProto.FLOAT, None)],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items()],
        )
        versions = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=11)
        options = onnxruntime.SessionOptions()
        # Callers run batches side by side. With no pool, nothing spins, or is lost in a fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )


@cache
def signed_products_saturate() -> bool:
    """Tell whether this processor clips sums of uint8 x int8, as x86 without VNNI does."""
    graph, size, one = _Graph(), 64, np.float32(1)
    matrix = np.full((size, size), 127, np.int8)
    graph.add("MatMulIntegerToFloat", "input", matrix, one, one, domain=CONTRIB)
    (sums,) = graph.session(TensorProto.UINT8).run(
        None, {"input": np.full((size, size), 255, np.uint8)}
    )
    return bool((sums != size * 255 * 127).any())


def bert(arrays: Arrays, layers: int, heads: int, epsilon: float) -> Any:
    """Open a session from summed embeddings to token states, both (texts, tokens, width)."""
    graph, width = _Graph(), arrays["positions"].shape[1]
    add = graph.add

    def dense(name: str, rows: _Rounded, outputs: slice = slice(None)) -> str:
        product = _product(graph, rows, arrays[name][outputs], arrays[f"{name}.scales"][outputs])
        return add("Add", product, arrays[f"{name}.bias"][outputs])

    def normalised(name: str, rows: str) -> str:
        # SkipLayerNormalization, which would take in the additions, is five times as slow.
        gain, shift = arrays[f"{name}.gain"], arrays[f"{name}.shift"]
        return add("LayerNormalization", rows, gain, shift, epsilon=epsilon)

    flat, by_text = np.array([-1, width]), add("Shape", "input")
    states = normalised("start", add("Reshape", "input", flat))
    for layer in range(layers):
        rows = _rounded(graph, states)
        queries_keys_values = [
            add("Reshape", dense(f"{layer}.attend", rows, slice(at, at + width)), by_text)
            for at in range(0, 3 * width, width)
        ]
        attended = add("Attention", *queries_keys_values, q_num_heads=heads, kv_num_heads=heads)
        mixed = dense(f"{layer}.mix", _rounded(graph, add("Reshape", attended, flat)))
        states = normalised(f"{layer}.mix", add("Add", mixed, states))
        wide = add("Gelu", dense(f"{layer}.widen", _rounded(graph, states)))
        narrow = dense(f"{layer}.narrow", _rounded(graph, wide, after_gelu=True))
        states = normalised(f"{layer}.narrow", add("Add", narrow, states))
    add("Reshape", states, by_text)
    return graph.session()


def _rounded(graph: _Graph, rows: str, after_gelu: bool = False) -> _Rounded:
    """Round (tokens, width) to uint8, with a scale for each token."""
    add = graph.add
    if after_gelu:
        zero, sizes, least = GELU_ZERO, rows, -GELU_FLOOR / GELU_ZERO
    else:
        zero, sizes, least = 128, add("Abs", rows), 1e-20
    largest = add("ReduceMax", sizes, np.array([1]), keepdims=0)
    scales = add("Max", add("Mul", largest, np.float32(1 / (255 - zero))), np.float32(least))
    zeros = add("Expand", np.uint8(zero), add("Shape", scales))
    codes = add("QuantizeLinear", rows, scales, zeros, axis=0)
    return _Rounded(codes, add("Unsqueeze", scales, np.array([1])), np.uint8(zero))


def _product(graph: _Graph, rows: _Rounded, matrix: np.ndarray, scales: np.ndarray) -> str:
    """Multiply by an int8 matrix of (outputs, inputs)."""
    zero: np.integer = np.int8(0)
    if signed_products_saturate():  # unsigned is slower, but gives the same sums everywhere
        matrix, zero = matrix.view(np.uint8) ^ 128, np.uint8(128)
    inputs = rows.codes, matrix.T, rows.scales, scales, rows.zero, zero
    return graph.add("MatMulIntegerToFloat", *inputs, domain=CONTRIB)
