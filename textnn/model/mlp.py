"""The trained MLP's forward pass, so that prediction needs no Keras.

Each output is summed in one fixed order, so a text's scores never depend on its batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np

from textnn.compiled import Floats, Matrix, helper, kernel, lanes
from textnn.compiled.aligned import aligned_zeros
from textnn.tasks import Saturation, saturated
from textnn.tasks.multilabel import sigmoid

_SMOOTH: dict[str, Callable[[Floats], Floats]] = {"tanh": np.tanh, "sigmoid": sigmoid}
ACTIVATIONS = ("relu", *_SMOOTH)
# The kernel sums one tile at a time in registers: a panel of this many units, for this many texts.
_PANEL_UNITS, _TILE_ROWS = 2 * lanes.FLOAT_LANES, 6
_BLOCK_ROWS = 8 * _TILE_ROWS  # this many texts' inputs stay in the cache across all panels
_NO_INPUTS = np.empty((0, 0), np.float32)


class _Layer(NamedTuple):
    panels: Floats  # for each group of units: their biases, then their weights for each input
    units: int
    floor: float  # 0 for ReLU

    @classmethod
    def of(cls, bias: Floats, kernels: list[Floats], floor: float) -> "_Layer":
        matrix = np.vstack([bias, *kernels])
        starts = range(0, len(bias), _PANEL_UNITS)
        panels = aligned_zeros((len(starts), len(matrix), _PANEL_UNITS), np.float32)
        for panel, start in zip(panels, starts, strict=True):
            panel[:, : len(bias) - start] = matrix[:, start : start + _PANEL_UNITS]
        return cls(panels, len(bias), floor)

    def __call__(self, inputs: Floats, more: Floats = _NO_INPUTS) -> Floats:
        if 1 + inputs.shape[1] + more.shape[1] != self.panels.shape[1]:
            raise ValueError("the kernel trusts these widths")
        return _dense(inputs, more, *self)


@dataclass(frozen=True)
class MLP:
    """Arrays under Keras's names: hiddenN.kernel, hiddenN.bias, output.* and bypass.kernel."""

    arrays: dict[str, Floats]
    activation: str
    saturation: Saturation | None = None

    def __call__(self, inputs: Floats) -> Floats:
        hidden = inputs = np.ascontiguousarray(inputs, np.float32)
        for layer in self._layers[:-1]:
            hidden = layer(hidden)
            if self.activation != "relu":
                hidden = _SMOOTH[self.activation](hidden)
        bypassing = inputs if "bypass.kernel" in self.arrays else _NO_INPUTS
        return saturated(self._layers[-1](hidden, bypassing), self.saturation)

    def rescaled(
        self, scale: Any, shift: Floats | float, saturation: Saturation | None = None
    ) -> "MLP":
        """Return a calibrated MLP: its scores times `scale`, plus `shift`, then `saturation`."""
        last = {
            name: array * np.float32(scale)
            for name, array in self.arrays.items()
            if not name.startswith("hidden")
        }
        last["output.bias"] += shift
        return MLP(self.arrays | last, self.activation, saturation)

    @cached_property
    def _layers(self) -> list[_Layer]:
        arrays, floor = self.arrays, 0.0 if self.activation == "relu" else -np.inf
        layers: list[_Layer] = []
        while f"{(name := f'hidden{len(layers)}')}.kernel" in arrays:
            layers.append(_Layer.of(arrays[f"{name}.bias"], [arrays[f"{name}.kernel"]], floor))
        last = [arrays[name] for name in ("output.kernel", "bypass.kernel") if name in arrays]
        return [*layers, _Layer.of(arrays["output.bias"], last, -np.inf)]


@helper
def _add_tile_products(sums: Any, inputs: Floats, row: int, panels: Floats, start: int) -> Any:
    a, b, c, d, e, f = sums
    for column in range(inputs.shape[1]):
        weights = lanes.load(panels, start + column * _PANEL_UNITS, _PANEL_UNITS)
        a = lanes.multiply_add(weights, inputs[row, column], a)
        b = lanes.multiply_add(weights, inputs[row + 1, column], b)
        c = lanes.multiply_add(weights, inputs[row + 2, column], c)
        d = lanes.multiply_add(weights, inputs[row + 3, column], d)
        e = lanes.multiply_add(weights, inputs[row + 4, column], e)
        f = lanes.multiply_add(weights, inputs[row + 5, column], f)
    return a, b, c, d, e, f


@helper
def _add_row_products(sums: Any, inputs: Floats, row: int, panels: Floats, start: int) -> Any:
    for column in range(inputs.shape[1]):
        weights = lanes.load(panels, start + column * _PANEL_UNITS, _PANEL_UNITS)
        sums = lanes.multiply_add(weights, inputs[row, column], sums)
    return sums


@helper
def _put(outputs: Floats, row: int, unit: int, values: Any) -> None:
    units = outputs.shape[1]
    if unit + _PANEL_UNITS <= units:
        lanes.store(outputs, row * units + unit, values)
    else:
        lanes.store_first(outputs, row * units + unit, values, units - unit)


@kernel
def _dense(
    inputs: Matrix, more: Matrix, panels: Annotated[Floats, 3], units: int, floor: float
) -> Floats:
    """Apply a layer to `inputs` and `more` side by side."""
    outputs = np.empty((len(inputs), units), np.float32)
    for block in range(0, len(inputs), _BLOCK_ROWS):
        end = min(block + _BLOCK_ROWS, len(inputs))
        tiled = end - end % _TILE_ROWS
        for panel in range(len(panels)):
            start, unit = panel * panels.shape[1] * _PANEL_UNITS, panel * _PANEL_UNITS
            bias = lanes.load(panels, start, _PANEL_UNITS)
            own = start + _PANEL_UNITS
            others = own + inputs.shape[1] * _PANEL_UNITS
            for row in range(block, tiled, _TILE_ROWS):
                tile = bias, bias, bias, bias, bias, bias
                tile = _add_tile_products(tile, inputs, row, panels, own)
                tile = _add_tile_products(tile, more, row, panels, others)
                for place in range(_TILE_ROWS):
                    _put(outputs, row + place, unit, lanes.at_least(tile[place], floor))
            for row in range(tiled, end):
                sums = _add_row_products(bias, inputs, row, panels, own)
                sums = _add_row_products(sums, more, row, panels, others)
                _put(outputs, row, unit, lanes.at_least(sums, floor))
    return outputs
