"""What `evaluate` advises for one label, and the gates that watch one."""

import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, examples_of, sample

import textnn
from textnn.evaluation.gates import refuse_worse
from textnn.evaluation.results import compared
from textnn.evaluation.scores import Judged
from textnn.evaluation.uncertainty import clearly_worse
from textnn.files.reading import LabelOptions
from textnn.tasks.decisions import Outputs

TEST = DATA / "test.tsv"
TEXTS, LABELS = sample("test.tsv")


@pytest.fixture(scope="module")
def model(model_path):
    return textnn.load(model_path)


def rows_of(truth):
    return examples_of([f"text {row}" for row in range(len(truth))], [f"c{n:02}" for n in truth])


def answering(examples, answers):
    values = np.eye(len(examples.labels), dtype=np.float32)[answers]
    empty = np.zeros(len(answers), bool)
    return Judged.of(examples, [Outputs(values, empty, ~empty)], examples.task)


def renamed(model, **renames):
    """Return the model as if it had been trained with these renames."""
    about = replace(model.about, labelling=LabelOptions(rename_label=renames))
    return replace(model, labels=[renames.get(x, x) for x in model.labels], about=about)


def test_a_label_that_collapses_fails_although_the_accuracy_rises():
    truth = np.repeat([0, 1, 2], [500, 500, 20])
    examples, before, now = rows_of(truth), truth.copy(), np.minimum(truth, 1)
    before[:40] = 1
    against = compared(answering(examples, now), answering(examples, before), 3, 3)
    assert against["difference"] > 0
    with pytest.raises(textnn.TextnnError, match=r"F1 of 'c02' fell from 1.000 to 0.000"):
        refuse_worse(against)


def test_equally_good_models_seldom_differ_in_any_of_many_labels():
    random, truth = np.random.default_rng(0), np.arange(1000) % 50
    examples = rows_of(truth)

    models = [answering(examples, (truth + (random.random(1000) < 0.3)) % 50) for _ in range(10)]
    alarms = [len(clearly_worse(new, old.predicted)) > 0 for new, old in permutations(models, 2)]
    assert np.mean(alarms) <= 0.05


def test_a_lost_label_fails_even_with_one_row(model):
    lacking = replace(model, labels=["gone", *model.labels[1:]])
    rows = [at for at, x in enumerate(LABELS) if x != "account" or at == LABELS.index(x)]
    given = np.take(TEXTS, rows), np.take(LABELS, rows)
    with pytest.raises(textnn.TextnnError, match="has lost 'account'"):
        refuse_worse(textnn.evaluate(lacking, *given, against=model).against)
    assert textnn.evaluate(model, *given, against=lacking).against["lost_labels"] == []


def test_either_models_renames_apply_to_both(model):
    one, other = renamed(model, billing="money"), renamed(model, billing="pay", account="login")
    for new, old in (model, one), (one, model), (one, other), (other, one):
        found = textnn.evaluate(new, TEXTS, LABELS, against=old)
        assert found.against["old"] == found.against["new"] == found.accuracy > 0.75
        refuse_worse(found.against)


def test_a_floor_for_one_label(cli, model, model_path):
    own = textnn.evaluate(model, TEST).per_label["billing"]
    given = "evaluate", TEST, "-m", model_path, "--fail-under"
    for score in "precision", "recall", "f1":
        cli(*given, f"{score}:billing={own[score]}")
    assert "f1:billing is" in cli(*given, f"f1:billing={own['f1'] + 0.001}", status=1).stderr
    assert "no label 'bills'" in cli(*given, "recall:bills=0.5", status=1).stderr
    said = cli(*given, "recall:billing=0.5", "--where", "label=account", status=1).stderr
    assert "no scored row has that label" in said


def test_train_keeps_no_model_that_misses_a_labels_floor():
    with pytest.raises(textnn.TextnnError, match=r"recall:billing is .* not kept"):
        textnn.train(TEXTS, LABELS, epochs=1, holdout=0.5, fail_under={"recall:billing": 1})


def test_the_advised_threshold_has_its_effect_and_each_label_a_curve(cli, model, model_path):
    given = "evaluate", TEST, "-m", model_path, "--only", "billing", "--recall"
    found = json.loads(cli(*given, 0.7, "--json", "--report", "page.html").stdout)
    advised = found["only"]["billing"]["advised"]
    answers = model.top(TEXTS, threshold=advised["threshold"], only="billing")
    kept = np.compress(list(map(bool, answers)), LABELS)
    right = np.sum(kept == "billing")
    assert (advised["precision"], advised["recall"]) == (right / len(kept), right / 15)
    assert advised["recall"] > 0.7
    assert Path("page.html").read_text("utf-8").count("<polyline") == len(model.labels)
    assert "has 15 rows here. Promising 90% recall takes about 29" in cli(*given, 0.9).stdout


def test_only_labels_that_clearly_fall_short_are_named():
    truth = np.repeat([0, 1, 2], [2000, 7, 9])
    answers = truth.copy()
    answers[:5] = [1, 1, 1, 1, 2]  # right 7 times in 11, and 9 in 10
    under = answering(rows_of(truth), answers).clearly_under(np.array([0.5]), np.array([0.95]))
    assert under[:, 0].tolist() == [False, True, False]
