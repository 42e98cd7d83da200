import json
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, sample, write_table
from sklearn import metrics

import textnn
from textnn.tasks import MultiClass, MultiLabel

TEST = DATA / "test.tsv"


@pytest.fixture
def evaluate(cli, model_path):
    return lambda *args: json.loads(cli("evaluate", *args, "-m", model_path, "--json").stdout)


def test_scores_equal_scikit_learns(evaluate, model_path):
    texts, labels = sample("test.tsv")
    predicted, found = textnn.load(model_path).predict(texts), evaluate(TEST)
    assert found["rows"] == 90
    assert found["accuracy"] == found["micro_f1"] == metrics.accuracy_score(labels, predicted)
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    theirs = metrics.classification_report(labels, predicted, output_dict=True)
    for label, own in found["per_label"].items():
        assert list(own.values()) == pytest.approx(list(theirs[label].values()))
    assert found["per_label"]["billing"]["support"] == 15
    worst = found["confusions"][0]
    pairs = list(zip(labels, predicted, strict=True))
    assert worst["rows"] == pairs.count((worst["label"], worst["predicted"]))


def test_odd_rows_are_counted_and_reported(evaluate, cli, model_path):
    (seen, *_), (label, *_) = sample()
    texts = [seen.upper(), "", "something new", "no label here"]
    found = evaluate(write_table(Path("odd.tsv"), texts, [label, "account", "other", ""]))
    assert (found["rows"], found["accuracy"]) == (3, pytest.approx(1 / 3))
    assert (found["in_training"], found["empty_texts"], found["unlabelled_rows"]) == (1, 1, 1)
    assert found["unseen_labels"] == {"other": 1}
    assert "never saw, as errors: 'other'" in cli("evaluate", "odd.tsv", "-m", model_path).stdout


def test_labels_in_another_case_stop_the_run(evaluate, cli, model_path):
    write_table(Path("upper.tsv"), ["I was charged twice"], ["Billing"])
    assert "--label-case" in cli("evaluate", "upper.tsv", "-m", model_path, status=1).stderr
    assert evaluate("upper.tsv", "--label-case", "fold")["accuracy"] == 1


def test_gate(cli, model_path):
    cli("evaluate", TEST, "-m", model_path, "--fail-under", "macro_f1=0.5")
    failed = cli("evaluate", TEST, "-m", model_path, "--fail-under", "accuracy=1", status=1)
    assert "macro F1" in failed.stdout
    assert "under 1" in failed.stderr


def test_the_named_threshold_gives_the_wanted_precision(evaluate, cli, model_path):
    point = evaluate(TEST, "--precision", 0.9)["at_wanted_precision"]
    lines = cli("predict", TEST, "-m", model_path, "--threshold", point["threshold"]).stdout
    pairs = zip(lines.splitlines(), sample("test.tsv")[1], strict=True)
    right = [line.startswith(label) for line, label in pairs if line]
    assert len(right) / 90 == point["coverage"] < 1
    assert np.mean(right) == point["accuracy"] >= 0.9


@pytest.mark.parametrize("task", [MultiClass(), MultiLabel()])
def test_calibration_recovers_the_true_scale(task):
    random = np.random.default_rng(0)
    scores = random.normal(0, 2, (5000, 5)).astype(np.float32)
    truth = task.link(scores)
    if not task.is_multilabel:
        targets = np.eye(5)[(random.random((5000, 1)) > truth.cumsum(1)[:, :-1]).sum(1)]
    else:
        targets = random.random(truth.shape) < truth
    found = task.calibrate(scores / 3, targets.astype(np.float32), np.ones(5000), np.ones(5))
    assert (found.scale, found.shift) == pytest.approx((3, 0), abs=0.15)


def test_the_threshold_separates_what_can_be_separated():
    shares = np.array([[0.1, 0.3], [0.35, 0.05]], np.float32)
    assert 0.1 < MultiLabel().with_cutoff(shares, np.array([[0, 1], [1, 0]])).cutoff <= 0.3


def test_a_few_rows_all_right_do_not_give_certainty():
    margins = np.linspace(0.1, 2, 40, dtype=np.float32)
    scores, targets = np.column_stack([margins, -margins]), np.float32([[1, 0]] * 40)
    found = MultiClass().calibrate(scores, targets, np.ones(40), np.zeros(2))
    assert MultiClass().link(scores * found.scale)[10, 0] < 0.99
