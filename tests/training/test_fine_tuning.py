"""`--fine-tune` with a tiny random encoder, which has everything to learn."""

import csv
import importlib.util
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, invoke, sample
from tiny_encoder import write_tiny_encoder

import textnn
from textnn.files.reading.segments import look_like_pair
from textnn.training.encoder_stage import fine_tuning

ANIMALS = ["ant", "cat", "dog", "fox", "hen", "owl"]
FILLERS = [f"w{number}" for number in range(30)]
COLUMNS = "--text-column", "hunter", "--text-column", "prey"
QUICK = {"text_column": ["hunter", "prey"], "epochs": 2, "holdout": 0.2, "fine_tune": True}


def hunts(count, seed):
    """The answer hangs on which column holds which animal. Joined, the words do not show it."""
    draw = random.Random(seed)
    for _ in range(count):
        one, other = draw.sample(ANIMALS, 2)
        hunter, prey = (
            " ".join([word, *draw.sample(FILLERS, 2)][:: draw.choice([1, -1])])
            for word in (one, other)
        )
        yield {
            "hunter": f"w0 {hunter} w0",
            "prey": f"w0 {prey} w0",
            "label": "yes" if one < other else "no",
        }


def write(path, records):
    with Path(path).open("w", newline="") as file:
        table = csv.DictWriter(file, list(records[0]))
        table.writeheader()
        table.writerows(records)
    return path


@pytest.fixture(scope="module", autouse=True)
def quick():
    """A random encoder needs a higher rate than a pretrained one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fine_tuning, "_RATE", 0.02)
        yield


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(write_tiny_encoder(tmp_path_factory.mktemp("tiny"), ANIMALS + FILLERS, layers=1))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny):
    """The model's path, and what `train` said."""
    folder = tmp_path_factory.mktemp("pairs")
    table, path = write(folder / "hunts.csv", [*hunts(1500, 0)]), folder / "model.textnn"
    given = "--encoder", tiny, "--fine-tune", "--epochs", 2, "--no-vectors"
    return path, invoke("train", table, *COLUMNS, *given, "-o", path).stderr


def test_fine_tuning_learns_to_compare_two_columns(cli, trained):
    path, said = trained
    assert said.count("Fine-tuning") == 1
    assert said.index("fine-tuning will take about 1 minute") < said.index("Fine-tuning")
    assert "Kept the fine-tuning" in said
    scored = "evaluate", write("new.csv", [*hunts(300, 1)]), "-m", path, "--json"
    assert json.loads(cli(*scored).stdout)["accuracy"] > 0.95
    assert json.loads(cli(*scored, "--use-encoder", "never").stdout)["accuracy"] < 0.7
    facts = json.loads(cli("info", path, "--json").stdout)
    assert (facts["format"], facts["encoder"]["fine_tuned"]) == (5, True)
    assert facts["validation"]["rows"] < 1500 / 4  # the other folds' rows taught the encoder


def test_only_columns_are_segments(cli, trained):
    model = textnn.load(trained[0], "always")
    rows = model.transform(["cat dog", "cat\tdog", "cat [SEP] dog"])[:, -32:]
    assert np.array_equal(rows[0], rows[1]) and np.array_equal(rows[0], rows[2])
    cells = [
        ("cat 1", "dog"),
        ("cat\t1", "dog"),
        ("cat", "1 dog"),
        ("cat 1 dog", ""),
        ("", "cat 1 dog"),
    ]
    rows = model.transform([{"hunter": hunter, "prey": prey} for hunter, prey in cells])
    assert len(np.unique(rows, axis=0)) == 4 and np.array_equal(rows[0], rows[1])
    lines = cli("predict", "-m", trained[0], input="cat dog\ncat\tdog\n").stdout.splitlines()
    assert lines[0] == lines[1]


def test_explanations_and_comparisons_keep_the_columns_apart(cli, trained):
    model, records = textnn.load(trained[0]), [*hunts(100, 2)]
    explained = textnn.explain(model, records[:9])
    assert [one["prediction"] for one in explained] == [record["label"] for record in records[:9]]
    table = Path(write("new.csv", records))
    found = textnn.evaluate(model.using_encoder("never"), table, against=model)
    assert found["against"]["old"] == textnn.evaluate(model, table).accuracy


