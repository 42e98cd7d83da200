"""A fast, accurate text classifier. Names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textnn.support.errors import EXTRA_OF, NotInstalled, TextnnError, installed, require
from textnn.support.host import environment

if TYPE_CHECKING:
    from textnn.api.audit import audit
    from textnn.api.discover import discover
    from textnn.api.embed import embed
    from textnn.api.evaluate import evaluate
    from textnn.api.explain import explain
    from textnn.api.least_sure import least_sure
    from textnn.api.shrink import shrink
    from textnn.api.survey import survey
    from textnn.api.train import train
    from textnn.estimators import TextClassifier, TextRegressor
    from textnn.evaluation.evaluation import Evaluation
    from textnn.model.model import Model, load

__version__ = "0.6.0"
__all__ = [
    "Evaluation",
    "Model",
    "TextClassifier",
    "TextRegressor",
    "TextnnError",
    "audit",
    "discover",
    "embed",
    "evaluate",
    "explain",
    "least_sure",
    "load",
    "shrink",
    "survey",
    "train",
]
_NAMES = frozenset(__all__)
try:
    require(*(library for library, extra in EXTRA_OF.items() if extra == "full"))
except NotInstalled:
    # `help` and `import *` load every listed name, so list only those that can load.
    __all__ = ["Model", "TextnnError", "explain", "least_sure", "load", "shrink", "survey"]

# The module of each name. One that is not listed here has its own module in textnn.api.
_HOMES = {
    "Evaluation": "evaluation.evaluation",
    "Model": "model.model",
    "TextClassifier": "estimators",
    "TextRegressor": "estimators",
    "load": "model.model",
}


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(f"module 'textnn' has no attribute {name!r}")
    with installed(), environment({}):  # scikit-learn sets variables as it is imported
        home = import_module(f"textnn.{_HOMES.get(name, f'api.{name}')}")
    globals()[name] = getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
