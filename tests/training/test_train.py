import importlib.util
import json
import math
import mmap
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pytest
from conftest import DATA, examples_of, sample, write_table

import textnn
from textnn.model.model import dumps, loads
from textnn.support.options import TrainOptions
from textnn.training import folds, pipeline, recipe, tuning
from textnn.training.fitting import Fit

LABELS, TEST = DATA / "labels.tsv", DATA / "test.tsv"


def scores(cli, *args):
    return json.loads(cli("evaluate", *args, "--json").stdout)


def as_if_large(monkeypatch):
    for module in "sizes", "recipe", "folds":
        monkeypatch.setattr(f"textnn.training.{module}.bulk", lambda _: 2)


def test_the_commands_chain_with_no_options_and_no_noise(run):
    assert run("embed", DATA / "corpus.txt", "--quiet").stderr == ""
    said = run("train", LABELS).stderr.splitlines()
    starts = [str(LABELS), "360 rows, 6", "Word vectors: vectors.bin"]
    starts += ["Kept vectors.bin" if "Kept" in said[3] else "Left out vectors.bin", "Valid"]
    starts += ["  95% interval", "Wrote model.textnn"]
    assert [line[: len(start)] for line, start in zip(said, starts, strict=True)] == starts
    assert json.loads(run("evaluate", TEST, "--json").stdout)["accuracy"] > 0.75
    assert run("predict", input="I was charged twice\n").stdout.startswith("billing\t0.")
    assert "rows: 360" in run("info").stdout


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_trains_under_jax(cli):
    script = (
        "from textnn.cli import main; main(standalone_mode=False); "
        "import keras; print(keras.backend.backend())"
    )
    command, env = [sys.executable, "-c", script, "train", LABELS], {"KERAS_BACKEND": "jax"}
    assert subprocess.check_output(command, env=os.environ | env, text=True) == "jax\n"
    assert scores(cli, TEST)["accuracy"] > 0.75


def test_the_seed_decides_the_model(cli):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        cli("train", LABELS, "-o", name, "--seed", seed, "--epochs", 2)
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert not np.array_equal(*(textnn.load(name).transform(["refund"]) for name in "ac"))


@pytest.mark.parametrize("large", [False, True])
def test_the_number_of_cores_does_not_change_the_model(monkeypatch, large):
    if large:
        as_if_large(monkeypatch)
    monkeypatch.setattr("textnn.averages.table._NUMBERS_A_THREAD", 10_000)
    monkeypatch.setattr("textnn.training.batches.CHUNK_BYTES", 4000)
    models = []
    for cores in 1, 12:
        monkeypatch.setattr("os.sched_getaffinity", lambda _, cores=cores: range(cores))
        monkeypatch.setattr("textnn.support.threads.cpu_quota", lambda: math.inf)
        models.append(dumps(textnn.train(*sample(), epochs=3)))
    assert models[0] == models[1]


def test_a_final_model_trained_beside_the_folds_is_the_one_that_would_follow_them(monkeypatch):
    beside = textnn.train(*sample(), epochs=3)
    monkeypatch.setattr(Fit, "stopped_early", True)
    after = replace(textnn.train(*sample(), epochs=3), reference=beside.reference)
    assert dumps(after) == dumps(beside)


def numbered_rows(rows, classes):
    labels = [(f"c{row % classes}",) for row in range(rows)]
    return examples_of(list(map(str, range(rows))), labels)


@pytest.mark.parametrize(
    ("rows", "classes", "passes"),
    [(70_000, 2, 3), (120_000, 2, 2), (600_000, 2, 1), (600_000, 2000, 3)],
)
def test_only_many_rows_a_class_get_fewer_passes(rows, classes, passes):
    examples = numbered_rows(rows, classes)
    settings = recipe.settings_for(TrainOptions(), examples, False)
    assert settings.epochs == passes
    assert (settings.dropout > 0) == (settings.adversarial > 0) == (passes > 1)
    assert recipe.settings_for(TrainOptions(epochs=3), examples, False).dropout > 0


