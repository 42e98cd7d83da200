"""One label's promises, filters and scores, through the command and Python."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import DATA, FORMATS, ROOT, sample

import textnn
from textnn.evaluation.label_curves import LabelCurve
from textnn.model.model import dumps

TEST = DATA / "test.tsv"
TEXTS, LABELS = sample("test.tsv")


@pytest.fixture(scope="module")
def model(model_path):
    return textnn.load(model_path)


def test_the_promises_hold_nine_times_in_ten_and_ask_little_more():
    """A label's probabilities have the density 2p, and the others' 2 - 2p."""
    random, precisions, recalls = np.random.default_rng(0), [], []
    for _ in range(200):
        own, others = np.sort(np.sqrt(random.random((2, 200), np.float32)))
        curve = LabelCurve(own, np.sort(1 - others))
        for_precision, for_recall = curve.promised(np.array([0.7, 0.9]), 0.95).diagonal()
        precisions.append((1 + for_precision) / 2)
        recalls.append(1 - for_recall**2)
    assert np.mean(np.array(recalls) >= 0.9) >= 0.9 and np.median(recalls) <= 0.95
    assert np.mean(np.array(precisions) >= 0.7) >= 0.9 and np.median(precisions) <= 0.8


@pytest.mark.parametrize("measure", ["precision", "recall"])
@pytest.mark.parametrize("fixture", ["model_path", "multilabel_path"])
def test_the_command_a_job_and_python_keep_the_same_texts(cli, request, fixture, measure):
    model = textnn.load(path := request.getfixturevalue(fixture))
    promise = model.promise("billing", **{measure: 0.6})
    assert promise[measure] == 0.6 and promise.keys() == {"threshold", "precision", "recall"}
    assert model.threshold("billing", **{measure: 0.6}) == promise["threshold"]
    passes = model.predict_proba(TEXTS)[:, model.column("billing")] >= promise["threshold"]
    assert list(map(bool, model.top(TEXTS, only="billing", **{measure: 0.6}))) == passes.tolist()
    for output, written in ("kept.tsv", "kept.tsv"), ("out/", "out/test.tsv"):
        flags = "--only", "billing", f"--{measure}", 0.6, "-o", output
        said = cli("predict", TEST, "-m", path, *flags).stderr
        assert f"probability of {promise['threshold']:g}, for 60% {measure}. Expect a" in said
        kept = pd.read_csv(written, sep="\t")
        assert kept.text.tolist() == np.compress(passes, TEXTS).tolist()
    right = (kept.label == "billing").sum()
    assert right / (len(kept) if measure == "precision" else LABELS.count("billing")) >= 0.6


def test_too_few_rows_stop_with_a_remedy_that_works(cli, model, model_path):
    said = cli("predict", "-m", model_path, "--only", "billing", "--recall", 0.99, status=1).stderr
    assert "had 60 rows of 'billing'. It takes about 390" in said
    assert model.threshold("billing", recall=float(re.search(r"--recall to ([\d.]+)", said)[1]))


def test_an_older_model_must_be_trained_again_but_still_filters(cli):
    given = "predict", TEST, "-m", FORMATS / "2/multiclass.textnn", "--only", "billing"
    assert "Train it again" in cli(*given, "--recall", 0.5, status=1).stderr
    assert "Kept" in cli(*given, "--threshold", 0.5).stderr


def test_a_shrunk_model_promises_from_its_own_rows(model):
    small = textnn.shrink(model, "100kB", valid=TEST)
    assert 0 < small.threshold("billing", recall=0.7) != model.threshold("billing", recall=0.7)
    with pytest.raises(textnn.TextnnError, match=r"had 15 rows of 'billing'. It takes about 29"):
        small.threshold("billing", recall=0.9)
    with pytest.raises(textnn.TextnnError, match="Shrink the original"):
        textnn.shrink(model, "100kB").threshold("billing", recall=0.7)


def test_the_thresholds_add_little_to_a_model(model):
    without = replace(model, promises=replace(model.promises, by_label=None))
    assert 1 < len(dumps(model)) / len(dumps(without)) < 1.05


@pytest.mark.parametrize("labels", [[0, 1, 2, 3, 4, 5], [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]])
def test_a_label_may_be_a_number(model, labels):
    numbered = replace(model, labels=labels)
    found = numbered.top(["I was charged twice"], only=numbered.classes_[1], recall=0.7)
    assert found[0][0][0] == labels[1]


def test_several_labels_are_all_kept(cli, model_path, multilabel_path):
    lines = ["I was charged twice", "I forgot my password", "where is my parcel?"]
    flags = "--only", "billing", "--only", "account", "--threshold", 0.3
    kept = cli("predict", "-m", model_path, *flags, input="\n".join(lines)).stdout
    assert kept.splitlines() == lines[:2]
    both = cli("predict", "-m", multilabel_path, *flags, "--format", "jsonl", input=" ".join(lines))
    assert sorted(json.loads(both.stdout)["prediction"]) == ["account", "billing"]


def test_scores_get_a_column_or_a_pair_each(cli, model, model_path):
    cli(
        "predict", TEST, "-m", model_path, "--score", "returns", "--score", "billing", "-o", "a.csv"
    )
    table = pd.read_csv("a.csv")
    assert list(table) == ["label", "text", "score_returns", "score_billing"]
    assert np.allclose(table.score_billing, model.predict_proba(TEXTS)[:, 1], rtol=1e-5)
    line = cli("predict", "-m", model_path, "--all-scores", input="my parcel").stdout
    assert line.split("\t")[::2] == model.labels
    cli("predict", "-m", model_path, "--score", "billing", "-o", "blank.parquet", input="\n")
    assert pd.read_parquet("blank.parquet").score_billing.dtype == float


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--recall 0.7", 2, "name it with --only"),
        ("--only billing", 2, "needs --threshold, --precision or --recall"),
        ("--only billing --recall 0.7 --precision 0.7", 2, "not both"),
        ("--only bills --recall 0.7", 1, "no label 'bills'"),
        ("--only billing --recall 0.7 --all-scores", 1, "give --format tsv"),
    ],
)
def test_unclear_options_stop(cli, model_path, flags, status, message):
    done = cli("predict", "-m", model_path, *flags.split(), input="a text", status=status)
    assert message in done.stderr


def test_the_guide_runs(cli):
    shutil.copytree(ROOT / "data", "data")
    page = (ROOT / "docs/one-label.md").read_text("utf-8")
    *commands, gated = re.findall(r"^\$ textnn (.*)", page, re.MULTILINE)
    assert gated.startswith(commands[0])
    for command in gated, *commands[1:]:  # one training serves for both
        cli(*shlex.split(command))
    german, kept = (Path(name).read_text("utf-8") for name in ("german.txt", "kept/crawl.txt"))
    assert "Besuch" in german and "bakery" not in german
    assert "Besuch" in kept and "bakery" in kept and "boulangerie" not in kept
    assert list(pd.read_csv("scores.tsv", sep="\t")) == ["text", "score_en", "score_de"]
