"""Changes to the host process that last only as long as a block."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

# Modules to hide from Keras while it is imported. Only the command may fill this, since a host
# program might want the parts of Keras that use them.
NEEDLESS_FOR_KERAS: list[str] = []


def shared_setting(
    setting: Callable[[], AbstractContextManager[Any]],
) -> Callable[[], AbstractContextManager[None]]:
    """Let overlapping calls share a process-wide setting, which ends when the last one leaves."""
    lock, held, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    @wraps(setting)
    def use() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                held.enter_context(setting())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    held.close()

    return use


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables, and afterwards undo those and any that a library set in the block."""
    with _restoring_environment():
        os.environ.update(variables)
        yield


# Threads share both of these, or one would save what another had changed, and restore it for good.
@shared_setting
@contextmanager
def _restoring_environment() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@shared_setting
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