def test_regularisation_fades_with_more_rows_and_has_no_cliff():
    examples, sizes = numbered_rows(400_000, 2), np.geomspace(40_000, 400_000, 40).astype(int)
    found = [recipe.settings_for(TrainOptions(), examples[:rows], False) for rows in sizes]
    steps = np.diff([(one.dropout, one.word_dropout, one.adversarial) for one in found], axis=0)
    assert steps.min() > -0.05 and steps.max() <= 0


def test_too_few_rows_to_validate_on(cli):
    write_table(Path("few.tsv"), ["refund it", "my refund", "late parcel", "lost parcel"], "aabb")
    assert "Too few different texts" in cli("train", "few.tsv", "--epochs", 2).stderr
    assert "no threshold" in cli("predict", "--precision", 0.5, status=1).stderr


def test_five_rows_a_class_and_a_class_of_one(cli):
    texts = [f"{word} {n}" for word in ("refund", "parcel") for n in "abcde"] + ["password"]
    write_table(Path("few.tsv"), texts, ["007"] * 5 + ["New York"] * 5 + ["好评"])
    said = cli("train", "few.tsv", "--epochs", 30).stderr
    assert "accuracy 0.9091 on 11 rows in 5 folds" in said and "Never found" not in said
    assert "1 row with a label that no other row has" in said
    lines = cli("predict", input="refund\nparcel\npassword\n").stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["007", "New York", "好评"]


@pytest.mark.parametrize("large", [False, True])
def test_the_final_model_learns_from_held_out_rows(cli, monkeypatch, large):
    if large:
        as_if_large(monkeypatch)
    draw = random.Random(0)
    names = ["".join(draw.choices("abcdefghijklmnop", k=9)) for _ in range(200)]
    texts = [f"{'red' if n % 2 else 'blue'} {name}" for n, name in enumerate(names)]
    write_table(Path("rows.tsv"), texts, ["a", "b"] * 100)
    cli("train", "rows.tsv", "--features", "words", "--word-dropout", 0, "--epochs", 3)
    model = textnn.load("model.textnn")
    assert model.about.validation.rows >= 15
    assert np.abs(model.transform(names)).max(1).min() > 0


def test_valid_rows_are_never_trained_on(cli):
    write_table(Path("valid.tsv"), ["qqqq zzzz", "my parcel is late"], ["other", "delivery"])
    cli("train", LABELS, "--valid", "valid.tsv", "--epochs", 4)
    model = textnn.load("model.textnn")
    assert (model.about.validation.rows, model.about.validation.scores["accuracy"]) == (2, 0.5)
    assert "other" not in model.labels
    assert not model.transform(["qqqq zzzz"]).any()


def test_the_split_is_stratified_and_keeps_duplicates_together():
    texts, labels = sample()
    texts += [text.upper() for text in texts[:100]]
    rows = [(label,) for label in labels + labels[:100]]
    examples = examples_of(texts, rows)
    split = folds.Splitter(examples, seed=0).split(0.2)
    ((training, _, scored),) = split.folds
    assert np.array_equal(np.isin(scored.fingerprints, training.fingerprints), ~split.is_new)
    assert np.bincount(scored[split.is_new].first_classes()).tolist() == [12] * 6


def test_a_failed_gate_keeps_the_old_model(cli):
    Path("model.textnn").write_text("old")
    result = cli("train", LABELS, "--epochs", 1, "--fail-under", "macro_f1=0.999", status=1)
    assert "under 0.999" in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_divergence_writes_no_model(cli):
    result = cli("train", LABELS, "--optimizer", "sgd", "--learning-rate", 1e6, status=1)
    assert "diverged" in result.stderr
    assert not list(Path().iterdir())


