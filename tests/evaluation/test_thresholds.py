"""Thresholds that hold on new texts, and comparing a model with an older one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, sample, write_table

import textnn
from textnn.evaluation.thresholds import CONFIDENCE, Coverage
from textnn.model.label_promises import fewest_rows

TEST = DATA / "test.tsv"
TEXTS, LABELS = sample("test.tsv")


def curve(confidences, right):
    order = np.argsort(-confidences)
    passing = np.arange(1, len(order) + 1)
    return Coverage(confidences[order], passing, np.cumsum(right[order]), passing / len(order))


def test_a_promised_threshold_holds_nine_times_in_ten_and_gives_up_little():
    random = np.random.default_rng(0)
    world = random.beta(2.5, 0.25, 200_000)  # honest probabilities, with an accuracy of 91%
    held, lost = [], []
    for _ in range(200):
        confidences = random.choice(world, 400)
        seen = curve(confidences, random.random(400) < confidences)
        promised, hopeful = seen.promised(0.95), seen.thresholds[seen.accuracies >= 0.95][-1]
        held.append(world[world >= promised].mean() >= 0.95)
        lost.append((world >= hopeful).mean() - (world >= promised).mean())
    assert np.mean(held) >= 0.9
    assert np.mean(lost) <= 0.15


def test_the_fewest_rows_are_just_enough():
    least = fewest_rows(0.95, CONFIDENCE)
    found = [curve(np.ones(n), np.ones(n, bool)).promised(0.95) for n in (least - 1, least)]
    assert (least, found) == (59, [None, 1])


def test_too_few_rows_are_called_that(cli, model_path):
    write_table(Path("few.tsv"), TEXTS[:30], LABELS[:30])
    said = cli("evaluate", "few.tsv", "-m", model_path, "--report", "page.html").stdout
    assert "Too few rows to promise 95% precision" in said
    assert "Too few rows to promise 95% precision" in Path("page.html").read_text("utf-8")


def test_predict_takes_its_threshold_from_the_models_validation(cli, model_path):
    model = textnn.load(model_path)
    threshold = model.promises.threshold(0.8)
    lines = cli("predict", TEST, "-m", model_path, "--precision", 0.8).stdout
    assert lines == cli("predict", TEST, "-m", model_path, "--threshold", threshold).stdout
    answers = zip(model.top(TEXTS, precision=0.8), LABELS, strict=True)
    right = [pairs[0][0] == label for pairs, label in answers if pairs]
    point = textnn.evaluate(model, TEXTS, LABELS, threshold=threshold).at_threshold
    assert point["accuracy"] == np.mean(right) >= 0.8
    assert point["coverage"] == len(right) / 90 < 1
    said = cli("predict", "-m", model_path, "--precision", 0.999, status=1).stderr
    assert "360 validation rows cannot promise 99.9%" in said


def test_a_shrunk_model_needs_its_thresholds_measured_again(cli, model_path):
    predict = "predict", TEST, "-m", "small.textnn", "--precision", 0.8
    cli("shrink", "-m", model_path, "--size", "200kB")
    assert "--valid" in cli(*predict, status=1).stderr
    said = cli("shrink", "-m", model_path, "--size", "200kB", "--valid", TEST).stderr
    assert Path("small.textnn").stat().st_size <= 200_000
    found = textnn.evaluate(textnn.load("small.textnn"), TEST, precision=0.8)
    assert f"Validation accuracy {found.accuracy:.4f} on 90 rows" in said
    threshold = found.at_wanted_precision["threshold"]
    assert cli(*predict).stdout == cli(*predict[:-2], "--threshold", threshold).stdout
    again = "shrink", "-m", "small.textnn", "--size", "150kB", "--valid", TEST, "-o", "smaller"
    assert "the original" in cli(*again, status=1).stderr
    trained = "--size", "200kB", "--valid", DATA / "labels.tsv"
    assert "training data" in cli("shrink", "-m", model_path, *trained, status=1).stderr


def test_the_share_of_unknown_labels_turned_away(cli, model_path):
    strangers = ["ъъъ", "the", "I forgot my password", ""]
    write_table(Path("rows.tsv"), TEXTS + strangers, LABELS + ["other"] * 4)
    evaluate = "evaluate", "rows.tsv", "-m", model_path, "--threshold", 0.8
    assert json.loads(cli(*evaluate, "--json").stdout)["at_threshold"]["unseen_turned_away"] == 0.75
    assert "turns away 3 of 4 " in cli(*evaluate).stdout  # too few for a percentage
    write_table(Path("rows.tsv"), TEXTS + strangers * 2, LABELS + ["other"] * 8)
    assert "turns away 75.0%" in cli(*evaluate).stdout


def test_against_an_older_model(cli, model_path):
    texts, labels = sample()
    rows = [row for row, label in enumerate(labels) if label != "account"]
    old = textnn.train(np.take(texts, rows), np.take(labels, rows), holdout=0, epochs=8)
    old.save("old.textnn")
    new = textnn.load(model_path)
    gains = (new.predict(TEXTS) == LABELS).astype(int) - (old.predict(TEXTS) == LABELS)
    found = textnn.evaluate(new, TEXTS, LABELS, against=old).against
    assert found["difference"] == pytest.approx(gains.mean())
    assert np.ptp(found["interval"]) == pytest.approx(2 * 1.96 * gains.std() / 90**0.5, rel=0.12)
    said = cli("evaluate", TEST, "-m", "old.textnn", "--against", model_path).stdout
    assert "): worse\n  worse: account, F1 " in said
    twice = "-m", "old.textnn", "-m", model_path
    assert "--against" in cli("evaluate", TEST, *twice, status=2).stderr


def test_against_needs_the_same_task(cli, model_path, regression_path):
    said = cli("evaluate", TEST, "-m", model_path, "--against", regression_path, status=1).stderr
    assert "not a regression one" in said
    model = textnn.load(regression_path)
    found = textnn.evaluate(model, regression_path.with_suffix(".tsv"), against=model).against
    assert (found["score"], found["interval"]) == ("r2", [0, 0])


def test_against_matches_labels_that_are_written_in_another_way(model_path):
    model = textnn.load(model_path)
    new, old = (replace(model, labels=list(map(kind, range(6)))) for kind in (int, float))
    numbers = np.unique(LABELS, return_inverse=True)[1]
    found = textnn.evaluate(new, TEXTS, numbers, against=old).against
    assert (found["difference"], found["worse_labels"], found["in_training"]) == (0, [], 0)


def test_a_few_groups_cannot_promise_what_as_many_unrelated_rows_could(model_path):
    model, rows = textnn.load(model_path), (["I forgot my password"] * 90, ["account"] * 90)
    assert textnn.evaluate(model, *rows).at_wanted_precision
    assert textnn.evaluate(model, *rows, groups=[0, 1, 2] * 30).too_few_rows


def test_a_weak_model_is_not_blamed_on_too_few_rows(model_path):
    """Only the surest answer is right."""
    model = textnn.load(model_path)
    surest = model.predict_proba(TEXTS).max(1).argmax()
    labels = [x if row == surest else "other" for row, x in enumerate(model.predict(TEXTS))]
    found = textnn.evaluate(model, TEXTS, labels)
    assert not found.too_few_rows and "the model is too weak" in repr(found)
