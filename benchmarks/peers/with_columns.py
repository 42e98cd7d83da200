"""Classifiers of a text with categories and numbers. Each trains, and saves its model.

svm|catboost TRAIN MODEL ROLES        ROLES is JSON: `label`, `text`, `categories` and `numbers`
score MODEL TEST ROLES                prints the accuracy
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

import pandas as pd


def table(path: str, roles: dict[str, Any]) -> tuple[pd.DataFrame, pd.Series]:
    kinds = dict.fromkeys([roles["label"], roles["text"], *roles["categories"]], str)
    rows = pd.read_csv(path, dtype=kinds).fillna(dict.fromkeys(kinds, ""))
    return rows[[roles["text"], *roles["categories"], *roles["numbers"]]], rows[roles["label"]]


def svm(roles: dict[str, Any]) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
    from sklearn.svm import LinearSVC

    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    features = make_column_transformer(
        (TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), roles["text"]),
        (grams, roles["text"]),
        (OneHotEncoder(handle_unknown="ignore"), roles["categories"]),
        (make_pipeline(SimpleImputer(), KBinsDiscretizer(16)), roles["numbers"]),
    )
    return make_pipeline(features, LinearSVC())


def catboost(roles: dict[str, Any]) -> Any:
    from catboost import CatBoostClassifier

    # Its default of 1,000 trees takes over eight minutes on two cores.
    settings = {
        "iterations": 200,
        "learning_rate": 0.3,
        "verbose": False,
        "allow_writing_files": False,
    }
    return CatBoostClassifier(
        text_features=[roles["text"]], cat_features=roles["categories"], **settings
    )


if __name__ == "__main__":
    job, first, second, roles = *sys.argv[1:4], json.loads(sys.argv[4])
    if job == "score":
        inputs, labels = table(second, roles)
        print((pickle.loads(Path(first).read_bytes()).predict(inputs).ravel() == labels).mean())
    else:
        model = {"svm": svm, "catboost": catboost}[job](roles).fit(*table(first, roles))
        Path(second).write_bytes(pickle.dumps(model))
