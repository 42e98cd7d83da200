"""The errors that users are meant to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from textnn.support.mentions import in_shell
from textnn.support.progress import printable_lines

# The libraries that an install may lack, by the pip extra that brings them. predict/setup.py leaves
# these out.
_LIBRARIES = {
    "encoder": "onnx onnxruntime tokenizers",
    "parquet": "pyarrow",
    "serve": "prometheus_client pydantic starlette uvicorn",
    "full": "gensim huggingface_hub jinja2 keras markupsafe matplotlib ml_dtypes optuna "
    "prompt_toolkit scipy sklearn tensorflow",
}
_WHOLE_INSTALL = "run `pip install .` in a clone of textnn"
EXTRA_OF = {module: extra for extra, modules in _LIBRARIES.items() for module in modules.split()}


class TextnnError(ValueError):
    """Bad input or a failed run. The message names the place, the cause and the remedy.

    An `Option` in it reads as a flag. The public functions spell it as a keyword instead.
    """

    def __init__(self, message: str = "") -> None:
        # This keeps both spellings of each option, to quote in another error.
        self.message = printable_lines(message)
        self.in_shell = in_shell(self.message)
        super().__init__(self.in_shell)


class NoRows(TextnnError):
    """The input holds no labelled text."""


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
        # Never textnn by name: on PyPI that is somebody else's package.
        extra = EXTRA_OF[library]
        remedy = _WHOLE_INSTALL if extra == "full" else f"pip install {_LIBRARIES[extra]}"
        raise NotInstalled(f"this needs {library}, which is not installed: {remedy}") from None


def require(*libraries: str) -> None:
    """Raise now if a library that is needed later is missing. Nothing is imported."""
    with installed():
        for library in libraries:
            if library not in sys.modules and not find_spec(library):
                raise ModuleNotFoundError(name=library)
