"""The whole workflow from Python, which gives what the commands give."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import DATA, ROOT, sample
from gensim.models import KeyedVectors

import textnn
from textnn import TextnnError

TEXTS, LABELS = sample()
ROWS = list(enumerate(zip(TEXTS, LABELS, strict=True)))
TEST = DATA / "test.tsv"
QUICK = {"epochs": 2, "holdout": 0}


@pytest.fixture(scope="module")
def model(model_path):
    return textnn.load(model_path)


def test_the_documented_notebook_runs(cli):
    page = (ROOT / "docs/python.md").read_text("utf-8")
    shutil.copytree(DATA, "data")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["scores"].accuracy > 0.75
    assert names["answers"][0][0][0] == "billing"
    assert list(names["suspects"])[:3] == ["line", "label", "suggested"]
    assert len(names["to_label"]) == 20
    assert Path("small.textnn").stat().st_size <= 500_000


def test_embed_and_train_give_the_commands_model(cli):
    cli("embed", DATA / "corpus.txt", "--seed", 1, "--epochs", 2)
    cli("train", DATA / "labels.tsv", "--vectors", "vectors.bin", "--epochs", 2, "--holdout", 0)
    lines = iter((DATA / "corpus.txt").read_text("utf-8").splitlines())
    vectors = textnn.embed(lines, seed=1, epochs=2)
    assert isinstance(vectors, KeyedVectors)
    model = textnn.train(pa.chunked_array([TEXTS]), pa.array(LABELS), vectors=vectors, **QUICK)
    assert np.array_equal(
        model.predict_proba(TEXTS), textnn.load("model.textnn").predict_proba(pa.array(TEXTS))
    )


def test_results_equal_the_commands(cli, model, model_path):
    texts, labels = sample("test.tsv")
    found = textnn.evaluate(model, pd.Series(texts), labels)
    assert dict(found) == json.loads(cli("evaluate", TEST, "-m", model_path, "--json").stdout)
    assert pd.DataFrame(found.per_label).T.support.tolist() == [15] * 6
    assert found._repr_html_().startswith("<iframe") and "Model report" in found._repr_html_()
    printed = cli("explain", TEST, "-m", model_path, "--json").stdout.splitlines()
    assert textnn.explain(model, texts) == list(map(json.loads, printed))
    first = cli("predict", TEST, "-m", model_path, "-k", 3, "--threshold", 0.02).stdout.split("\n")[
        0
    ]
    pairs = model.top(texts, k=3, threshold=0.02)[0]
    assert "\t".join(f"{label}\t{share:.6g}" for label, share in pairs) == first
    table = cli("predict", TEST, "-m", model_path, "--least-sure", 5, "--format", "jsonl").stdout
    assert textnn.least_sure(model, TEST, 5) == list(map(json.loads, table.splitlines()))


def test_unlabelled_rows_and_least_sure_marks_from_a_frame(model):
    chosen = pd.DataFrame(textnn.least_sure(model, sample("test.tsv")[0], 6))
    chosen.loc[:3, "label"] = "returns"
    rows = pd.concat([pd.DataFrame({"text": TEXTS, "label": LABELS}), chosen])
    about = textnn.train(rows.text, rows.label, least_sure=rows.least_sure, epochs=1).about
    assert (about.rows, about.validation.rows) == (364, 360)


@pytest.mark.parametrize(
    ("labels", "options", "in_python", "in_shell"),
    [
        (["a", "b", "a|b", "a"], {}, "label_separator='|'", "--label-separator '|'"),
        (["Spam", "spam", "ham", "spam"], {}, "label_case='keep'", "--label-case keep"),
        (list("abca"), {"task": "binary"}, "task='binary' needs", "--task binary needs"),
        (["--task"] * 4, {}, "['--task']", "['--task']"),
        (list("abab"), {"preset": "textbook"}, "`textnn.embed`", "`textnn embed`"),
    ],
)
def test_errors_name_the_keyword_or_the_flag(labels, options, in_python, in_shell):
    with pytest.raises(TextnnError, match=re.escape(in_python)) as caught:
        textnn.train(TEXTS[:4], labels, **options)
    assert in_shell in caught.value.in_shell


def test_mistaken_arguments(model):
    with pytest.raises(TypeError, match="Did you mean epochs"):
        textnn.train(TEXTS, LABELS, epoch=2)
    with pytest.raises(TextnnError, match="give a Path"):
        textnn.train("labels.tsv")
    with pytest.raises(TypeError, match="vaild"):
        textnn.shrink(model, "1MB", vaild=TEST)
    with pytest.raises(TextnnError, match="check the labels"):
        textnn.train(["a", "b"], ["x", "x"])
    with pytest.raises(TextnnError, match="encoder='english'"):
        model.using_encoder("always")
    for texts in ({"text": "refund"}, {"refund"}, np.array([["x", "y"]]), 5):
        with pytest.raises(TextnnError, match="expected"):
            model.predict(texts)
    with pytest.raises(TextnnError, match="which column holds the text"):
        model.predict(pd.DataFrame({"a": ["x"], "b": ["y"]}))


def test_evaluate_reads_the_label_column_that_was_trained_on(cli):
    rows = [f"{text.replace(',', '')},{x},{x[:2]}\n" for text, x in zip(TEXTS, LABELS, strict=True)]
    Path("rows.csv").write_text(
        "text,category,priority\n" + "".join(rows).replace('"', ""), "utf-8"
    )
    cli("train", "rows.csv", "--label-column", "priority", "--epochs", 4, "--holdout", 0)
    assert json.loads(cli("evaluate", "rows.csv", "--json").stdout)["accuracy"] > 0.9


def test_audit_keeps_the_inputs_other_columns(cli):
    labels = ["delivery" if "password" in t and n % 3 == 0 else x for n, (t, x) in ROWS]
    records = [{"id": 10**20 + n, "file": "f", "text": t, "label": labels[n]} for n, (t, _) in ROWS]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    found = textnn.audit(Path("rows.jsonl"), epochs=2)
    assert found.columns[-3:] == ["file", "id", "input_file"]
    assert found and all(record["id"] == 10**20 + record["line"] - 1 for record in found)
