"""Checks that a loaded model's parts fit together, since the kernels trust their shapes.

A checksum only shows that a file is as it was written. Each check raises `Misfit`.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from textnn.averages.base import Average
from textnn.averages.columns import ColumnAverage
from textnn.averages.contextual import ContextualAverage
from textnn.averages.learned import LearnedAverage
from textnn.averages.table import StoredTable
from textnn.averages.word_vectors import VectorAverage
from textnn.model.categories import gap_names
from textnn.model.label_promises import LEVELS
from textnn.model.mlp import ACTIVATIONS, MLP
from textnn.model.promises import NEW, PRECISIONS, Promises
from textnn.model.reference import Reference
from textnn.support.options import ENCODER_MODES
from textnn.tasks import Task

if TYPE_CHECKING:
    from textnn.model.model import Model

_NOT_WALKED = ("about", "labels", "hierarchies")  # a score may be NaN, and the others are long
_LAYER = re.compile(r"^\d+\.")


class Misfit(ValueError):
    """A part of a model is invalid, or does not fit the others. The message names the part."""


def check(model: "Model") -> None:
    for name, declared, value in _parts("model", None, model):
        _check_value(name, declared, value)
    outputs = _checked_outputs(model.task, model.labels)
    _shaped("the priors", model.priors, np.floating, outputs)
    if model.task.has_labels:
        _require(((model.priors >= 0) & (model.priors <= 1)).all(), "the priors are no shares")
    names = model.inputs.names if model.inputs else []
    if model.inputs:
        marks = model.inputs.marks or ()
        _require(len(marks) == len(model.inputs.numbers), "the decimal marks fit no columns")
    widths = [_checked_width(average, len(names)) for average in model.averages]
    if second := model.second:
        _require(isinstance(model.averages[-1], ContextualAverage), "the encoder is missing")
        _require(second.mode in ENCODER_MODES, "the encoder's mode is unknown")
        _check_mlp("the second MLP", second.mlp, widths.pop(), outputs)
        _checked_outputs(second.fast_task, model.labels)
        weight = np.array(second.fast_weight)
        _shaped("the fast model's weight", weight, np.number, *[outputs][: weight.ndim])
    _check_mlp("the MLP", model.mlp, sum(widths), outputs)
    for keys in model.fingerprints, model.corpus_fingerprints:
        if keys is not None:
            _shaped("the fingerprints", keys, np.uint64, keys.size)
            _require((keys[1:] >= keys[:-1]).all(), "the fingerprints are out of order")
    if model.reference:
        _check_reference(model.reference, len(model.labels), len(model.task.targets))
    if model.promises:
        _check_promises(model.promises, model)


def _check_reference(reference: Reference, labels: int, targets: int) -> None:
    part, weights = "the survey's statistics", np.array(reference.weights)
    _shaped(part, weights, np.number, targets, weights.shape[-1])
    _shaped(part, reference.training, np.float16, labels)
    _shaped(part, reference.usual, np.float16, labels)
    _shaped(part, reference.by_label, np.float16, 3, labels + 1)
    _shaped(part, reference.answered, np.float16, 101)


def _check_promises(promises: Promises, model: "Model") -> None:
    _require(NEW in promises.steps, "the thresholds for new texts are missing")
    targets = [len(model.task.target_names)] if model.task.target_names else []
    for steps in promises.steps.values():
        _shaped("the thresholds", steps, np.uint16, *targets, len(PRECISIONS))
    if by_gap := promises.by_gap:
        gaps = len(gap_names(model))
        _shaped("the categories' rows", by_gap.rows, np.uint32, gaps)
        _shaped("the categories' thresholds", by_gap.steps, np.uint16, gaps, *targets, len(LEVELS))
    if by_label := promises.by_label:
        part, runs, labels = "the labels' thresholds", by_label.starts.size, len(model.labels)
        _shaped(part, by_label.starts, np.uint32, runs)
        _shaped(part, by_label.thresholds, np.float32, runs)
        _shaped(part, by_label.expected, np.float16, runs)
        _shaped(part, by_label.counts, np.uint32, 3, labels)
        _shaped(part, by_label.under, np.uint8, labels, math.ceil(len(LEVELS) / 8))
        _require(by_label.starts[0] == 0 < by_label.confidence < 1, f"{part} are incomplete")


def _parts(name: str, declared: Any, value: Any) -> Iterator[tuple[str, Any, Any]]:
    """Walk all that a model holds, whatever its classes, with each field's declared type."""
    yield name, declared, value
    inside: list[tuple[Any, Any, Any]] = []
    if is_dataclass(value):
        inside = [(one.name, one.type, getattr(value, one.name)) for one in fields(value)]
    elif hasattr(value, "_fields"):
        inside = [(key, kind, getattr(value, key)) for key, kind in value.__annotations__.items()]
    elif isinstance(value, Mapping | list | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        inside = [(key, None, item) for key, item in items]
    for key, kind, item in inside:
        if key not in _NOT_WALKED:
            yield from _parts(f"{name}.{key}", kind, item)


def _check_value(name: str, declared: Any, value: Any) -> None:
    if declared in (int, float) or (declared == float | None and value is not None):
        _require(isinstance(value, int if declared is int else int | float), f"{name} is no number")
    if isinstance(value, float):
        _require(math.isfinite(value), f"{name} is not finite")
    elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
        _require(np.isfinite(value).all(), f"{name} is not finite")


def _checked_outputs(task: Task, labels: list[Any]) -> int:
    """Return how many scores the task takes for a text."""
    if problem := task.misfit(labels):
        raise Misfit(problem)
    return len(labels) or 1


def _checked_width(average: Average, input_columns: int) -> int:
    match average:
        case LearnedAverage(vocabulary=terms):
            _check_table(average.stored, len(terms.keys), average.width)
            _shaped("the terms", terms.keys, np.uint64, len(terms.keys))
            for weights in terms.weights, terms.documents:
                _shaped("the terms' weights", weights, np.float32, len(terms.keys))
            _shaped("the groups' weights", np.array(terms.group_weights), np.number, 3)
            counted = 0 <= terms.words <= terms.words + terms.pairs <= len(terms.keys)
            _require(counted, "the terms are miscounted")
        case VectorAverage():
            _check_table(average.table, len(average.keys), average.width)
            _shaped("the words", average.keys, np.uint64, len(average.keys))
            _shaped("the vectors' centre", average.centre, np.float32, average.width)
        case ColumnAverage(vocabulary=vocabulary):
            _check_table(average.stored, vocabulary.rows, average.width)
            for position, _, points in vocabulary.columns:
                _require(0 <= position < input_columns, "an input column is missing")
                _shaped("a column's values", points, np.float64, len(points))
                _require((np.diff(points) >= 0).all(), "a column's values are out of order")
        case ContextualAverage(encoder=encoder):
            _shaped("the encoder's centre", average.centre, np.floating, encoder.width)
            _check_encoder(encoder.state()[1], encoder.facts.layers)
    return average.width


def _check_table(table: StoredTable, rows: int, width: int) -> None:
    _shaped("a table", table.codes, np.int8, rows, width)
    _shaped("a table's scales", table.scales, np.float32, rows)


def _check_encoder(arrays: Mapping[str, np.ndarray], layers: int) -> None:
    """Check the arrays' shapes by their names, since building the graph is slow.

    Any other fault is reported when the encoder first runs.
    """
    numbered = {found[0] for name in arrays if (found := _LAYER.match(name))}
    _require(numbered == {f"{n}." for n in range(layers)}, "the encoder's layers are miscounted")
    sides = {side for array in arrays.values() if array.ndim == 2 for side in array.shape}
    for name, array in arrays.items():
        part, matrix = f"the encoder's {name}", arrays.get(name.rpartition(".")[0])
        plain = array.dtype.kind == "f" or array.dtype == (np.int8 if array.ndim > 1 else np.uint8)
        _require(plain and array.ndim <= 2, f"{part} is no vector, matrix or run of bytes")
        if _LAYER.match(name):  # layers are alike
            twin = arrays.get(_LAYER.sub("0.", name), array)
            _shaped(part, array, twin.dtype.type, *twin.shape)
        if matrix is not None:  # as NAME.bias has a number for each row of NAME
            _shaped(part, array, np.floating, len(matrix))
        elif array.ndim == 1 and array.dtype.kind == "f":
            _require(len(array) in sides, f"{part} fits no matrix")


def _check_mlp(part: str, mlp: MLP, inputs: int, outputs: int) -> None:
    _require(mlp.activation in ACTIVATIONS, f"{part} has an unknown activation")
    arrays, width = mlp.arrays, inputs
    hidden = {name.partition(".")[0] for name in arrays if name.startswith("hidden")}
    for layer in [*(f"hidden{n}" for n in range(len(hidden))), "output"]:
        units = outputs if layer == "output" else arrays[f"{layer}.bias"].size
        _shaped(f"{part}'s {layer}.bias", arrays[f"{layer}.bias"], np.floating, units)
        _shaped(f"{part}'s {layer}.kernel", arrays[f"{layer}.kernel"], np.floating, width, units)
        width = units
    if "bypass.kernel" in arrays:
        _shaped(f"{part}'s bypass.kernel", arrays["bypass.kernel"], np.floating, inputs, outputs)


def _shaped(part: str, array: np.ndarray, kind: type, *shape: int) -> None:
    if array.shape != shape or not issubclass(array.dtype.type, kind):
        raise Misfit(f"{part}: {array.dtype} {array.shape} should be {kind.__name__} {shape}")


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Misfit(otherwise)
