"""scikit-learn estimators over the same training and the same model files as the commands."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, make_dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from textnn.compiled import Floats
from textnn.data.checks import checked_for_training
from textnn.data.examples import gather
from textnn.errors import TextnnError
from textnn.files.reading import NONE_APPLIES, Batch
from textnn.model import file as storage
from textnn.model.model import Model
from textnn.options import TrainOptions
from textnn.progress import Progress
from textnn.text.texts import as_strings, is_missing
from textnn.training.trainer import train
from textnn.training.vocabulary import load_vectors

Path = str | os.PathLike[str]

if TYPE_CHECKING:
    _Options = TrainOptions
else:
    # scikit-learn wants the same fields unchecked until `fit`, and assignable.
    _plain = [(f.name, f.type, field(default=f.default)) for f in fields(TrainOptions)]
    _Options = make_dataclass("_Options", _plain, kw_only=True, eq=False, repr=False)


@dataclass(kw_only=True, eq=False, repr=False)
class _TextEstimator(_Options, BaseEstimator):  # type: ignore[misc]
    vectors: Path | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        pass

    def predict(self, X: Iterable[str]) -> Any:
        return self._model().predict(X)

    def save(self, path: Path) -> None:
        """Write a model file, which the commands read too."""
        self._model().save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Return a fitted estimator for a model file."""
        model = storage.load(path)
        if (model.task == "regression") != issubclass(cls, RegressorMixin):
            raise TextnnError(f"{path} is a {model.task} model, which {cls.__name__} cannot use")
        return cls(**model.about["options"] | {"device": "auto"})._adopt(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        return self

    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _fit(self, X: Any, labels: list[tuple], sample_weight: Any, task: str) -> Model:
        options = TrainOptions(**{f.name: getattr(self, f.name) for f in fields(TrainOptions)})
        texts, progress, weights = as_strings(X), Progress(quiet=not self.verbose), None
        if sample_weight is not None:
            weights = column_or_1d(sample_weight, dtype=float).tolist()
            if not all(0 <= weight < np.inf for weight in weights):
                raise TextnnError("sample_weight must be finite and not negative")
        check_consistent_length(texts, labels, weights)
        batch = Batch(
            "y", range(len(texts)), texts, [row or NONE_APPLIES for row in labels], weights
        )
        examples = gather([batch], task, progress=progress)
        examples = checked_for_training(examples, task, "keep")
        vectors = load_vectors(os.fspath(self.vectors), examples.texts) if self.vectors else None
        return train(examples, replace(options, task=task), vectors, progress=progress)


class TextClassifier(ClassifierMixin, _TextEstimator):
    """Classifies texts. Its parameters are `textnn train`'s options, plus `verbose`.

    For multi-label tasks `y` holds lists of labels or is a 0/1 matrix, and `predict` answers in
    the same form.
    """

    def fit(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> Self:
        if self.task == "regression":
            raise TextnnError("use TextRegressor for regression")
        is_matrix = getattr(y, "ndim", 1) == 2 and y.shape[1] > 1
        labels = _matrix_rows(y) if is_matrix else _label_rows(y)
        several = is_matrix or any(not isinstance(row, _Single) for row in labels)
        task = self.task or ("multilabel" if several else "multiclass")
        self._adopt(self._fit(X, labels, sample_weight, task))
        # Classes that training left out, having no text, still get their column.
        given = range(y.shape[1]) if is_matrix else {label for row in labels for label in row}
        self.classes_ = np.array(sorted(given), self.model_.classes_.dtype)
        self._answers_matrix = is_matrix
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
        if found.shape[1] == len(self.classes_):
            return found
        widened = np.zeros((len(found), len(self.classes_)), np.float32)
        widened[:, np.isin(self.classes_, self.model_.classes_)] = found
        return widened

    def score(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> float:
        """Return the share of texts that get exactly their labels."""
        if self._model().task != "multilabel" or self._answers_matrix:
            return super().score(X, y, sample_weight)
        pairs = zip(self.predict(X), _label_rows(y), strict=True)
        return float(np.average([set(a) == set(b) for a, b in pairs], weights=sample_weight))

    def _adopt(self, model: Model) -> Self:
        self.classes_, self._answers_matrix = model.classes_, False
        return super()._adopt(model)


class TextRegressor(RegressorMixin, _TextEstimator):
    """Predicts a number for each text. Its parameters are those of TextClassifier."""

    def fit(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> Self:
        if self.task not in (None, "regression"):
            raise TextnnError(f"use TextClassifier for a {self.task} task")
        numbers = [(value,) for value in column_or_1d(y, dtype=float).tolist()]
        return self._adopt(self._fit(X, numbers, sample_weight, "regression"))


class _Single(tuple):
    """A row's one label, where `y` gave it bare and not in a list."""


def _matrix_rows(y: Any) -> list[tuple]:
    matrix = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if not np.isin(matrix, (0, 1)).all():
        raise TextnnError("a matrix of labels must hold only 0 and 1; or give lists of labels")
    return [tuple(row.nonzero()[0].tolist()) for row in matrix]


def _label_rows(y: Any) -> list[tuple]:
    values = column_or_1d(y) if getattr(y, "ndim", 1) == 2 else y
    rows = [
        tuple(map(_label, value))
        if isinstance(value, list | tuple | set | np.ndarray)
        else _Single([_label(value)])
        for value in values
    ]
    if len({isinstance(label, str) for row in rows for label in row}) > 1:
        raise TextnnError("the labels mix strings and numbers: make them one type")
    return rows


def _label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value) or not isinstance(value, str | int | float):
        raise TextnnError(f"a label must be a string or a number, not {value!r}")
    return value
