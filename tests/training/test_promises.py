"""Scores and promises on files with a long tail of labels, and with texts that come again."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from conftest import FORMATS, labelled_batch, sample, write_table

import textnn
from textnn.data.descriptions import class_descriptions
from textnn.data.gathering import gather
from textnn.model import file
from textnn.model.model import dumps
from textnn.model.promises import NONE, Promises

TEXTS, LABELS = sample()


def payments(rows, seed):
    """A few shops make most rows. A shop's name says nothing of its class."""
    naming = random.Random(0)
    words = ["".join(naming.choices("abcdefghij", k=5)) for _ in range(60)]
    shops = {" ".join(naming.sample(words, 2)): naming.choice("abcde") for _ in range(200)}
    texts = random.Random(seed).choices(list(shops), 1 / np.arange(1, len(shops) + 1), k=rows)
    return texts, [shops[text] for text in texts]


@pytest.fixture(scope="module")
def shops():
    return textnn.train(*payments(1500, 1))


def test_texts_that_recur_are_learned_and_get_a_score_of_their_own(shops):
    found, later = shops.about.validation, textnn.evaluate(shops, *payments(2000, 2))
    assert found.scores["accuracy"] < 0.35 and later.accuracy > 0.95
    assert found.with_repeats == pytest.approx(later.accuracy, abs=0.04)
    assert later.calibration_error < 0.1


def test_a_promise_that_holds_only_for_copies_answers_only_those(shops, cli):
    texts, labels = payments(2000, 2)
    shops.save("model.textnn")
    done = cli("predict", "--precision", 0.9, input="\n".join(texts))
    answers = np.array([line.partition("\t")[0] for line in done.stdout.splitlines()])
    answered = answers != ""
    assert answered.mean() > 0.9 and np.mean((answers == labels)[answered]) >= 0.9
    assert not answered[~np.isin(texts, payments(1500, 1)[0])].any()
    assert "cannot promise 90% precision for new texts" in done.stderr
    assert json.loads(cli("info", "--json").stdout)["validation"]["with_repeats"] > 0.9


def test_copies_in_valid_count_as_repeats_only_where_training_texts_repeat_too():
    repeating = textnn.train(*payments(400, 1), valid=payments(400, 2)).about.validation
    assert repeating.with_repeats > 0.7 > repeating.scores["accuracy"]
    leaky = textnn.train(TEXTS[:300], LABELS[:300], valid=(TEXTS, LABELS), epochs=1)
    assert leaky.about.validation.with_repeats is None


def test_a_file_given_twice_makes_the_model_no_surer(model_path):
    new = sample("test.tsv")[0]
    models = textnn.load(model_path), textnn.train(TEXTS * 2, LABELS * 2)
    once, twice = (model.predict_proba(new).max(1).mean() for model in models)
    assert twice < once + 0.03


def test_shrunk_models_get_the_strictest_threshold(shops):
    assert shops.promises.threshold(0.9, "repeated") is not None
    assert shops.promises.for_any_text().threshold(0.9) is None
    rising = np.arange(1001, dtype=np.uint16)
    promises = Promises({"new": rising, "corpus": np.where(rising < 900, 2 * rising, NONE)})
    small = promises.for_any_text(rising + 100)  # it needs the thresholds of 10 points more
    assert [small.threshold(p) for p in (0.5, 0.8)] == [0.12, None]
    small = textnn.shrink(shops, 30_000, valid=payments(3000, 3))
    assert list(small.promises.steps) == ["new"] and small.promises.highest < 0.6


def test_a_multilabel_promise_covers_every_label_that_is_printed(multilabel_path):
    texts, labels = sample("test.tsv")
    texts = [f"{a} {b}" for a, b in zip(texts, texts[::-1], strict=True)]
    truths = [{a, b} for a, b in zip(labels, labels[::-1], strict=True)]
    model = textnn.load(multilabel_path)
    answers = model.top(texts, precision=0.8)
    right = [x in truth for pairs, truth in zip(answers, truths, strict=True) for x, _ in pairs]
    assert max(map(len, answers)) > 1 and np.mean(right) >= 0.8
    point = textnn.evaluate(model, texts, truths, threshold=model.promises.threshold(0.8))
    assert point.at_threshold["accuracy"] == np.mean(right)
    assert "promises" not in file.unpacked(dumps(model), "model").arrays


def test_an_older_multilabel_model_keeps_its_promise_for_the_top_label(tmp_path):
    textnn.load(FORMATS / "2/multilabel.textnn").save(tmp_path / "again")
    model = textnn.load(tmp_path / "again")
    answers = model.top([" ".join(TEXTS[at : at + 3]) for at in range(50)], precision=0.1)
    assert max(map(len, answers)) == 1


def test_classes_of_one_row_count_as_mistakes_even_where_their_names_give_them_away():
    draw = random.Random(0)
    names = ["".join(draw.choices("abcdefghij", k=8)) for _ in range(24)]
    labels = names[:4] * 15 + names[4:]
    texts = [f"{label} {''.join(draw.choices('klmnop', k=6))}" for label in labels]
    model = textnn.train(texts, labels, labels_as_written=True)
    found = model.about.validation
    assert (found.rows, found.scores["accuracy"], found.never_found) == (80, 0.75, ())
    assert model.predict(texts).tolist() == labels


@pytest.mark.parametrize(
    ("files", "marked"),
    [
        (["abcd", "aabbaab"], 4),
        (["abcdefghijaabacca"], 10),
        (["abcdefghij" * 3], 0),
        (["abcaabcbb"], 0),
        (["ab", "bc", "ca"], 0),
    ],
)
def test_a_list_of_classes_is_told_from_a_sample(files, marked):
    batches = [labelled_batch(labels, list(labels), str(n)) for n, labels in enumerate(files)]
    assert class_descriptions(gather(batches, None)).nonzero()[0].tolist() == [*range(marked)]


def test_descriptions_of_classes_are_learned_but_not_scored(cli):
    classes = write_table(Path("classes.tsv"), ["lost parcel", "new job"], ["delivery", "careers"])
    rows = write_table(Path("rows.tsv"), TEXTS, LABELS)
    assert "2 rows that list the classes" in cli("train", classes, rows, "--epochs", 1).stderr
    assert textnn.load("model.textnn").about.validation.rows == 360


def test_unfinished_least_sure_rows_are_not_learned_as_negatives(cli):
    rows = "a\tone\t\nb\ttwo\t1\n\tthree\t\n\tfour\t1\n[]\tfive\t1\n"
    Path("rows.tsv").write_text("label\ttext\tleast_sure\n" + rows)
    said = cli("train", "rows.tsv", "--empty-label", "none-applies", "--epochs", 1).stderr
    assert "Skipped 1 row with no label: rows.tsv, line 5" in said
    given = {"least_sure": [0, 0, 0, 1], "empty_label": "none-applies", "epochs": 1}
    assert textnn.train(TEXTS[:4], ["a", "b", None, None], **given).about.rows == 3


def test_a_labels_promise_holds_on_texts_that_recur_and_expects_their_figures(shops):
    texts, labels = payments(2000, 2)
    label = max(sorted(set(labels)), key=labels.count)
    kept = np.compress(list(map(bool, shops.top(texts, only=label, recall=0.5))), labels)
    assert np.sum(kept == label) >= 0.5 * labels.count(label)
    expected = shops.promise(label, recall=0.5)["precision"]
    assert np.mean(kept == label) == pytest.approx(expected, abs=0.15)
