"""A fast, accurate text classifier. Names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textnn.errors import TextnnError

if TYPE_CHECKING:
    from textnn.estimators import TextClassifier, TextRegressor
    from textnn.model.file import load
    from textnn.model.model import Model

__version__ = "0.1.0"
__all__ = ["Model", "TextClassifier", "TextRegressor", "TextnnError", "load"]

_HOMES = {
    "Model": "model.model",
    "TextClassifier": "estimators",
    "TextRegressor": "estimators",
    "load": "model.file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'textnn' has no attribute {name!r}")
    return getattr(import_module(f"textnn.{_HOMES[name]}"), name)
