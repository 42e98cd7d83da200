"""How a message names an option or a command, so that each front end can spell it its own way.

A mention goes into an f-string. It holds both spellings there, between characters that Unicode
sets aside for a program's own use, until `in_shell` or `in_python` keeps one.
"""

import re
import shlex
from typing import Any

_START, _OR, _END = "\ufdd0\ufdd1\ufdd2"
_MENTION = re.compile(f"{_START}([^{_OR}]*){_OR}([^{_END}]*){_END}")


class Mention:
    def __init__(self, shell: str, python: str) -> None:
        self.shell, self.python = shell, python

    def __str__(self) -> str:
        return f"{_START}{self.shell}{_OR}{self.python}{_END}"


class Option(Mention):
    """An option by its keyword, with any values. Several values stand for a repeated flag."""

    def __init__(self, name: str, *values: Any) -> None:
        flag = flag_name(name)
        if not values or values[0] is True:
            shell = flag
        elif values[0] is None or values[0] is False:
            shell = flag_name(f"no_{name}")
        else:
            shell = " ".join(f"{flag} {_quoted(str(value))}" for value in values)
        given = list(values) if values[1:] else next(iter(values), None)
        super().__init__(shell, f"{name}={given!r}" if values else name)


class Command(Mention):
    def __init__(self, name: str) -> None:
        super().__init__(f"`textnn {name}`", f"`textnn.{name}`")


def in_shell(message: str) -> str:
    return _MENTION.sub(r"\1", message)


def in_python(message: str) -> str:
    return _MENTION.sub(r"\2", message)


def flag_name(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def _quoted(value: str) -> str:
    """Punctuation is always quoted, or it would pass for the sentence's own."""
    if value == "'":
        return '"\'"'
    return shlex.quote(value) if re.search(r"[^\W_]|'", value) else f"'{value}'"
