"""Replacing a model: the gate, renamed labels, and the nightly job of the docs."""

import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, ROOT, sample, write_table

import textnn
from textnn.data.renaming import new_names
from textnn.files.reading import LabelOptions

TEST = DATA / "test.tsv"
TEXTS, LABELS = sample("test.tsv")
QUICK = "--holdout", 0, "--epochs", 4
MERGE = "--rename-label", "returns=orders", "--rename-label", "delivery=orders"


@pytest.fixture(scope="module")
def model(model_path):
    return textnn.load(model_path)


def test_only_a_clearly_worse_model_fails(cli, model, model_path):
    first, second, *rest = model.labels
    replace(model, labels=[second, first, *rest]).save("worse.textnn")
    worse = "evaluate", TEST, "-m", "worse.textnn", "--against", model_path, "--json"
    cli(*worse)
    failed = cli(*worse, "--fail-if-worse", status=1)
    assert "clearly worse than the old one: accuracy fell" in failed.stderr
    listed = json.loads(failed.stdout)["against"]["worse_labels"]
    assert {one["label"] for one in listed} == {first, second}
    for old in model_path, "worse.textnn":
        cli("evaluate", TEST, "-m", model_path, "--against", old, "--fail-if-worse")
    assert "--against OLD" in cli("evaluate", TEST, "--fail-if-worse", status=2).stderr


def test_a_label_that_fell_by_chance_is_not_listed(model):
    small = textnn.shrink(model, 25_000)
    found, before = (textnn.evaluate(one, TEXTS, LABELS, against=model) for one in (small, model))
    assert any(own["f1"] < before.per_label[name]["f1"] for name, own in found.per_label.items())
    assert found.against["worse_labels"] == []


def test_a_merged_model_is_compared_with_the_old_ones_merged_answers(cli, model, model_path):
    said = cli("train", DATA / "labels.tsv", *MERGE, "--rename-label", "acount=x", *QUICK).stderr
    assert "5 labels" in said and "No row has 'acount'" in said
    merged = dict.fromkeys(["returns", "delivery"], "orders")
    pairs = zip(model.predict(TEXTS), LABELS, strict=True)
    right = np.mean([merged.get(given, given) == merged.get(x, x) for given, x in pairs])
    for flags in (), MERGE:  # the model remembers them
        found = json.loads(cli("evaluate", TEST, "--against", model_path, "--json", *flags).stdout)
        assert found["against"]["old"] == pytest.approx(right)
        assert (found["per_label"]["orders"]["support"], found["unseen_labels"]) == (30, {})
    assert "still answers 'returns'" in cli("evaluate", TEST, "-m", model_path, *MERGE).stderr


def test_several_labels_that_are_merged_count_once(multilabel_path):
    old, renames = textnn.load(multilabel_path), {"account": "billing"}
    rows = [f"{TEXTS[0]} {text}" for text in TEXTS], [["account", "billing"]] * len(TEXTS)
    found = textnn.evaluate(old, *rows, against=old, rename_label=renames)
    answers = [{renames.get(label, label) for label in own} for own in old.predict(rows[0])]
    hits, given = sum("billing" in own for own in answers), sum(map(len, answers))
    assert found.against["old"] == pytest.approx(2 * hits / (given + len(TEXTS)))


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ([1, 2, 3], {"rename_label": {3: 1, 2: 7}}, [1, 7, 1]),
        ([1, 2], {"rename_label": {2: "many"}}, ["1", "many"]),
        ([">=5", "<5"], {"rename_label": ">=5=high"}, ["high", "<5"]),
        (["Spam", "spam"], {"rename_label": "SPAM=junk", "label_case": "fold"}, ["junk", "junk"]),
    ],
)
def test_new_names(labels, options, expected):
    assert new_names(labels, LabelOptions(**options)) == expected


@pytest.mark.parametrize(
    ("renames", "message"),
    [(["a"], "OLD=NEW"), (["a="], "OLD=NEW"), (["a=b", "a=c"], "two"), (["a=b", "b=c"], "final")],
)
def test_unclear_renames_are_refused(model, renames, message):
    with pytest.raises(textnn.TextnnError, match=message):
        textnn.evaluate(model, TEXTS, LABELS, rename_label=renames)


def test_a_regression_has_nothing_to_rename(cli, regression_path):
    given = regression_path.with_suffix(".tsv"), "-m", regression_path, "--rename-label", "100=1"
    assert "leave out --rename-label" in cli("evaluate", *given, status=1).stderr


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_documented_nightly_job_runs(cli, model_path):
    """Make only lists the commands, which run here so that Keras is not imported again."""
    page = (ROOT / "docs/running.md").read_text("utf-8")
    Path("Makefile").write_text(re.search(r"```make\n(.*?)```", page, re.DOTALL)[1])
    for folder in "inbox", "corrections":
        Path(folder).mkdir()
    shutil.copy(model_path, "model.textnn")
    shutil.copy(TEST, "test.tsv")
    shutil.copy(DATA / "corpus.txt", "inbox/day.txt")
    write_table(Path("labels.tsv"), *sample())
    Path("corrections/day.tsv").write_text("label\ttext\nbilling\tso much money\n")
    listed = subprocess.check_output(["make", "-ns", "DAY=day"], text=True)
    for line in listed.splitlines():
        if line.startswith("textnn"):
            cli(*shlex.split(line)[1:])
        else:
            subprocess.run(line, shell=True, check=True)
    about = textnn.load("model.textnn").about
    assert (about.rows, about.validation.rows) == (361, 360)
    assert len(list(Path("out").iterdir())) == 3