def test_history_and_early_stopping(cli):
    texts, labels = sample()
    random.Random(0).shuffle(labels)  # nothing to learn, so the validation loss soon rises
    write_table(Path("noise.tsv"), texts, range(360))
    common = ["noise.tsv", "--task", "regression", "--epochs", 12, "--embedding-rate", 0.2]
    cli("train", *common, "--patience", 2, "--history", "stopped.jsonl")
    cli("train", *common, "--no-early-stopping", "--history", "all.tsv", "-o", "all")
    stopped = [json.loads(line) for line in Path("stopped.jsonl").read_text().splitlines()]
    assert list(stopped[0]) == ["epoch", "loss", "valid_loss", "valid_score"]
    assert len(stopped) == textnn.load("model.textnn").about.epochs + 2 < 12
    assert len(Path("all.tsv").read_text().splitlines()) == 1 + 12


def test_skipped_rows_are_reported(cli):
    Path("gaps.tsv").write_text(LABELS.read_text("utf-8") + "\tno label\nbilling\t \n", "utf-8")
    said = cli("train", "gaps.tsv", "--epochs", 1).stderr
    assert "1 row with no label: gaps.tsv, line 362" in said
    assert "1 row with no text: gaps.tsv, line 363" in said


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 4, [], "needs two classes"),
        (["Spam", "spam", "ham", "spam"], [], "line 2: the labels 'spam' and 'Spam'"),
        (["a", "b", "a|b", "a"], [], "--label-separator '|'"),
        (["a", "b", "c", "a, b", "b, c"], [], "--label-separator ','"),
        (["a", "b", "c"], ["--task", "binary"], "needs 2 labels"),
        (["a", "[]", "b"], ["--task", "multiclass"], "line 3: an empty list"),
        (["1", "many"], ["--task", "regression"], "line 3: regression needs a number"),
        ([n / 7 for n in range(100)], [], "--task regression"),
        ([f"c{n}" for n in range(10_001)], [], "more than 10,000"),
        (["a", "b"], ["--preset", "textbook"], "run `textnn embed` first"),
        (["a", "b"], ["-o", "rows.tsv"], "input"),
        (["a", "b"], ["-o", "missing/model"], "missing"),
        (["a", "b"], ["--history", "model.textnn"], "two outputs"),
        (["a", "b"], ["--fail-under", "r2=0.5"], "has no r2"),
    ],
)
def test_guards_name_the_remedy(cli, labels, options, message):
    write_table(Path("rows.tsv"), [f"some text {n}" for n in range(len(labels))], labels)
    assert message in cli("train", "rows.tsv", *options, status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["rows.tsv"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--label-case", "fold"], ["Billing", "Billing, refunds", "spam"]),
        (["--label-case", "keep"], ["Billing", "Billing, refunds", "Spam", "spam"]),
    ],
)
def test_label_case_and_an_ordinary_comma(cli, options, expected):
    labels = ["Spam", "spam", "spam", "Billing, refunds", "Billing"]
    write_table(Path("rows.tsv"), ["win now", "win cash", "free cash", "refund", "bill"], labels)
    cli("train", "rows.tsv", "--epochs", 1, *options)
    assert textnn.load("model.textnn").labels == expected
    assert scores(cli, "rows.tsv")["unseen_labels"] == {}


@pytest.mark.parametrize("option", [["--dropout", 2], ["--hidden", "a"], ["--fail-under", "f1=80"]])
def test_wrong_usage_has_status_2(cli, option):
    assert option[0] in cli("train", LABELS, *option, status=2).stderr


def test_defaults_find_a_class_of_one_percent(cli):
    common, draw = sample()[0], random.Random(0)
    words = ["volcano", "lava", "eruption", "magma", "crater", "ash", "smoke"]
    rare = [" ".join(draw.sample(words, 4)) for _ in range(20)]
    texts = [f"{draw.choice(common)} {number}" for number in range(990)] + rare[:10]
    write_table(Path("rows.tsv"), texts, ["usual"] * 990 + ["rare"] * 10)
    cli("train", "rows.tsv")
    model = textnn.load("model.textnn")
    assert set(model.predict(rare[10:])) == {"rare"}
    assert set(model.predict(sample("test.tsv")[0])) == {"usual"}


