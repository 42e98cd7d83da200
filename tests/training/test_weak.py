"""Learning from labels that may be wrong, beside some trusted ones."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from conftest import examples_of, topical, write_table

import textnn
from textnn.api.weak import read_weak
from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.model.promises import CORPUS, NEW
from textnn.support.progress import SILENT
from textnn.training import weak_stage

TRUSTED, (POOL, TRUTH), TEST = topical(20, 0), topical(200, 1), topical(100, 2)
QUICK = {"holdout": 0.5, "epochs": 4}


def mistaken(labels):
    """A labeller that takes most texts of one topic for another."""
    draw = random.Random(0)
    return ["0" if label == "1" and draw.random() < 0.6 else label for label in labels]


def accuracy(model):
    return textnn.evaluate(model, *TEST).accuracy


def read(given, labels=("billing", "login", "C++", "C"), task=None, **options):
    """Return each weak row's shares by label, or None where it has no answer."""
    trusted = examples_of(["a text"] * len(labels), list(labels), task)
    if isinstance(given, list):
        given = [f"text {at}" for at in range(len(given))], given
    reader = Reader(ReadOptions(), SILENT.say)
    weak, trusted = read_weak(given, trusted, reader, LabelOptions(**options), SILENT)
    names = trusted.task.names(trusted.labels)
    return [
        {names[at]: round(float(row[at]), 2) for at in row.nonzero()[0]} if known.any() else None
        for row, known in zip(weak.said.shares.toarray(), weak.said.answered, strict=True)
    ]


def test_a_systematic_mistake_is_corrected_and_reported(cli):
    texts, labels = TRUSTED[0] + POOL, mistaken(TRUSTED[1] + TRUTH)
    trusted, weak = write_table(Path("a.tsv"), *TRUSTED), write_table(Path("b.tsv"), texts, labels)
    said = cli("train", trusted, "--weak", weak).stderr
    right = np.mean([a == b for a, b in zip(labels, TRUSTED[1], strict=False)])
    assert f"{right:.1%} right on 80 trusted rows" in said and "'1' taken for '0'" in said
    facts, model = json.loads(cli("info", "--json").stdout), textnn.load("model.textnn")
    assert facts["weak"] == {"rows": 880, "accuracy": pytest.approx(right), "used": 800}
    assert facts["rows"] == facts["validation"]["rows"] == 80
    assert accuracy(model) > 0.97
    assert model.promises.steps.keys() == {NEW, CORPUS} and len(model.corpus_fingerprints) == 800


def test_trusted_texts_need_not_be_in_the_weak_file():
    model = textnn.train(*TRUSTED, weak=(POOL, mistaken(TRUTH)), **QUICK)
    assert model.about.weak.accuracy is None and accuracy(model) > 0.93


def test_a_held_out_label_does_not_reach_its_fold(monkeypatch):
    seen, student_of = [], weak_stage.student_of

    def watched(teacher, by_fold, *rest):
        seen.append(by_fold[0].targets.toarray())
        return student_of(teacher, by_fold, *rest)

    monkeypatch.setattr(weak_stage, "student_of", watched)
    texts, labels = TEST[0][:40], TEST[1][:40]
    weak = texts + POOL[:200], labels + TRUTH[:200]
    for held in labels, labels[1:] + labels[:1]:
        textnn.train(*TRUSTED, valid=(texts, held), weak=weak, epochs=1)
    assert len(seen[0]) == 200 and np.array_equal(*seen)


def test_labels_that_all_name_another_class_do_no_harm():
    swapped = [str((int(label) + 1) % 4) for label in TRUSTED[1] + TRUTH]
    assert accuracy(textnn.train(*TRUSTED, weak=(TRUSTED[0] + POOL, swapped), **QUICK)) > 0.97


