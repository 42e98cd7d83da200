"""Warms a model up as it loads, so that its first prediction is not slow."""

from typing import TYPE_CHECKING, Any

import numpy as np

from textnn.compiled.ahead import compile_ahead
from textnn.text.texts import Texts

if TYPE_CHECKING:
    from textnn.model.model import Model

_SAMPLE = ["<p>A first text, naïve 文字.</p>"]


def warmed(model: "Model") -> "Model":
    compile_ahead()
    values = np.zeros((1, len(model.inputs.names))) if model.inputs else None
    sample: Any = Texts.of(_SAMPLE, values) if model.inputs else _SAMPLE
    model.transform(sample)  # reaches every average, even an encoder that is seldom asked
    model.predict(sample)
    return model