@pytest.mark.parametrize(
    ("options", "share"),
    [([], 0.2), (["--weight-column", "w"], 0.8), (["--class-weight", "balanced"], 0.5)],
)
def test_weights_set_the_odds_of_an_ambiguous_text(cli, options, share):
    Path("rows.csv").write_text("label,text,w\n" + ("a,the same,1\n" * 4 + "b,the same,16\n") * 20)
    cli("train", "rows.csv", "--label-smoothing", 0, "--adversarial", 0, *options)
    assert textnn.load("model.textnn").predict_proba(["the same"])[0, 1] == pytest.approx(
        share, abs=0.07
    )


def test_tuning_prints_options_that_reproduce_its_model(cli, monkeypatch):

    clock = iter(range(10**9))  # a trial's two readings of it stand for its seconds
    monkeypatch.setattr(tuning, "_check_time", lambda _: None)
    monkeypatch.setattr(tuning, "monotonic", lambda: next(clock))
    monkeypatch.setattr("textnn.api.train.monotonic", lambda: 0)
    # Poor defaults, so that there is something to find.
    usual, poor = recipe._recipe, {"width": 8, "dropout": 0.6, "word_dropout": 0.7}
    poor |= {"hidden": (32,), "adversarial": 0.4, "embedding_rate": 0.01}
    monkeypatch.setattr(recipe, "_recipe", lambda *given: usual(*given) | poor)
    fixed = [LABELS, "--epochs", 2, "--holdout", 0.5]
    said = cli("train", *fixed, "--tune", 20, "-o", "tuned").stderr
    assert " trials: accuracy" in said
    assert ", a clear gain" in said
    found = said.split("Options: ")[1].splitlines()[0].split()
    assert "--width" in found
    assert "--epochs" not in found
    cli("train", *fixed, *found, "-o", "again")
    assert Path("tuned").read_bytes() == Path("again").read_bytes()


def test_rows_on_disk_and_sorted_by_label_train_as_well(cli, monkeypatch):
    monkeypatch.setattr("textnn.text.texts._SPOOL_BYTES", 8000)
    monkeypatch.setattr("textnn.text.texts._BLOCK_BYTES", 128)
    monkeypatch.setattr("textnn.training.batches.RELEASE_CHUNKS", 1)
    labels, texts = zip(*sorted(zip(*sample()[::-1], strict=True)), strict=True)
    examples = examples_of(texts, labels)
    assert isinstance(examples.texts.data.base.obj, mmap.mmap)
    cli("train", write_table(Path("sorted.tsv"), texts, labels))
    assert scores(cli, TEST)["accuracy"] > 0.75


def test_the_table_is_capped(cli, monkeypatch):
    monkeypatch.setattr("textnn.averages.counting.MAX_TERMS", 1000)
    cli("train", LABELS, "--epochs", 5)
    assert len(textnn.load("model.textnn").averages[0].vocabulary.keys) == 1000
    assert scores(cli, TEST)["accuracy"] > 0.5


@pytest.mark.parametrize(
    ("name", "header", "row", "empty", "options"),
    [
        ("rows.jsonl", "", '{"text": "%s", "labels": %s}\n', "[]", ["--task", "multilabel"]),
        ("rows.tsv", "text\tlabel\n", "%s\t%s\n", "", ["--empty-label", "none-applies"]),
    ],
)
def test_rows_to_which_no_label_applies_are_learned(cli, name, header, row, empty, options):
    cell = '["%s"]' if empty else "%s"
    kinds = [("thank you", empty), ("you fool", cell % "insult"), ("watch out", cell % "threat")]
    Path(name).write_text(header + "".join(row % kind for kind in kinds) * 20)
    cli("train", name, *options)
    assert cli("predict", input="thank you\nyou fool\n").stdout.startswith("\ninsult\t")
    assert scores(cli, name)["rows"] == 60


