"""scikit-learn estimators over the same training and the same model files as the commands."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, make_dataclass
from statistics import multimode
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from textnn.averages.word_vectors import VectorAverage
from textnn.compiled import Floats
from textnn.files.reading.frames import as_records
from textnn.model.model import Model, load
from textnn.support.errors import TextnnError, installed
from textnn.support.options import TrainOptions
from textnn.tasks import TASKS, MultiClass, MultiLabel, MultiTarget, Regression
from textnn.text.strings import as_strings

with installed():  # unpickling an estimator imports this module
    from scipy import sparse
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d

    from textnn.api.train import train
    from textnn.data.from_python import Labels

Path = str | os.PathLike[str]

if TYPE_CHECKING:
    _Options = TrainOptions
else:
    # scikit-learn wants the same fields unchecked until `fit`, and assignable.
    _plain = [(f.name, f.type, field(default=f.default)) for f in fields(TrainOptions)]
    _Options = make_dataclass("_Options", _plain, kw_only=True, eq=False, repr=False)


@dataclass(kw_only=True, eq=False, repr=False)
class _TextEstimator(_Options, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    vectors: Any = None
    corpus: Any = None
    tune: float | None = None
    labels_as_written: bool = False
    html: str | None = None
    mail: str | None = None
    text_column: Any = None
    category_column: Any = None
    number_column: Any = None
    decimal_mark: str | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        pass

    def predict(self, X: Iterable[str]) -> Any:
        return self._model().predict(X)

    def transform(self, X: Iterable[str]) -> Floats:
        """Return each text's averaged embeddings."""
        return self._model().transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        averages = self._model().averages
        return np.array([f"{a.kind}{at}" for a in averages for at in range(a.width)], object)

    def save(self, path: Path) -> None:
        """Write a model file, which the commands read too."""
        self._model().save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return a fitted estimator for a model file, with the parameters that made it."""
        model = load(path)
        if model.task.has_labels == issubclass(cls, RegressorMixin):
            raise TextnnError(
                f"{path} is a {model.task.name} model, which {cls.__name__} cannot use"
            )
        about = model.about
        taught = about.encoder is not None and about.options["use_encoder"] == "never"
        # Vectors that were given as an object have no path, so reuse the model's own copy.
        vectors = (about.vectors or {}).get("path") or model.average(VectorAverage)
        given: dict[str, Any] = {
            "vectors": None if taught else vectors,
            "labels_as_written": about.labelling.labels_as_written,
            "html": "yes" if model.html else None,
            "mail": "yes" if model.mail else None,
        }
        if model.inputs:
            given |= {
                "text_column": about.text_columns or None,
                "category_column": model.inputs.categories or None,
                "number_column": model.inputs.numbers or None,
            }
        return cls(**{**about.options, **given, "device": "auto"})._adopt(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        return self

    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _fit(self, X: Any, labels: Labels, task: str | None, **by_keyword: Any) -> Self:
        if () in labels.rows and not labels.are_lists:
            raise TextnnError("a label must be a string or a number, and one is missing or NaN")
        options = self.get_params(deep=False) | {"task": task, "label_case": "keep"}
        return self._adopt(
            train(X if as_records(X) else as_strings(X), labels, **by_keyword, **options)
        )


def _labels(y: Any, task: str | None = None) -> Labels:
    if y is None:
        raise TextnnError("fit requires y to be passed, but the target y is None")
    if getattr(y, "shape", ())[1:] == (1,) and not sparse.issparse(y):
        y = column_or_1d(y, warn=True)
    return Labels.of(y, task)


def _is_majority(answer: Any, *cells: Any) -> float:
    """A tie counts as it would on average if it were settled by lot."""
    winners = multimode(vote for cell in cells for vote in cell or ())
    return (answer in winners) / max(len(winners), 1)


class TextClassifier(ClassifierMixin, _TextEstimator):
    """Classifies texts. Its parameters are the options of `textnn.train`.

    For multi-label tasks `y` holds lists of labels or is a 0/1 matrix, and `predict` answers in
    the same form. For several targets `y` is a table, and `predict` gives a column for each.
    """

    def fit(
        self,
        X: Iterable[str],
        y: Any,
        sample_weight: Any = None,
        *,
        valid: Any = None,
        groups: Any = None,
    ) -> Self:
        """`valid` is a pair (texts, labels) to validate on; `groups` has an item for each text."""
        if self.task in TASKS and not TASKS[self.task].has_labels:
            raise TextnnError("use TextRegressor for regression")
        labels = _labels(y, self.task)
        if labels.targets:
            task = self.task or MultiTarget.name
            return self._fit(X, labels, task, weights=sample_weight, valid=valid, groups=groups)
        given = {label for row in labels.rows for label in row}
        fractions = sum(isinstance(label, float) and not label.is_integer() for label in given)
        if fractions > max(10, len(labels.rows) / 2) and not self.labels_as_written:
            raise TextnnError(
                "the labels are continuous numbers: use TextRegressor, or labels_as_written=True"
            )
        task = self.task or (MultiLabel if labels.are_lists else MultiClass).name
        self._fit(X, labels, task, weights=sample_weight, valid=valid, groups=groups)
        # A class that training dropped for having no text keeps its column.
        if not self._answers_matrix:
            self.classes_ = np.array(sorted(given), self.model_.classes_.dtype)
        return self

    def predict(self, X: Iterable[str]) -> Any:
        answers = super().predict(X)
        if not self._answers_matrix:
            return answers
        matrix = np.zeros((len(answers), len(self.classes_)), int)
        for row, columns in zip(matrix, answers, strict=True):
            row[columns] = 1
        return matrix

    def predict_proba(self, X: Iterable[str]) -> Floats:
        """Return calibrated probabilities, in the order of `classes_`."""
        found = self._model().predict_proba(X)
        if self.model_.task.target_names or found.shape[1] == len(self.classes_):
            return found
        widened = np.zeros((len(found), len(self.classes_)), np.float32)
        widened[:, np.isin(self.classes_, self.model_.classes_)] = found
        return widened

    def score(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> float:
        """Return the share of texts that get exactly their labels."""
        if self._model().task.target_names:
            rows = zip(self.predict(X), Labels.of(y, MultiTarget.name).rows, strict=True)
            right = [all(found[at] == label for at, label in own) for found, own in rows]
            return float(np.average(right, weights=sample_weight))
        if not self.model_.task.is_multilabel:
            if (given := Labels.of(y, MultiClass.name)).targets or given.are_lists:
                agreeing = list(map(_is_majority, self.predict(X), *given.columns.values()))
                return float(np.average(agreeing, weights=sample_weight))
            return super().score(X, y, sample_weight)
        pairs = zip(self.model_.predict(X), Labels.of(y).rows, strict=True)
        return float(np.average([set(a) == set(b) for a, b in pairs], weights=sample_weight))

    def _adopt(self, model: Model) -> Self:
        columns = model.about.matrix_columns
        self._answers_matrix = columns is not None
        self.classes_ = model.classes_ if columns is None else np.arange(columns)
        return super()._adopt(model)


class TextRegressor(RegressorMixin, _TextEstimator):
    """Predicts a number for each text. Its parameters are those of TextClassifier."""

    def fit(
        self,
        X: Iterable[str],
        y: Any,
        sample_weight: Any = None,
        *,
        valid: Any = None,
        groups: Any = None,
    ) -> Self:
        if self.task not in (None, Regression.name):
            raise TextnnError(f"use TextClassifier for a {self.task} task")
        by_keyword = {"weights": sample_weight, "valid": valid, "groups": groups}
        return self._fit(X, _labels(y), Regression.name, **by_keyword)
