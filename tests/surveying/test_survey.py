"""Shares and unfamiliar texts, on made-up texts whose truth is known."""

import json
import random
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import DATA, FORMATS, sample, write_table

import textnn
from textnn.model.model import dumps
from textnn.surveying import tally
from textnn.surveying.familiarity import unfamiliar

TEST = DATA / "test.tsv"
WORDS = ["".join(random.Random(n).choices("abcdefghij", k=6)) for n in range(400)]
# Each class has its own words and uses them so often. Any other class has none.
CLASSES = {"angry": (0, 0.15), "calm": (20, 0.15), "plain": (40, 0.6), "spam": (60, 0.3)}
FOREIGN = "ключ шифр облако ветер"


def written(seed=0, **sizes):
    draw, texts, labels = random.Random(seed), [], []
    for label, size in sizes.items():
        start, rate = CLASSES.get(label, (0, 0))
        for _ in range(size):
            pools = (WORDS[start:][:20] if draw.random() < rate else WORDS for _ in range(10))
            texts.append(" ".join(map(draw.choice, pools)))
        labels += [label] * size
    return texts, labels


SHIFTED = written(1, angry=100, calm=1500, plain=200, spam=200)[0]


@pytest.fixture(scope="module")
def model():
    rows = written(angry=1200, calm=600, plain=600, spam=600)
    return textnn.train(*rows, holdout=0.4, seed=1)


@pytest.fixture
def saved(model, cli):
    model.save("model.textnn")


def test_shares_are_corrected_for_the_models_mistakes(model):
    found = textnn.survey(model, SHIFTED)
    angry = found.shares["angry"]
    assert angry["predicted"] == np.mean(model.predict(SHIFTED) == "angry") > 0.2
    assert abs(angry["share"] - 0.05) < (angry["predicted"] - 0.05) / 3
    assert angry["training"] == pytest.approx(0.4, abs=1e-3)
    assert sum(own["share"] for own in found.shares.values()) == pytest.approx(1)
    for own, actual in zip(found.shares.values(), (0.05, 0.75, 0.1, 0.1), strict=True):
        assert own["interval"][0] <= actual <= own["interval"][1] < actual + 0.15


def test_a_change_of_mix_is_not_unfamiliar(model):
    """Angry and calm texts are the ones that the model is least sure of."""
    for sizes in {"angry": 1000, "calm": 1000}, {"plain": 500}:
        found = textnn.survey(model, written(2, **sizes)[0])
        assert found.warning is None and found.unfamiliar["share"] < 0.1
        assert found.unfamiliar["interval"][1] > 0


def test_texts_that_fit_no_label_are_unfamiliar(model):
    draw = random.Random(0)
    others = [" ".join(draw.sample(WORDS[80:], 10)) for _ in range(1000)]
    found = textnn.survey(model, written(3, angry=400, calm=200, plain=200, spam=200)[0] + others)
    assert found.unfamiliar["interval"][0] > 0.1 and "no longer hold" in found.warning
    marks = unfamiliar(model, model.encoded([*others, "", FOREIGN, *written(plain=100)[0]]))
    assert marks[:1000].mean() > 0.5 and marks[1000:1002].tolist() == [False, True]
    assert marks[1002:].mean() < 0.1


def test_unknown_words_are_unfamiliar_and_fail_the_gate(cli, saved):
    Path("usual.txt").write_text("\n".join(SHIFTED[::2]) + "\n\n")
    strangers = [f"{text} {FOREIGN}\x1b[2J" for text in written(plain=250)[0]]
    Path("other.txt").write_text("\n".join(strangers), "utf-8")
    gate = "--fail-over", "unfamiliar=0.1"
    assert "1,000, besides 1 empty" in cli("survey", "usual.txt", *gate).stdout
    failed = cli("survey", "usual.txt", "other.txt", *gate, status=1)
    assert "over 0.1" in failed.stderr and "promised precision no longer hold" in failed.stdout
    assert failed.stdout.count("other.txt, line") == 5 and "\x1b" not in failed.stdout
    done = cli("survey", "usual.txt", "other.txt", "--json")
    unlike = json.loads(done.stdout)["unfamiliar"]
    assert unlike["share"] == pytest.approx(0.2, abs=0.04) and unlike["interval"][0] < 0.15
    assert "no longer hold" in done.stderr
    for wrong in "unfamiliar=10", "mae=0.1", "unfamiliar":
        assert "unfamiliar=0.1" in cli("survey", "--fail-over", wrong, status=2).stderr


def test_each_group_is_surveyed_as_it_would_be_alone(cli, model, saved):
    texts = [*SHIFTED[::4], *[FOREIGN] * 20]
    rows = pd.DataFrame({"text": texts, "month": ["2026-10", "2026-9"] * 250 + ["2026-11"] * 20})
    rows.to_csv("rows.csv", index=False)
    found = textnn.survey(model, rows, by="month")
    assert list(found.by) == ["2026-9", "2026-10", "2026-11"]
    assert found.by["2026-9"]["shares"] == textnn.survey(model, texts[1:500:2]).shares
    assert found.warning.startswith("Where month is '2026-11',")
    assert textnn.survey(model, iter(texts), by=rows.month).by == found.by
    assert json.loads(cli("survey", "rows.csv", "--by", "MONTH", "--json").stdout)["by"] == found.by
    assert "month '2026-11': 20 texts" in cli("survey", "rows.csv", "--by", "month").stdout