def test_validation_rows_that_are_trained_on_do_not_count(cli):
    assert "every text of --valid" in cli("train", LABELS, "--valid", LABELS, status=1).stderr
    assert "Left out 90 rows" in cli("train", TEST, "--valid", both(), "--epochs", 1).stderr
    assert textnn.load("model.textnn").about.validation.rows == 360


def both():
    return write_table(Path("both.tsv"), *map(list.__add__, sample(), sample("test.tsv")))


def test_labels_that_look_the_same_are_one_class(cli):
    write_table(
        Path("rows.tsv"), ["a b", "a c", "a d", "x y"], ["café", "café", "cafe\u0301", "tea"]
    )
    cli("train", "rows.tsv", "--epochs", 1)
    assert textnn.load("model.textnn").labels == ["café", "tea"]
    assert scores(cli, "rows.tsv")["per_label"]["café"]["support"] == 3


def test_several_text_columns_without_a_header_are_remembered(cli):
    Path("rows.csv").write_text(
        "1,late parcel,where is it now\n2,double charge,give it all back\n" * 9
    )
    columns = ["--label-column", 1, "--text-column", 2, "--text-column", 3]
    cli("train", "rows.csv", *columns, "--epochs", 20)
    assert scores(cli, "rows.csv")["accuracy"] == 1
    assert "share" in cli("train", "rows.csv", *columns, "--label-column", 2, status=1).stderr


@pytest.mark.parametrize("labels", [2, 6, 77, 300])
@pytest.mark.parametrize("task", ["multiclass", "multilabel", "regression"])
def test_the_search_space_holds_the_defaults(task, labels):
    rows = [(str(row % labels),) for row in range(360)]
    examples = examples_of(sample()[0], rows, task)
    settings = recipe.settings_for(TrainOptions(), examples, has_vectors=False)
    space = tuning._space(settings)
    start = {name: getattr(settings, name) for name in space} | {"hidden": settings.hidden[0]}
    assert optuna.create_trial(params=start, distributions=space, value=0).params == start


def test_codes_are_told_apart_by_their_shape():
    def codes(seed):
        draw, kinds = random.Random(seed), {"0": "0123456789", "a": "ABCDEFGHJKLMNPQRSTUVWXYZ"}
        shapes = ["00000", "000000000", "aa0000", "0000aa"] * 40
        return ["".join(draw.choice(kinds[kind]) for kind in shape) for shape in shapes], shapes

    model = textnn.train(*codes(0), holdout=0, label_names=False, labels_as_written=True)
    assert textnn.evaluate(loads(dumps(model)), *codes(1)).accuracy > 0.97


@pytest.mark.parametrize("given", [{}, {"holdout": 0.2}, {"valid": TEST}])
def test_tuning_never_sees_the_rows_that_give_the_score_and_the_thresholds(monkeypatch, given):
    searched, scored = set(), []

    def search(learner, *_):
        searched.update(learner.examples.texts.strings())
        return {"epochs": 1}

    def finished(best, *others, original=pipeline.finished):
        scored.extend(best.validation.split.scored.texts.strings())
        return original(best, *others)

    monkeypatch.setattr(tuning, "_search", search)
    monkeypatch.setattr(pipeline, "finished", finished)
    textnn.train(*sample(), tune=1, **given)
    assert len(searched) >= 250 and len(scored) >= 70
    assert searched.isdisjoint(scored)


def test_tuning_takes_a_rate_of_zero():
    model = textnn.train(*sample(), tune=4, learning_rate=0, holdout=0.2, epochs=1)
    assert model.about.options["learning_rate"] == 0
