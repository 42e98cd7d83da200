import re
import shutil
from dataclasses import fields
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from conftest import sample
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import textnn
from textnn import TextClassifier, TextnnError, TextRegressor
from textnn.options import TrainOptions

TEXTS, LABELS = sample()
NUMBERS = np.unique(LABELS, return_inverse=True)[1] * 10
QUICK = {"epochs": 4, "holdout": 0}


def test_parameters_are_the_commands_options():
    names = {option.name for option in fields(TrainOptions)} | {
        "vectors",
        "tune",
        "labels_as_written",
        "verbose",
    }
    assert set(TextClassifier().get_params()) == set(TextRegressor().get_params()) == names
    assert clone(TextClassifier(hidden=[8, 4]).set_params(l2=0.1)).get_params()["hidden"] == [8, 4]
    with pytest.raises(NotFittedError):
        TextClassifier().predict(["text"])


@pytest.mark.parametrize("labels", [NUMBERS, NUMBERS > 20, pd.Series(LABELS, dtype="category")])
def test_labels_keep_their_type_through_files(tmp_path, labels):
    texts = pd.Series(TEXTS, index=range(1000, 1360))
    fitted = TextClassifier(**QUICK).fit(texts, labels)
    fitted.save(tmp_path / "saved.textnn")
    joblib.dump(fitted, tmp_path / "pickled")
    copies = TextClassifier.load(tmp_path / "saved.textnn"), joblib.load(tmp_path / "pickled")
    for estimator in (fitted, *copies):
        assert estimator.classes_.tolist() == sorted(set(labels))
        assert estimator.predict(np.array(TEXTS)).dtype == np.asarray(labels).dtype
        assert estimator.score(texts, labels) > 0.9


def test_the_two_faces_share_models(cli, model_path):
    TextClassifier(**QUICK).fit(TEXTS, NUMBERS).save("model.textnn")
    assert cli("predict", input="I was charged twice").stdout.startswith("10\t")
    assert TextClassifier.load(model_path).predict(["I was charged twice"]).tolist() == ["billing"]
    with pytest.raises(TextnnError, match="multiclass"):
        TextRegressor.load(model_path)


def test_pipelines_and_searches():
    frame = pd.DataFrame({"body": TEXTS})
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows.body), TextClassifier(**QUICK))
    assert cross_val_score(pipeline, frame, LABELS, cv=2).min() > 0.55
    grid = {"embedding_rate": np.array([0, 0.03])}
    search = GridSearchCV(TextRegressor(**QUICK), grid, cv=2).fit(TEXTS, NUMBERS)
    assert search.best_params_ == {"embedding_rate": 0.03}


def test_multilabel_lists_and_matrices():
    lists = [
        [label, "card"] if "card" in t else [label] for t, label in zip(TEXTS, LABELS, strict=True)
    ]
    fitted = TextClassifier(epochs=15, holdout=0).fit(TEXTS, lists)
    assert sorted(fitted.predict(["my card was charged twice"])[0]) == ["billing", "card"]
    assert fitted.score(TEXTS, lists) > 0.7
    matrix = np.column_stack([NUMBERS == 0, NUMBERS < 0, NUMBERS <= 10]).astype(int)
    fitted = TextClassifier(epochs=15, holdout=0).fit(TEXTS, matrix)
    assert fitted.predict(["reset my password", "late parcel"]).tolist() == [[1, 0, 1], [0, 0, 0]]
    assert fitted.predict_proba(TEXTS).shape == matrix.shape


@pytest.mark.parametrize(
    ("options", "texts", "labels", "message"),
    [
        ({"dropout": 3}, ["a", "b"], [0, 1], "dropout must be"),
        ({}, "one string", [0, 1], "put it in a list"),
        ({}, ["a", 5], [0, 1], "not a string"),
        ({}, ["a", "b"], [0, None], "a label must be"),
        ({}, ["a", "b"], [0, "x"], "mix strings"),
        ({}, ["a", "b"], [0], "inconsistent"),
    ],
)
def test_bad_arguments(options, texts, labels, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**options).fit(texts, labels)


def test_missing_texts_and_none_at_all(model_path):
    model = textnn.load(model_path)
    assert np.allclose(model.predict_proba([None, float("nan"), pd.NA]), 1 / 6)
    assert model.predict_proba([]).shape == (0, 6)


def test_the_documented_service_runs(cli, model_path):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    shutil.copy(model_path, "model.textnn")
    names = {}
    exec(re.search(r"## Threads.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["answers"] == ["billing", "account"] * 50
    assert names["copy"].predict(["I was charged twice"]).tolist() == ["billing"]
