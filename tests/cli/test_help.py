"""The order and the headings of `--help`."""

import re

import click
import pytest

from textnn.cli import COMMANDS, main
from textnn.support.declare import Group


def sections(cli, *command, flag="--help-all"):
    """Return each heading after the example, with the flags or commands that it lists."""
    text = cli(*command, flag).stdout
    return {
        heading: re.findall(r"^  (?:-\w, )?([\w-]+)", body, re.MULTILINE)
        for heading, body in re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    }


def test_commands_are_grouped_by_the_stage_of_work(cli):
    assert list(sections(cli, flag="--help").items()) == [
        ("Options", ["--version", "--help"]),
        ("Start from unlabelled texts", ["embed", "discover", "label"]),
        ("Train and test a model", ["train", "evaluate"]),
        ("Improve a model", ["explain", "audit", "shrink"]),
        ("Use a model", ["predict", "serve", "survey", "vectorize"]),
        ("Inspect models and word vectors", ["info", "neighbors"]),
    ]


def test_each_command_has_its_whole_summary(cli):
    text = cli("--help").stdout
    for name in COMMANDS:
        assert f"  {name:9}  {main.get_command(None, name).help.splitlines()[0]}\n" in text


def test_the_whole_help_of_train_starts_with_what_most_people_need(cli):
    found = sections(cli, "train")
    assert list(found) == [
        "Common options",
        "Pretrained encoder",
        "Task",
        "Validation",
        "Failing on a bad score",
        "Columns and labels",
        "Reading files",
        "Word vectors",
        "Learned embeddings",
        "Network",
        "Training the network",
        "Regularisation",
        "Other options",
    ]
    assert found["Common options"][:5] == [
        "--output",
        "--text-column",
        "--label-column",
        "--encoder",
        "--corpus",
    ]
    assert {"--refit", "--holdout"} <= set(found["Validation"])
    assert "--initializer" in found["Network"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_listed_once_and_long_lists_have_headings(cli, name):
    found, parameters = sections(cli, name), main.get_command(None, name).params
    flags = [one.opts[-1] for one in parameters if isinstance(one, click.Option) and not one.hidden]
    listed = [flag for members in found.values() for flag in members]
    assert sorted(listed) == sorted([*flags, "--help"])
    if len(flags) < 10:
        assert list(found) == ["Options"]
    else:
        assert list(found) == [group.value for group in Group if group.value in found]
        assert len(found["Common options"]) <= 9


@pytest.mark.parametrize("name", COMMANDS)
def test_the_usual_help_fits_a_screen_and_names_the_rest(cli, name):
    short, whole = (cli(name, flag).stdout for flag in ("--help", "--help-all"))
    assert len(short.splitlines()) <= 32
    assert whole.startswith(short) and ("--help-all" in short) == (whole != short)


def test_a_flag_keeps_its_heading_where_it_is_not_common(cli):
    assert "--text-column" in sections(cli, "predict")["Common options"]
    assert "--text-column" in sections(cli, "shrink")["Columns and labels"]
