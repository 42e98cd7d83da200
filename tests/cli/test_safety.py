"""No option is dropped in silence, and no user's text drives the terminal."""

import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import COMMAND, DATA, invoke, sample, write_table

import textnn

ESCAPE = "\x1b]0;title\x07\x9b2J"


@pytest.mark.parametrize(
    "words",
    [
        "train a.tsv --group-column",
        "train a.tsv --weight-column",
        "train a.tsv --label-separator",
        "train a.tsv --vectors",
        "audit a.tsv --sheet",
        "evaluate a.tsv --against",
        "explain --label",
        "survey --by",
        "discover a.txt --model",
        "label a.txt --encoder",
        "neighbors word --vectors",
    ],
)
def test_a_second_column_label_or_input_is_refused(cli, words):
    *start, flag = words.split()
    assert f"{flag} is given twice" in cli(*start, flag, "a", f"{flag}=b", status=2).stderr


def test_valid_files_combine_and_settings_keep_the_last(cli):
    texts, labels = sample("test.tsv")
    halves = [write_table(Path(f"{at}.tsv"), texts[at::2], labels[at::2]) for at in (0, 1)]
    valid = "--valid", halves[0], "--valid", halves[1]
    cli("train", DATA / "labels.tsv", *valid, "--epochs", 9, "--epochs", 1, "-o", "a", "-o", "b")
    cli("shrink", "-m", "b", "--size", "1MB", *valid)
    for name in "b", "small.textnn":
        assert textnn.load(name).about.validation.rows == len(texts)


def on_terminal(*words):
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*COMMAND, *map(str, words)], **streams):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # which is how a terminal ends
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    return shown.decode()


def test_escape_codes_in_labels_and_column_names_are_not_shown(cli):
    texts, labels = (column[:40] for column in sample())
    path = write_table(Path("a.tsv"), texts, [f"{ESCAPE}{label}" for label in labels])
    path.write_text(path.read_text("utf-8").replace("text", f"{ESCAPE}body", 1), "utf-8")
    runs = [
        invoke("train", path, "--epochs", 1),
        *(invoke(command, path) for command in ("evaluate", "explain", "survey")),
        invoke("audit", path),
        invoke("info"),
        invoke("predict", path, "--text-column", "none", status=1),
    ]
    shown = [run.stdout + run.stderr for run in runs]
    shown += [on_terminal("predict", path, *more) for more in ([], ["--format", "csv"])]
    for text in shown:
        assert "title" in text and not any(code in text for code in ("\x1b]", "\x07", "\x9b"))
    assert ESCAPE in invoke("predict", path).stdout  # a pipeline gets the label as it is
