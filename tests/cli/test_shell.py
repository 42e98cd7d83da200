"""Completion, patterns, and a text given in place of a file."""

import json
import shutil
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from conftest import DATA

from textnn.cli import COMMANDS, main


def completions(line):
    *words, incomplete = line.split(" ")
    found = ShellComplete(main, {}, "textnn", "_TEXTNN_COMPLETE").get_completions(words, incomplete)
    return [item.value if item.type == "plain" else item.type for item in found]


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{command} da"
            for command in COMMANDS
            if command not in ("shrink", "neighbors", "serve")
        ),
        "serve -m da",
        *(f"train a.tsv {flag} da" for flag in ("-o", "--valid", "--vectors", "--rejects")),
        "evaluate --fail-under nonsense -m a -m da",
        "evaluate --against da",
        "neighbors --vectors da",
    ],
)
def test_file_names_complete(line):
    assert completions(line) == ["file"]


def test_commands_and_flags_complete():
    assert completions("") == list(COMMANDS)
    assert completions("train --enc") == ["--encoding", "--encoder"]


def test_choices_complete():
    assert completions("train --task multi") == ["multiclass", "multilabel", "multitarget"]
    assert completions("train --features words,p") == ["words,pairs"]
    assert completions("predict --format p") == ["parquet"]


def test_the_installed_command_answers_bash(run):
    asked = {
        "_TEXTNN_COMPLETE": "bash_complete",
        "COMP_WORDS": "textnn train da",
        "COMP_CWORD": "2",
    }
    assert run(env=asked).stdout == "file,da\n"


def test_quoted_patterns_work_in_every_command(cli, model_path):
    for name in ("a", "b"):
        shutil.copy(DATA / "test.tsv", f"part-{name}.tsv")
    parts, model = "part-*.tsv", ("-m", model_path)
    assert json.loads(cli("evaluate", parts, *model, "--json").stdout)["rows"] == 180
    assert len(cli("explain", parts, *model, "--json").stdout.splitlines()) == 180
    assert "180 x" in cli("vectorize", parts, *model).stderr
    assert "180 rows" in cli("train", parts, "--valid", DATA / "lab*.tsv", "--epochs", 1).stderr
    cli("embed", parts, "--epochs", 1, "-o", "words.bin")
    assert "would overwrite" in cli("audit", parts, "-o", "part-b.tsv", status=1).stderr


@pytest.mark.parametrize("text", ["my card is lost", "Is it lost?", "refund", "It's late. Why"])
@pytest.mark.parametrize("command", ["predict", "explain"])
def test_a_text_in_place_of_a_file(cli, model_path, command, text):
    assert "pipe it in: echo " in cli(command, text, "-m", model_path, status=1).stderr
    assert "No such file" in cli(command, "my notes.txt", "-m", model_path, status=1).stderr
    Path(text).write_text("I was charged twice\n")
    assert cli(command, text, "-m", model_path).stdout.startswith("billing")