def test_groups_may_be_folders_that_are_named_for_them(model, tmp_path):
    for month, size in ("May", 3), ("June", 2):
        (tmp_path / f"month={month}").mkdir()
        pd.DataFrame({"text": SHIFTED[:size]}).to_csv(tmp_path / f"month={month}/a.csv")
    found = textnn.survey(model, tmp_path, by="month").by
    assert {name: own["texts"] for name, own in found.items()} == {"May": 3, "June": 2}


def test_groups_that_cannot_be_had(cli, model, saved):
    assert "nothing for --by day" in cli("survey", TEST, "--by", "day", status=1).stderr
    assert "no columns" in cli("survey", DATA / "corpus.txt", "--by", "day", status=1).stderr
    for by, message in ("day", "no columns"), ([1], "2,000 texts and 1 in"), (range(2000), "fewer"):
        with pytest.raises(textnn.TextnnError, match=message):
            textnn.survey(model, SHIFTED, by=by)


def test_the_report_plots_the_groups_and_keeps_text_as_text(model, tmp_path):
    evil = "<img src=x>"
    marked = replace(model, labels=[evil, *model.labels[1:]])
    texts = [*SHIFTED[::20], *[f"{evil} {FOREIGN}"] * 100]
    textnn.survey(marked, texts, by=[evil, "May"] * 100).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<img" not in page and f"&lt;img src=x&gt; {FOREIGN}" in page
    assert (page.count("<svg"), page.count("<circle")) == (5, 10)


def test_a_sample_stands_for_a_long_stream(model, monkeypatch):
    whole = textnn.survey(model, SHIFTED * 5).shares
    monkeypatch.setattr(tally, "_MOST_ROWS", 500)

    def surveyed(rounds, threads):
        tracemalloc.start()
        found = textnn.survey(model, (x for _ in range(rounds) for x in SHIFTED), threads=threads)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found.shares, peak

    (sampled, short), (_, long) = surveyed(5, 1), surveyed(40, 1)
    assert long < short + 500_000
    assert sampled == textnn.survey(model, SHIFTED * 5, threads=2).shares
    for name, own in sampled.items():
        assert own["predicted"] == whole[name]["predicted"]
        assert own["interval"][0] <= whole[name]["share"] <= own["interval"][1]


def test_several_labels_that_come_and_go_apart():
    def tagged(seed, **rates):
        draw = random.Random(seed)
        labels = [[x for x, rate in rates.items() if draw.random() < rate] for _ in range(2000)]
        parts = {name: iter(written(seed, **{name: 4000})[0]) for name in (*rates, "none")}
        texts = [" ".join(next(parts[x if x in own else "none"]) for x in rates) for own in labels]
        return texts, labels

    model = textnn.train(*tagged(0, angry=0.4, spam=0.2), holdout=0.4, seed=1)
    texts, labels = tagged(1, angry=0.1, spam=0.6)
    found = textnn.survey(model, texts)
    for name, own in found.shares.items():
        actual = np.mean([name in given for given in labels])
        assert own["interval"][0] < actual < own["interval"][1]
        assert abs(own["share"] - actual) < abs(own["predicted"] - actual)
    assert found.warning is None


def test_training_rows_that_repeat_do_not_make_new_texts_unfamiliar(multilabel_path):
    """Each of this model's texts was in three training rows."""
    found = textnn.survey(textnn.load(multilabel_path), sample("test.tsv")[0])
    assert found.warning is None


def test_one_text_and_none(cli, model, saved):
    found = textnn.survey(model, ["zzz"])
    assert found.warning is None or found.unfamiliar["share"] > 0.9
    assert all(np.ptp(own["interval"]) > 0.5 for own in found.shares.values())
    assert "no text to survey" in cli("survey", input="\n\n", status=1).stderr


def test_a_model_without_a_reference_names_the_remedy(cli, model, regression_path):
    textnn.shrink(model, 30_000).save("small.textnn")
    cli("train", TEST, "--holdout", 0, "--epochs", 1, "-o", "blind.textnn")
    for path, remedy in {
        FORMATS / "1/multiclass.textnn": "rain it again",
        "small.textnn": "Shrink the original with --valid",
        "blind.textnn": "without --holdout 0",
        regression_path: "Train a model on ranges",
    }.items():
        assert remedy in cli("survey", TEST, "-m", path, status=1).stderr


def test_the_reference_is_small_and_shrink_measures_it_again(model):
    small = textnn.shrink(model, 30_000, valid=written(4, angry=400, calm=400, plain=99, spam=99))
    for one in model, small:
        assert len(dumps(one)) < 1.05 * len(dumps(replace(one, reference=None)))
    angry = textnn.survey(small, SHIFTED).shares["angry"]
    assert angry["interval"][0] <= 0.05 <= angry["interval"][1] < angry["predicted"]
    assert angry["training"] == pytest.approx(0.4, abs=1e-3)


@pytest.mark.parametrize("output", ["-", "out/"])
def test_predict_says_when_it_answers_too_few(cli, saved, output):
    for name, sizes in {"usual": (200, 100, 100, 100, 0), "hard": (80, 40, 40, 40, 300)}.items():
        rows = written(5, **dict(zip([*CLASSES, "new"], sizes, strict=True)))
        write_table(Path(f"{name}.tsv"), *rows)
        answered = sum(map(bool, textnn.load("model.textnn").top(rows[0], precision=0.9)))
        said = cli("predict", f"{name}.tsv", "--precision", 0.9, "-o", output).stderr
        assert f"Answered {answered} of 500 texts" in said
        assert ("clearly under" in said) == (name == "hard")


def test_a_survey_imports_no_heavy_library(run, model_path):
    done = run("survey", TEST, "-m", model_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "textnn.surveying.shares" in imported
    assert not imported & {"keras", "gensim", "sklearn", "matplotlib", "scipy.sparse"}
