"""The scores that `train` prints, and the choices that rest on them."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, examples_of, sample, write_table
from gensim.models import KeyedVectors

import textnn
from textnn.training.folds import Splitter

TEXTS, LABELS = sample()
QUICK = {"epochs": 2, "batch_size": 64, "width": 16, "hidden": (16,)}
FLAGS = ["--epochs", 2, "--batch-size", 64]


def splitter(texts, labels, **by_row):
    return Splitter(examples_of(texts, list(labels), **by_row), seed=0)


def noise(rows, words=8, seed=0):
    draw = random.Random(seed)
    vocabulary = ["".join(draw.choices("abcdefghij", k=6)) for _ in range(600)]
    return [" ".join(draw.sample(vocabulary, words)) for _ in range(rows)]


def test_small_data_scores_every_row_once(model_path):
    validation = textnn.load(model_path).about.validation
    assert (validation.rows, validation.folds) == (360, 5)
    split = splitter(TEXTS, LABELS).split(None)
    assert sorted(split.scored.lines) == list(range(360))
    assert not any(fold.trained[fold.scored.lines].any() for fold in split.folds)


@pytest.mark.parametrize(("rows", "folds", "scored"), [(4000, 2, 1600), (10_000, 1, 1500)])
def test_larger_data_needs_fewer_folds(rows, folds, scored):
    split = splitter(noise(rows), [row % 2 for row in range(rows)]).split(None)
    assert (len(split.folds), len(split.scored)) == (folds, scored)


def test_copies_under_other_reference_numbers_do_not_flatter_random_labels():
    texts = [f"Ref {7919 * n + copy}: {t}" for n, t in enumerate(noise(200)) for copy in range(4)]
    labels = [label for label in "ab" * 100 for _ in range(4)]
    validation = textnn.train(texts, labels, **QUICK).about.validation
    assert validation.rows == 200
    assert validation.interval[0] < 0.5 < validation.interval[1]


def test_a_users_groups_stay_together_though_all_say_thanks():
    customers = [str(row // 6) for row in range(240)]
    texts = ["thanks a lot" if row % 6 == 0 else text for row, text in enumerate(noise(240))]
    split = splitter(texts, "ab" * 120, groups=customers).split(None)
    assert (len(split.folds), split.is_new.sum()) == (5, 200)
    assert set(split.scored[~split.is_new].texts.strings()) == {"thanks a lot"}
    for fold in split.folds:
        assert not set(fold.scored.groups) & set(fold.training.groups)


def test_groups_from_a_column_and_from_python(cli):
    """Each customer signs with a name, and always gets one random label."""
    texts = [
        f"{text} {'xyz'[row // 6 % 3] * (3 + row // 18)}" for row, text in enumerate(noise(240))
    ]
    labels, customers = ["ab"[row // 6 % 2] for row in range(240)], [row // 6 for row in range(240)]
    rows = zip(texts, labels, customers, strict=True)
    Path("rows.csv").write_text("text,label,who\n" + "".join("{},{},{}\n".format(*r) for r in rows))
    cli("train", "rows.csv", "--group-column", "who", "--epochs", 6, "--features", "words")
    options = {"epochs": 6, "features": ["words"]}
    grouped, leaky = (
        textnn.train(texts, labels, groups=groups, **options).about.validation.scores["accuracy"]
        for groups in (customers, None)
    )
    assert textnn.load("model.textnn").about.validation.scores["accuracy"] == grouped
    assert grouped < 0.55 < 0.65 < leaky


def test_the_groups_of_valid_rows_widen_their_interval(cli):
    """One customer in four gives every text the other label."""
    texts = [f"{'good' if row % 2 else 'bad'} {text}" for row, text in enumerate(noise(600))]
    labels = ["ab"[row % 2 ^ (row >= 500)] for row in range(600)]
    customers = [row // 50 for row in range(600)]
    rows = [f"{x},{y},{who}\n" for x, y, who in zip(texts, labels, customers, strict=True)]
    Path("rows.csv").write_text("text,label,who\n" + "".join(rows[:200]))
    Path("grouped.csv").write_text("text,label,who\n" + "".join(rows[200:]))
    write_table(Path("plain.tsv"), texts[200:], labels[200:])
    grouped, plain, in_python = (
        textnn.train(Path("rows.csv"), valid=valid, group_column="who", epochs=3).about.validation
        for valid in (
            Path("grouped.csv"),
            Path("plain.tsv"),
            (texts[200:], labels[200:], customers[200:]),
        )
    )
    assert grouped.scores == plain.scores and grouped.interval == in_python.interval
    assert np.ptp(grouped.interval) > 3 * np.ptp(plain.interval)


def test_a_class_of_one_template_is_learned_but_not_scored(cli):
    texts = [f"Your one-time code for the volcano tour is {1000 + 37 * n}" for n in range(20)]
    write_table(Path("rows.tsv"), TEXTS + texts, LABELS + ["code"] * 20)
    said = cli("train", "rows.tsv", *FLAGS).stderr
    assert "too few different texts or groups: 'code'" in said
    model = textnn.load("model.textnn")
    assert model.about.validation.rows in (359, 360)
    assert model.predict(["Your one-time code for the volcano tour is 5"]).tolist() == ["code"]


def test_the_summary_has_an_interval_a_baseline_and_what_is_never_found(cli):
    texts = [f"{'red' if row % 4 else 'blue'} {text}" for row, text in enumerate(noise(200))]
    labels = ["red" if row % 4 else "blue" for row in range(200)]
    labels[1:20:4] = ["lost"] * 5
    said = cli("train", write_table(Path("rows.tsv"), texts, labels), "--epochs", 4).stderr
    assert said.splitlines()[-5:] == [
        "Validation accuracy 0.9750 on 200 rows in 5 folds",
        "  95% interval 0.943 to 0.989, majority baseline 0.725",
        "  Never found: 'lost'",
        "  The rare class 'lost' has an F1 of only 0.00: train with --class-weight balanced, or "
        "add rows of it",
        "Wrote model.textnn",
    ]


def test_rows_chosen_as_least_sure_are_learned_but_not_scored(cli, model_path):
    cli("predict", DATA / "corpus.txt", "-m", model_path, "--least-sure", 30, "-o", "next.tsv")
    table = Path("next.tsv").read_text("utf-8")
    Path("next.tsv").write_text(table.replace("\n\t", "\nreturns\t"), "utf-8")
    said = cli("train", DATA / "labels.tsv", "next.tsv", *FLAGS).stderr
    assert "left out of the score: 30 rows marked least_sure" in said
    about = textnn.load("model.textnn").about
    assert (about.rows, about.validation.rows) == (390, 360)


def test_refit_validates_on_the_newest_rows_and_then_learns_them(cli):
    texts, labels = sample("test.tsv")
    write_table(Path("new.tsv"), [*texts, *["qqqq zzzz"] * 9], [*labels, *["aaa"] * 9])
    train = "train", DATA / "labels.tsv", "--valid", "new.tsv", "--epochs", 8
    cli(*train, "-o", "plain")
    cli(*train, "--refit")
    plain, refitted = textnn.load("plain"), textnn.load("model.textnn")
    assert refitted.about.validation == plain.about.validation
    assert (refitted.about.rows, refitted.labels) == (459, ["aaa", *plain.labels])
    assert np.mean(refitted.predict([*texts, "qqqq zzzz"]) == [*labels, "aaa"]) == 1
    assert "--valid" in cli("train", "new.tsv", "--refit", status=1).stderr


@pytest.mark.parametrize("telling", [True, False])
def test_vectors_that_train_found_stay_only_if_they_help(cli, telling):
    draw, labels = np.random.default_rng(0), ["a", "b"] * 40
    words = [text.replace(" ", "") for text in noise(80, words=2)]
    hints = [f"{word} {'' if telling else 'pq'[row % 2]}" for row, word in enumerate(words)]
    vectors = KeyedVectors(8)
    vectors.add_vectors(
        words, draw.normal(size=(80, 8)) + 4 * telling * (np.arange(80) % 2)[:, None]
    )
    vectors.save_word2vec_format("vectors.bin", binary=True)
    rows = write_table(Path("rows.tsv"), hints, labels)
    (verdict,) = [line for line in cli("train", rows).stderr.splitlines() if " without" in line]
    assert verdict.startswith("Kept vectors.bin" if telling else "Left out vectors.bin")
    assert verdict in cli("audit", rows).stderr  # with the same scores
    assert len(textnn.load("model.textnn").averages) == 1 + telling
    cli("train", rows, "--vectors", "vectors.bin", "--holdout", 0)
    assert len(textnn.load("model.textnn").averages) == 2


def test_found_vectors_of_another_language_are_passed_over(cli):
    Path("vectors.bin").write_text("hund 1 2\nkatze 2 1\n")
    said = cli("train", DATA / "labels.tsv", *FLAGS, "--holdout", 0).stderr
    assert "Left out vectors.bin, which shares almost no words" in said


def test_audit_is_not_fooled_by_a_threads_own_replies():
    clear = ("password", "invoice", "crashes")
    labels = list(LABELS)
    wrong = [next(n for n, text in enumerate(TEXTS) if word in text) for word in clear]
    for row in wrong:
        labels[row] = "delivery"
    replies = [f"{start}{text}" for text in TEXTS for start in ("", "Any news? > ", "Hello? > ")]
    found = textnn.audit(replies, np.repeat(labels, 3), epochs=4)
    assert {3 * row + reply for row in wrong for reply in range(3)} <= {r["line"] for r in found}


NUMBERS = np.unique(LABELS, return_inverse=True)[1].astype(float)


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (-4e12, 8), (0, 1e-30), (0, 1e40)])
def test_regression_is_the_same_at_any_offset_and_scale(cli, offset, scale):
    def answers(offset, scale):
        write_table(Path("rows.tsv"), TEXTS, map(repr, (offset + scale * NUMBERS).tolist()))
        cli("train", "rows.tsv", "--task", "regression", *FLAGS, "--holdout", 0)
        printed = cli("predict", DATA / "test.tsv").stdout.split()
        return (np.array(printed, float) - offset) / scale

    assert answers(offset, scale) == pytest.approx(answers(0, 1), abs=1e-3)


def test_a_wild_target_is_named_but_a_heavy_tail_is_not(cli):
    train = "train", "rows.tsv", "--task", "regression", "--epochs", 1, "--holdout", 0
    write_table(Path("rows.tsv"), TEXTS, np.where(np.arange(360) == 7, -9999, NUMBERS))
    assert "rows.tsv, line 9: the target -9999" in cli(*train, status=1).stderr
    cli(*train, "--labels-as-written")
    for numbers in (np.random.default_rng(0).lognormal(0, 2.5, 360), 50.0 * (NUMBERS == 0)):
        cli("train", write_table(Path("rows.tsv"), TEXTS, numbers), *train[2:])


def test_errors_can_be_gated(cli, regression_path):
    evaluate = "evaluate", regression_path.with_suffix(".tsv"), "-m", regression_path
    error = json.loads(cli(*evaluate, "--json").stdout)["mae"]
    cli(*evaluate, "--fail-over", f"mae={error * 1.01}")
    assert "mae is" in cli(*evaluate, "--fail-over", f"mae={error * 0.99}", status=1).stderr
    assert "--fail-over mae=5" in cli(*evaluate, "--fail-under", "mae=5", status=2).stderr
    train = "train", evaluate[1], "--task", "regression", *FLAGS, "--holdout", 0.2
    assert "over 1, so the new model" in cli(*train, "--fail-over", "mae=1", status=1).stderr
    assert not list(Path().iterdir())


def test_a_regression_audit_of_one_repeated_text_stays_small():
    numbers = [*NUMBERS, *np.random.default_rng(0).normal(2.5, 3, 2000)]
    found = textnn.audit(TEXTS + ["the same"] * 2000, numbers, task="regression", **QUICK)
    assert max(len(record["conflicts_with"]) for record in found) == 10


@pytest.mark.parametrize("share", [None, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_few_groups_still_score_every_class(share, seed):
    rows = [(str(row % 3),) for row in range(3600)]
    groups = [str(row % 9) for row in range(3600)]
    examples = examples_of(noise(3600), rows, groups=groups)
    split = Splitter(examples, seed).split(share)
    assert np.bincount(split.scored.first_classes()).tolist() == [400 if share else 1200] * 3


def test_valid_rows_with_a_near_duplicate_in_training_are_not_scored():
    texts, labels = noise(230), ["a", "b"] * 115
    valid = [f"{text} ref {1000 + row}" for row, text in enumerate(texts)], labels
    model = textnn.train(texts[:200], labels[:200], valid=valid, **QUICK)
    assert model.about.validation.rows == 30


def test_rows_of_weight_0_are_neither_learned_nor_scored(cli):
    wrong = [*LABELS, *["junk"] * 50]
    model = textnn.train(TEXTS + noise(50), wrong, weights=[1] * 360 + [0] * 50, **QUICK)
    assert (model.about.validation.rows, "junk" in model.labels) == (360, False)
    for name, texts in ("old.tsv", noise(40)), ("new.tsv", noise(40, seed=1)):
        rows = [f"{'abc'[n % 3]}\t{text}\t{int(n % 3 < 2)}\n" for n, text in enumerate(texts)]
        Path(name).write_text("label\ttext\tw\n" + "".join(rows))
    cli("train", "old.tsv", "--weight-column", "w", "--valid", "new.tsv", "--refit", *FLAGS)
    assert textnn.load("model.textnn").labels == ["a", "b"]