def test_a_frequent_weak_label_is_a_class(capsys):
    known = [(text, label) for text, label in zip(*TRUSTED, strict=True) if label != "3"]
    texts, labels = map(list, zip(*known, strict=True))
    weak = [*texts, *POOL, "odd"], [*labels, *TRUTH, "I cannot tell"]
    model = textnn.train(texts, labels, weak=weak, verbose=True, **QUICK)
    said = capsys.readouterr().err
    assert "can test them: '3'" in said and "1 stray answer for no label: 'I cannot tell'" in said
    assert model.labels == ["0", "1", "2", "3"] and accuracy(model) > 0.95


@pytest.mark.parametrize("task", ["multilabel", "multitarget"])
def test_several_labels_and_targets_learn_from_weak_rows(task):
    def both(labels):
        return [[label, "low" if label < "2" else "high"] for label in labels]

    texts, labels = TRUSTED[0][:32], TRUSTED[1][:32]
    weak = texts + POOL, both(labels + TRUTH)
    model = textnn.train(texts, both(labels), task=task, weak=weak, **QUICK)
    assert textnn.evaluate(model, TEST[0], both(TEST[1]))[model.task.headline] > 0.95


def test_untidy_answers_are_their_labels_and_others_stay_apart():
    cells = ["**billing**", "Category: billing", '"Billing".', '{"category": "billing"}']
    assert read(cells) == [{"billing": 1}] * 4
    assert read(["C++", "`C`", "not billing", "", None]) == [{"C++": 1}, {"C": 1}, None, None, None]
    assert read(["invoices", "*login*"], rename_label=("invoices=billing",))[0] == {"billing": 1}


def test_mappings_and_lists_give_shares():
    cells = [{"billing": 0.7, "login": 0.3}, '{"billing": 60, "C": 40}', ["login", "C"], {}]
    expected = [
        {"billing": 0.7, "login": 0.3},
        {"billing": 0.6, "C": 0.4},
        {"login": 0.5, "C": 0.5},
    ]
    assert read(cells) == [*expected, None]
    several = read([{"a": 0.9, "b": 0.8}, [], None], [["a"], ["b"]], "multilabel")
    assert several == [{"a": 0.9, "b": 0.8}, {}, None]


@pytest.mark.parametrize("options", [["-k", 2], ["--all-scores"], ["--prefix", "new_", "-k", 6]])
def test_the_table_of_predict_is_a_weak_file(cli, model_path, options):
    texts = ["I was charged twice", "where is my parcel"]
    table = write_table(Path("old.tsv"), texts, ["account", "account"])
    cli("predict", table, "-m", model_path, "-o", "taught.csv", *options)
    model = textnn.load(model_path)
    for shares, best in zip(
        read(Path("taught.csv"), model.labels), model.top(texts, 2), strict=True
    ):
        assert [shares[label] for label, _ in best] == [round(p, 2) for _, p in best]


@pytest.mark.parametrize("rows", ["", "label\ttext\n", "label\ttext\n\thello\n", "a\tyes\nb\tno\n"])
def test_without_trusted_rows_it_says_how_many_to_label(cli, rows):
    weak = write_table(Path("weak.tsv"), POOL[:8], ["a", "b"] * 4)
    Path("labels.tsv").write_text(rows)
    assert "Label about 300" in cli("train", "labels.tsv", "--weak", weak, status=1).stderr
    assert "Label about 300" in cli("train", "--weak", weak, status=1).stderr


@pytest.mark.parametrize(
    ("weak", "cause"),
    [
        ((POOL[:9], ["x"] * 9), "none of its labels, such as 'x'"),
        ((POOL[:2], [None, ""]), "has no labels"),
        ((POOL[:2], np.full((2, 4), 0.25)), "does not name its labels"),
        (TRUSTED, "all among the trusted rows"),
    ],
)
def test_weak_rows_of_no_use_stop_the_run(weak, cause):
    with pytest.raises(textnn.TextnnError, match=cause):
        textnn.train(*TRUSTED, weak=weak, epochs=1, holdout=0)
