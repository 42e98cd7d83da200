"""Changes to the host process that last only as long as a block."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# Modules to hide from Keras while it is imported. Only the command may fill this, since a host
# program might want the parts of Keras that use them.
NEEDLESS_FOR_KERAS: list[str] = []


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables, and afterwards undo those and any that a library set in the block."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def muted() -> Iterator[None]:
    """Discard all output to standard error, since TensorFlow's start-up ignores its log level."""
    if sys.stderr is None:
        yield
        return
    sys.stderr.flush()
    saved = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@contextmanager
def hidden(*modules: str) -> Iterator[None]:
    """Make modules that are not yet imported seem absent."""
    absent = [module for module in modules if module not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for module in absent:
            del sys.modules[module]
