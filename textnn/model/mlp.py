"""The trained MLP's forward pass in NumPy, so that prediction needs no Keras."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from textnn.compiled import Floats
from textnn.tasks import Bend, bent
from textnn.tasks.multilabel import sigmoid

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
}


@dataclass(frozen=True)
class MLP:
    """Arrays under Keras's names: hiddenN.kernel, hiddenN.bias, output.* and bypass.kernel."""

    arrays: dict[str, Floats]
    activation: str
    bend: Bend | None = None

    def __call__(self, inputs: Floats) -> Floats:
        hidden, depth = inputs, 0
        while f"hidden{depth}.kernel" in self.arrays:
            hidden = _ACTIVATIONS[self.activation](self._dense(f"hidden{depth}", hidden))
            depth += 1
        scores = self._dense("output", hidden)
        if "bypass.kernel" in self.arrays:
            scores += inputs @ self.arrays["bypass.kernel"]
        return bent(scores, self.bend)

    def rescaled(self, scale: float, shift: Floats | float, bend: Bend | None = None) -> "MLP":
        """Return the MLP whose scores are this one's times `scale`, plus `shift`, then bent."""
        last = {
            name: array * np.float32(scale)
            for name, array in self.arrays.items()
            if not name.startswith("hidden")
        }
        last["output.bias"] += shift
        return MLP(self.arrays | last, self.activation, bend)

    def _dense(self, name: str, inputs: Floats) -> Floats:
        outputs = inputs @ self.arrays[f"{name}.kernel"]
        outputs += self.arrays[f"{name}.bias"]
        return outputs
