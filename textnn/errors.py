"""The errors that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from textnn.mentions import in_shell

# The extra that brings each library which an install may lack. predict/setup.py leaves these out.
EXTRA_OF = {
    module: extra
    for extra, modules in {
        "encoder": "onnx onnxruntime tokenizers",
        "parquet": "pyarrow",
        "serve": "httptools pydantic starlette uvicorn",
        "full": "gensim huggingface_hub jinja2 keras markupsafe matplotlib ml_dtypes optuna scipy "
        "sklearn tensorflow",
    }.items()
    for module in modules.split()
}


class TextnnError(ValueError):
    """Bad input or a failed run. The message names the place, the cause and the remedy.

    An `Option` in it reads as a flag. The public functions spell it as a keyword instead.
    """

    def __init__(self, message: str = "") -> None:
        self.message = message  # still unspelled, to quote in another error
        self.in_shell = in_shell(message)
        super().__init__(self.in_shell)


class NotInstalled(TextnnError, ImportError):
    """A library that this install lacks."""


@contextmanager
def installed() -> Iterator[None]:
    """Say what to install if the block fails to import an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in EXTRA_OF:
            raise
        remedy = f"pip install 'textnn[{EXTRA_OF[library]}]'"
        raise NotInstalled(f"this needs {library}, which is not installed: {remedy}") from None


def require(*libraries: str) -> None:
    """Refuse at once, and without importing them, work that would need missing libraries later."""
    with installed():
        for library in libraries:
            if library not in sys.modules and not find_spec(library):
                raise ModuleNotFoundError(name=library)
