import re
import shutil
from dataclasses import fields

import joblib
import numpy as np
import pandas as pd
import pytest
from conftest import FORMATS, ROOT, sample
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import textnn
from textnn import TextClassifier, TextnnError, TextRegressor
from textnn.support.options import TrainOptions

TEXTS, LABELS = sample()
NUMBERS = np.unique(LABELS, return_inverse=True)[1] * 10
QUICK = {"epochs": 4, "holdout": 0}


def test_parameters_are_the_commands_options():
    names = {option.name for option in fields(TrainOptions)} | {
        "vectors",
        "corpus",
        "tune",
        "labels_as_written",
        "html",
        "mail",
        *("text_column", "category_column", "number_column", "decimal_mark"),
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
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows.body), TextClassifier(holdout=0))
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
    page = (ROOT / "docs/python.md").read_text()
    shutil.copy(model_path, "model.textnn")
    names = {}
    exec(re.search(r"## Threads.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["answers"] == ["billing", "account"] * 50
    assert names["copy"].predict(["I was charged twice"]).tolist() == ["billing"]


@pytest.mark.parametrize("form", [np.ndarray.tolist, sparse.csr_array, pd.DataFrame])
def test_a_matrix_keeps_its_form_and_vectors_through_a_file(tmp_path, form):
    matrix = np.column_stack([NUMBERS == 0, NUMBERS <= 10, NUMBERS < 0]).astype(int)
    (tmp_path / "words.txt").write_text("my 1 2\nthe 2 1\ni 0 1\n")
    fitted = TextClassifier(vectors=tmp_path / "words.txt", **QUICK).fit(TEXTS, form(matrix))
    fitted.save(tmp_path / "saved")
    loaded = TextClassifier.load(tmp_path / "saved")
    assert loaded.predict(TEXTS).shape == loaded.predict_proba(TEXTS).shape == matrix.shape
    assert loaded.score(TEXTS, form(matrix)) == fitted.score(TEXTS, matrix) > 0.7
    assert loaded.vectors == str(tmp_path / "words.txt")


def test_a_loaded_estimator_refits_with_vectors_that_came_from_no_file():
    loaded = TextClassifier.load(FORMATS / "1/multiclass.textnn")
    again = clone(loaded).set_params(**QUICK).fit(TEXTS, LABELS)
    assert np.array_equal(again.model_.averages[1].keys, loaded.model_.averages[1].keys)


def test_a_regression_model_has_no_classes(regression_path):
    assert not hasattr(textnn.load(regression_path), "classes_")


def test_a_validation_set_no_class_weight_and_transform():
    fitted = TextClassifier(class_weight=None, epochs=2).fit(
        TEXTS, LABELS, valid=sample("test.tsv")
    )
    assert fitted.model_.about.validation.rows == 90
    frame = fitted.set_output(transform="pandas").transform(TEXTS)
    assert np.array_equal(frame, fitted.model_.transform(TEXTS))


class _OnNumbers:
    """scikit-learn's checks make rows of numbers, which this spells out as texts."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(spelled(X), y, sample_weight)

    def predict(self, X):
        return super().predict(spelled(X))

    def transform(self, X):
        return super().transform(spelled(X))


def spelled(X):
    rows = np.asarray(X, float)
    return [" ".join(f"c{at}x{round(2 * x) + 500}" for at, x in enumerate(row)) for row in rows]


class NumberClassifier(_OnNumbers, TextClassifier):
    def predict_proba(self, X):
        return super().predict_proba(spelled(X))


class NumberRegressor(_OnNumbers, TextRegressor):
    pass


# The rest of its checks are about the shapes, types and finiteness of numeric features.
WITHOUT_DATA = """estimator_cloneable estimator_repr no_attributes_set_in_init set_params
    get_params_invariance parameters_default_constructible mixin_order valid_tag_types
    estimator_tags_renamed do_not_raise_errors_in_init_or_set_params estimators_unfitted
    transformers_unfitted"""
WITH_DATA = """estimators_overwrite_params estimators_fit_returns_self fit_check_is_fitted
    dont_overwrite_parameters dict_unchanged estimators_pickle fit_idempotent
    methods_subset_invariance methods_sample_order_invariance pipeline_consistency fit_score_takes_y
    sample_weights_list sample_weights_pandas_series sample_weights_not_an_array
    sample_weights_shape sample_weights_not_overwritten requires_y_none supervised_y_no_nan
    supervised_y_2d"""
FOR_LABELS = """classifiers_classes classifiers_one_label classifiers_regression_target
    classifier_data_not_an_array classifiers_multilabel_representation_invariance"""
FOR_NUMBERS = "regressors_no_decision_function regressors_int regressor_data_not_an_array"
SMALL = {"epochs": 3, "holdout": 0, "hidden": (), "features": ("words",), "adversarial": 0}


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        (estimator, check)
        for estimator, checks in [
            (TextClassifier(), WITHOUT_DATA),
            (TextRegressor(), WITHOUT_DATA),
            (NumberClassifier(**SMALL), f"{WITH_DATA} {FOR_LABELS}"),
            (NumberRegressor(**SMALL), f"{WITH_DATA} {FOR_NUMBERS}"),
        ]
        for check in checks.split()
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_scikit_learns_checks(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)
