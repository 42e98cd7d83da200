"""Makes errors name keyword arguments for Python callers, where the shell shows flags."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from textnn.support.errors import TextnnError, installed
from textnn.support.mentions import in_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def for_python(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have a public function's errors name keywords. The commands show `in_shell` instead."""

    @wraps(function)
    def worded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            with installed():
                return function(*args, **kwargs)
        except TextnnError as error:
            error.args = (in_python(error.message),)
            raise

    return worded
