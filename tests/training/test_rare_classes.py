"""Classes with a handful of rows are learned beside very large ones."""

import random

import numpy as np
import pytest
from conftest import examples_of, sample

import textnn
from textnn.text.texts import Texts
from textnn.training.rare_classes import Repeats

WORDS = [
    *("volcano", "lava", "eruption", "magma", "crater", "ash"),
    *("smoke", "basalt", "tremor", "vent", "pumice", "summit"),
]


def rare_texts(count, seed):
    draw, usual = random.Random(seed), " ".join(sample()[0]).split()
    return [" ".join(draw.sample(WORDS, 2) + draw.sample(usual, 6)) for _ in range(count)]


def usual_texts(count):
    draw, usual = random.Random(0), " ".join(sample()[0]).split()
    return [" ".join(draw.sample(usual, 8)) for _ in range(count)]


def labels_for(task, labels):
    return {
        "multiclass": labels,
        "multilabel": [[label] for label in labels],
        "multitarget": [(label, "ab"[row % 2]) for row, label in enumerate(labels)],
    }[task]


@pytest.mark.parametrize("task", ["multiclass", "multilabel", "multitarget"])
def test_twelve_rows_among_thirty_thousand_are_learned_in_one_pass(task):
    texts = usual_texts(30_000) + rare_texts(12, 1)
    labels = ["long" if len(text) > 42 else "short" for text in texts[:-12]] + ["rare"] * 12
    model = textnn.train(texts, labels_for(task, labels), task=task, epochs=1)

    def found(texts):
        return np.mean(["rare" in answer for answer in model.predict(texts)])

    assert found(rare_texts(100, 2)) > 0.6
    assert found(sample("test.tsv")[0]) == 0


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("task", ["multiclass", "multilabel", "multitarget"])
def test_validation_rows_may_have_a_new_class_beside_a_rare_one(task, refit):
    (texts, labels), (new_texts, new_labels) = sample(), sample("test.tsv")
    valid = [*new_texts, "qqqq zzzz"], labels_for(task, [*new_labels, "aaa"])
    texts, labels = [*texts, *rare_texts(3, 1)], labels_for(task, [*labels, *["rare"] * 3])
    model = textnn.train(texts, labels, task=task, valid=valid, refit=refit, epochs=3)
    assert "rare" in model.labels
    assert ("aaa" in model.labels) == refit
    assert model.about.validation.rows == len(new_texts) + 1


def test_only_classes_that_are_both_small_and_outnumbered_are_repeated():
    def repeats(*sizes):
        rows = [(f"c{at}",) for at, size in enumerate(sizes) for _ in range(size)]
        return Repeats(examples_of(["a text"] * len(rows), rows), 6).by_class.tolist()

    assert repeats(5, 5, 5) == [1, 1, 1]
    assert repeats(80, 20) == [1, 1]
    assert repeats(50_000, 300) == [1, 1]
    large, small, tiny = repeats(5000, 50, 2)
    assert large == 1 < small < tiny <= 20


def test_a_text_that_a_common_class_has_too_keeps_its_odds():
    examples = examples_of(["shared"] * 501 + ["its own"], [("usual",)] * 500 + [("rare",)] * 2)
    *shared, own = Repeats(examples, 6)(examples)
    assert set(shared) == {1} and own > 5


def test_repeats_of_rows_on_disk_are_spread_over_the_whole_epoch(monkeypatch):
    monkeypatch.setattr("textnn.text.texts._SPOOL_BYTES", 10_000)
    monkeypatch.setattr("textnn.text.texts._BLOCK_BYTES", 1000)
    again = np.arange(5).repeat(40)
    order = Texts.of(["ten bytes."] * 4000).shuffled_rows(np.random.default_rng(0), again)
    assert sorted(order) == sorted([*range(4000), *again])
    assert all((part < 5).sum() > 20 for part in np.split(order, 4))
