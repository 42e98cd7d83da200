"""Rewords errors for Python callers, who give keywords where a shell user gives flags."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import ParamSpec, TypeVar

from textnn.declare import Declared
from textnn.errors import TextnnError, installed
from textnn.mentions import in_python

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_QUOTED = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")"""
# A quoted passage comes first, so that a user's own words are passed over.
_MENTION = re.compile(
    rf"{_QUOTED}|`textnn (?P<command>embed|train|evaluate|shrink)`"
    rf"|(?<![\w/-])(?:--|-(?=k\b))(?P<flag>[a-z][a-z0-9-]*)"
    rf"(?: (?P<value>{_QUOTED}|[\w|=.-]*[\w|]))?"
)
_EXAMPLE = re.compile(r"encoding \S*\d\S*|encoder (english|multilingual)")  # values, not next words
_RENAMED = {"no-vectors": "vectors=None", "labels-as-written": "labels_as_written=True"}


def for_python(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have a public function's errors name keywords. The commands show `in_shell` instead."""

    @wraps(function)
    def worded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            with installed():
                return function(*args, **kwargs)
        except TextnnError as error:
            error.args = (_MENTION.sub(_as_python, in_python(error.message)),)
            raise

    return worded


def _as_python(mention: re.Match[str]) -> str:
    command, flag, value = mention.group("command", "flag", "value")
    if command:
        return f"`textnn.{command}`"
    if not flag:
        return mention[0]
    keyword = _RENAMED.get(flag, flag.replace("-", "_"))
    if not value:
        return keyword
    if value[0] in "'\"":
        return f"{keyword}={value}"
    if "=" in value or _EXAMPLE.fullmatch(f"{flag} {value}"):
        return f"{keyword}={value!r}"
    if set(value.split("|")) <= _choices(keyword):
        return f"{keyword}={' or '.join(map(repr, value.split('|')))}"
    return f"{keyword} {value}"  # the sentence's next word


def _choices(keyword: str) -> set[str]:
    return {
        choice
        for options in Declared.__subclasses__()
        for declared in fields(options)
        if declared.name == keyword
        for choice in declared.metadata["spec"].choices
    }
