"""Does at loading what a model's first call would otherwise wait for."""

from typing import TYPE_CHECKING

from textnn.compiled.ahead import compile_ahead

if TYPE_CHECKING:
    from textnn.model.model import Model

_SAMPLE = ["<p>A first text, naïve 文字.</p>"]


def warmed(model: "Model") -> "Model":
    compile_ahead()
    model.transform(_SAMPLE)  # reaches every average, even an encoder that is seldom asked
    model.predict(_SAMPLE)
    return model