@pytest.mark.parametrize(
    ("task", "kind"),
    [("regression", "bert"), ("multilabel", "modernbert"), ("multitarget", "bert")],
)
def test_the_other_tasks_and_families(tmp_path, task, kind):
    tiny = str(write_tiny_encoder(tmp_path, ANIMALS + FILLERS, layers=1, kind=kind))
    records = [*hunts(1000, 0)]
    wins = [record.pop("label") == "yes" for record in records]
    labels = {
        "regression": [1000.0 + won for won in wins],
        "multilabel": [["won", "fed"] if won else ["lost"] for won in wins],
        "multitarget": [
            {"won": str(won), "cat": str("cat" in record["prey"])}
            for won, record in zip(wins, records, strict=True)
        ],
    }[task]
    model = textnn.train(records, labels, encoder=tiny, task=task, **QUICK)
    model.save(tmp_path / "tuned")
    assert np.array_equal(
        textnn.load(tmp_path / "tuned").transform(records), model.transform(records)
    )
    use = model.about.encoder
    assert use.fine_tuned and use.scores["always"] > max(0.8, use.scores["never"] + 0.1)


def test_the_encoder_learns_from_neither_held_out_rows_nor_the_corpus(tiny, gpu, monkeypatch):
    monkeypatch.setattr("textnn.devices.backend.narrow_type", lambda _: "bfloat16")
    taught, original = [], fine_tuning.Schedule.of
    monkeypatch.setattr(
        fine_tuning.Schedule, "of", lambda *given: taught.append(given[1]) or original(*given)
    )
    model = textnn.train([*hunts(1000, 0)], encoder=tiny, corpus=[*hunts(200, 3)], **QUICK)
    assert model.about.encoder.fine_tuned
    assert [len(texts) + model.about.validation.rows <= 1000 for texts in taught] == [True]


@pytest.mark.parametrize(("rate", "reason"), [(0, "does not clearly help"), (1e30, "diverged")])
def test_fine_tuning_that_gains_nothing_is_dropped(cli, tiny, monkeypatch, rate, reason):
    monkeypatch.setattr(fine_tuning, "_RATE", rate)
    monkeypatch.setattr(fine_tuning, "_MOST_PASSES", 1)
    train = "train", DATA / "labels.tsv", "--encoder", tiny, "--epochs", 2, "--holdout", 0.2
    assert reason in cli(*train, "--fine-tune", "-o", "tried.textnn").stderr
    cli(*train)
    tried, frozen = (textnn.load(f"{name}.textnn", "always") for name in ("tried", "model"))
    texts = sample("test.tsv")[0]
    assert np.array_equal(tried.predict_proba(texts), frozen.predict_proba(texts))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "needs an encoder"),
        (["--encoder", "x", "--use-encoder", "never"], "give one"),
        (["--encoder", "x", "--holdout", 0], "leave out --holdout 0"),
    ],
)
def test_options_that_leave_nothing_to_tune_or_to_test_on(cli, options, message):
    assert message in cli("train", DATA / "labels.tsv", "--fine-tune", *options, status=1).stderr


def test_without_it_a_pair_gets_a_line(cli):
    texts, labels = (column[:60] for column in sample())
    reworded = [" ".join(text.split()[::-1][1:]) for text in texts]
    rows = [{"a": a, "b": b, "label": x} for a, b, x in zip(texts, reworded, labels, strict=True)]
    columns = "--text-column", "a", "--text-column", "b"
    said = cli("train", write("two.csv", rows), *columns, "--epochs", 1, "--holdout", 0).stderr
    assert "'a' and 'b' look like a pair" in said and "--fine-tune" in said
    assert "pair" not in cli("evaluate", "two.csv").stderr
    assert not look_like_pair(texts, texts[::-1])
    assert not look_like_pair([" ".join(text.split()[:2]) for text in texts], texts)  # titles


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_jax_fine_tunes_repeatably_and_compiles_each_step_once(tiny, tmp_path):
    code = f"""if True:
        import sys
        from pathlib import Path
        import textnn
        from textnn.devices import backend
        from textnn.encoder.keras_graph import Transformer
        from textnn.encoder.weights import as_floats
        from textnn.model.model import dumps
        from textnn.training import network
        from textnn.training.encoder_stage import fine_tuning

        fine_tuning._RATE, traced, step = 0.02, [], network.Network._step
        network.Network._step = lambda self, *batch: traced.append(self) or step(self, *batch)
        one, two = (textnn.train(Path(sys.argv[1]), encoder=sys.argv[2], **{QUICK}) for _ in "12")
        assert backend.NAME == "jax" and len(traced) == len(set(traced))
        assert dumps(one) == dumps(two) and one.about.encoder.fine_tuned
        encoder, texts = one.averages[-1].encoder, ["cat 1\\tdog", "owl"]
        weights = as_floats(encoder.state()[1])
        in_keras = Transformer(encoder.facts, weights, encoder.end_mark, "cpu")
        ((order, rows),) = in_keras.encoded(enumerate(encoder.token_ids(texts)))
        assert (rows * encoder.encode(texts)[order]).sum(1).min() > 0.995
    """
    table = write(tmp_path / "hunts.csv", [*hunts(1000, 0)])
    env = os.environ | {"KERAS_BACKEND": "jax"}
    subprocess.run([sys.executable, "-c", code, table, tiny], env=env, check=True)
