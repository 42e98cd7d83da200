"""The transformer as an ONNX Runtime session, built from plain weights.

Matrix products are in int8, unless `Facts.float_products` is set. Each token is quantised with its
own scale, since the usual single scale for a batch makes a text's result depend on the other texts
in it. A batch holds texts of one length, so there is no padding and no mask.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from textnn.encoder.facts import Facts
from textnn.encoder.transformer import distance_bias, rotations, transformed
from textnn.encoder.weights import Arrays
from textnn.support.host import environment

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

    def session(self, inputs: list[str], input_type: int = TensorProto.FLOAT) -> Any:
        """Open a session from the values with these names to the last node's."""
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info(name, input_type, None) for name in inputs],
            [helper.make_tensor_value_info(self.nodes[-1].output[0], TensorProto.FLOAT, None)],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items()],
        )
        versions = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=11)
        options = onnxruntime.SessionOptions()
        # Callers run batches on their own threads. Without a thread pool here, no idle thread uses
        # the CPU, and a forked process does not lose the pool.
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
    (sums,) = graph.session(["input"], TensorProto.UINT8).run(
        None, {"input": np.full((size, size), 255, np.uint8)}
    )
    return bool((sums != size * 255 * 127).any())


@dataclass(frozen=True)
class _Operations:
    """States are (tokens, width), with all texts' tokens end to end."""

    graph: _Graph
    facts: Facts
    arrays: Arrays
    biases: list[str]  # the name of the attention bias input, if there is one
    by_text: str  # the shape (texts, tokens, width)
    flat: np.ndarray

    def dense(self, name: str, states: str, after_gelu: bool = False) -> str:
        return self._dense(name, self._factor(states, after_gelu), slice(None))

    def attention(self, name: str, states: str, base: float | None, is_biased: bool) -> str:
        add, rows, width = self.graph.add, self._factor(states), self.flat[1]
        queries, keys, values = (
            add("Reshape", self._dense(name, rows, slice(at, at + width)), self.by_text)
            for at in range(0, 3 * width, width)
        )
        if base:
            queries, keys = self._rotated(queries, base), self._rotated(keys, base)
        heads: Any = dict.fromkeys(["q_num_heads", "kv_num_heads"], self.facts.heads)
        biases = self.biases if is_biased else []
        return add("Reshape", add("Attention", queries, keys, values, *biases, **heads), self.flat)

    def gelu(self, states: str) -> str:
        return self.graph.add("Gelu", states)

    def added(self, change: str, states: str) -> str:
        return self.graph.add("Add", change, states)

    def multiplied(self, gate: str, states: str) -> str:
        return self.graph.add("Mul", gate, states)

    def normalised(self, name: str, states: str) -> str:
        # SkipLayerNormalization could fuse the residual addition, but is five times as slow.
        gain, shift = self.arrays[f"{name}.gain"], self.arrays[f"{name}.shift"]
        return self.graph.add("LayerNormalization", states, gain, shift, epsilon=self.facts.epsilon)

    def _rotated(self, states: str, base: float) -> str:
        heads, first_place = self.facts.heads, np.array([0])
        tables = rotations(base, self.facts.max_tokens, self.flat[1] // heads)
        return self.graph.add(
            "RotaryEmbedding", states, first_place, *tables, domain=CONTRIB, num_heads=heads
        )

    def _factor(self, states: str, after_gelu: bool = False) -> _Rounded | str:
        return states if self.facts.float_products else _rounded(self.graph, states, after_gelu)

    def _dense(self, name: str, rows: _Rounded | str, outputs: slice) -> str:
        matrix, scales = self.arrays[name][outputs], self.arrays[f"{name}.scales"][outputs]
        if isinstance(rows, _Rounded):
            product = _product(self.graph, rows, matrix, scales)
        else:
            product = self.graph.add("MatMul", rows, matrix.T * scales)
        return self.graph.add("Add", product, self.arrays[f"{name}.bias"][outputs])


def session(facts: Facts, arrays: Arrays) -> Any:
    """Open a session from summed embeddings to token states, both (texts, tokens, width)."""
    graph, flat = _Graph(), np.array([-1, arrays["tokens"].shape[1]])
    biases = [] if distance_bias(facts, arrays, 1) is None else ["bias"]
    by_text = graph.add("Shape", "input")
    do = _Operations(graph, facts, arrays, biases, by_text, flat)
    graph.add("Reshape", transformed(do, graph.add("Reshape", "input", flat), facts), by_text)
    return graph.session(["input", *biases])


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
