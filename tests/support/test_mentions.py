"""Errors name options, which each front end spells its own way."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import textnn
from textnn.cli import COMMANDS, main
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command, Option, in_python, in_shell

PACKAGE = Path(textnn.__file__).parent
# These speak only to a shell user.
SHELL_ONLY = ("cli", "cluster.py", "server.py")


@pytest.mark.parametrize(
    ("mention", "shell", "python"),
    [
        (Option("text_column"), "--text-column", "text_column"),
        (Option("k"), "-k", "k"),
        (Option("label_separator", "|"), "--label-separator '|'", "label_separator='|'"),
        (Option("where", "a=1", "b=2 3"), "--where a=1 --where 'b=2 3'", "where=['a=1', 'b=2 3']"),
        (Option("labels_as_written", True), "--labels-as-written", "labels_as_written=True"),
        (Option("vectors", None), "--no-vectors", "vectors=None"),
        (Command("embed"), "`textnn embed`", "`textnn.embed`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spellings(mention, shell, python):
    error = pickle.loads(pickle.dumps(TextnnError(f"a --task {mention}.")))
    assert str(error) == in_shell(error.message) == f"a --task {shell}."
    assert in_python(error.message) == f"a --task {python}."


def nodes(kind):
    for path in PACKAGE.rglob("*.py"):
        tree = ast.parse(path.read_text("utf-8"))
        yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_error_spells_a_flag_itself():
    spelled = [
        f"{path.name}, line {node.lineno}"
        for path, node in nodes(ast.Raise)
        if set(SHELL_ONLY).isdisjoint(path.relative_to(PACKAGE).parts)
        and re.search(r"(?<![\w-])--(?!local-dir)[a-z]", ast.unparse(node))
    ]
    assert spelled == []


def test_every_mentioned_option_exists():
    commands = [main.get_command(None, name) for name in COMMANDS]
    flags = {flag for command in commands for one in command.params for flag in one.opts}
    calls = (call for _, call in nodes(ast.Call) if getattr(call.func, "id", "") == "Option")
    names = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert len(names) > 20
    assert {Option(name).shell for name in names} <= flags
