"""Models with a pretrained encoder: a tiny one with random weights, and once the real MiniLM."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import tensorflow as tf
from conftest import DATA, examples_of, invoke, sample, write_table
from sklearn.base import clone
from tiny_encoder import write_tiny_encoder

import textnn
from textnn.averages.word_vectors import VectorAverage
from textnn.encoder.encoder import Encoder
from textnn.encoder.keras_graph import Transformer
from textnn.encoder.language import knows_language
from textnn.evaluation.scores import Judged
from textnn.model.scoring import Scored
from textnn.text.texts import Texts
from textnn.training.encoder_stage import encodings
from textnn.training.encoder_stage.routing import route
from textnn.training.validation import Validation

TEXTS, LABELS = sample()
TEST, NEW = DATA / "test.tsv", sample("test.tsv")[0]
QUICK = {"epochs": 3, "holdout": 0.3}
PRIORS = np.float32([0.5, 0.5])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    words = sorted({word for text in TEXTS + NEW for word in text.lower().split()})
    return str(write_tiny_encoder(tmp_path_factory.mktemp("tiny"), words))


@pytest.fixture(scope="module")
def path(tmp_path_factory, tiny):
    """Unvalidated, so that the random encoder counts; unsure of half of NEW; and with its
    encoder's folder deleted."""
    folder = tmp_path_factory.mktemp("encoded")
    copy, path = shutil.copytree(tiny, folder / "copy"), folder / "model.textnn"
    invoke(
        "train", DATA / "labels.tsv", "--encoder", copy, "--epochs", 3, "--holdout", 0, "-o", path
    )
    shutil.rmtree(copy)
    model = textnn.load(path)
    fast = model.using_encoder("never")
    margin = float(np.median(fast.task.margins(fast.scored(Texts.of(NEW)).scores)))
    replace(model, second=replace(model.second, margin=margin)).save(path)
    return path


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach the encoder."""
    texts, original = [], Encoder.encode

    def watched(self, strings, *args):
        texts.extend(strings)
        return original(self, strings, *args)

    monkeypatch.setattr(Encoder, "encode", watched)
    return texts


def test_only_the_unsure_texts_reach_the_encoder(path, encoded):
    model = textnn.load(path)
    unsure = model.predict_proba([*NEW, ""])
    asked = np.isin([*NEW, ""], encoded)
    never, always = (model.using_encoder(m).predict_proba([*NEW, ""]) for m in ("never", "always"))
    margins = np.diff(np.log(np.sort(never[:-1])[:, -2:]))[:, 0]
    assert asked.sum() == 45
    assert margins[asked[:-1]].max() < margins[~asked[:-1]].min()
    assert np.allclose(unsure, np.where(asked[:, None], always, never), atol=1e-6)
    assert not np.allclose(always, never, atol=1e-3)


def test_an_answer_depends_on_neither_batch_nor_thread_nor_copy(path):
    model = textnn.load(path)
    together = model.predict_proba(NEW)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: model.predict_proba([text])[0], NEW))
    assert np.allclose(together, alone, atol=1e-5)
    assert np.array_equal(together, pickle.loads(pickle.dumps(model)).predict_proba(NEW))


def test_the_encoder_loads_on_first_need(run, path):
    def imports(*options):
        env = {"PYTHONPROFILEIMPORTTIME": "1", "HF_HUB_OFFLINE": "1"}
        said = run("predict", "-m", path, *options, input="I was charged twice", env=env).stderr
        return {line.split("|")[-1].strip() for line in said.splitlines()}

    heavy = {"onnxruntime", "huggingface_hub", "keras", "sklearn"}
    assert imports("--use-encoder", "always") & heavy == {"onnxruntime"}
    assert not imports("--use-encoder", "never") & heavy


def test_the_commands_work_with_it(cli, path):
    model, use = textnn.load(path), ("-m", path)
    lines = cli("predict", TEST, *use).stdout
    assert lines.split()[::2] == model.predict(NEW).tolist()
    Path("in.txt").write_text("\n".join(NEW), "utf-8")
    cli("predict", "in.txt", *use, "-o", "out/")
    assert Path("out/in.txt").read_text() == lines
    assert "1 done" in cli("predict", "in.txt", *use, "-o", "out/", "--use-encoder", "never").stderr
    assert len(cli("predict", TEST, *use, "--least-sure", 5).stdout.splitlines()) == 6
    assert f"90 x {model.averages[0].width + 32}" in cli("vectorize", TEST, *use).stderr
    facts = json.loads(cli("info", path, "--json").stdout)
    assert (facts["averages"], facts["encoder"]["name"]) == (["learned", "contextual"], "copy")
    assert facts["encoder"]["revision"]
    override = "--precision", 0.5, "--use-encoder", "always"
    assert "Leave out --use-encoder" in cli("predict", TEST, *use, *override, status=1).stderr


def test_a_words_weight_is_what_deleting_it_costs_both_mlps(path):
    model, text = textnn.load(path).using_encoder("always"), "my password is gone"
    (record,) = textnn.explain(model, [text], label="account", top=9)
    weights = {word["word"]: word["weight"] for word in record["words"] + record["against"]}
    shares = model.predict_proba([text, "my is gone"])[:, 0]
    assert weights["password"] == pytest.approx(
        -np.diff(np.log(shares / (1 - shares)))[0], abs=0.01
    )


def test_shrink_drops_the_encoder_only_when_it_must(cli, path, monkeypatch):
    monkeypatch.setattr("textnn.model.shrinking._LEAST_BESIDE_ENCODER", 300_000)
    size = path.stat().st_size
    assert "Dropped" not in cli("shrink", "-m", path, "--size", size - 20_000).stderr
    assert textnn.load("small.textnn").second
    assert "Dropped the encoder" in cli("shrink", "-m", path, "--size", "200kB").stderr
    assert Path("small.textnn").stat().st_size <= 200_000
    said = cli("predict", "-m", "small.textnn", "--use-encoder", "always", status=1).stderr
    assert "holds no encoder" in said


def test_each_text_is_encoded_once_and_the_share_costs_little(tiny, encoded):
    use = textnn.train(TEXTS, LABELS, encoder=tiny, epochs=2).about.encoder
    assert sorted(filter(None, encoded)) == sorted(TEXTS)
    assert use.scores["always"] - use.scores["unsure"] <= 0.002


def held_out(logits, truth):
    """The validation of a model that gives these log-odds for "b" against "a"."""
    rows = examples_of([f"text {n}" for n in range(len(truth))], np.where(truth, "b", "a").tolist())
    split = SimpleNamespace(scored=rows, is_new=np.ones(len(rows), bool), is_complete=True)
    scores = np.float32(np.outer(logits, np.equal(rows.labels, "b")))
    scored = Scored(scores, ~split.is_new, split.is_new)
    outputs = scored.outputs(rows.task, PRIORS)
    errors = np.square(outputs.values - rows.dense_targets()).sum(1)
    return Validation(split, None, rows.task, scored, Judged.of(rows, [outputs], rows.task), errors)


def test_routing_keeps_the_coverage_where_the_accuracy_needs_no_encoder():
    """Both give the same answers, but only the encoder knows which of them are doubtful."""
    random = np.random.default_rng(0)
    is_easy = random.random(1000) < 0.6
    truth = random.random(1000) < np.where(is_easy, 0.995, 0.7)
    alone = held_out(random.normal(2, 0.1, 1000), truth)
    fused = held_out(random.normal(np.where(is_easy, 5, 0.8), 0.1), truth)
    routing, validation = route(alone, fused, PRIORS, "unsure")
    never, unsure, always = (
        one.judged.coverage().reach(0.95) for one in (alone, validation, fused)
    )
    assert routing.scores["never"] == routing.scores["always"] and not routing.is_useless
    assert never < 0.1 < 0.6 < always < unsure + 0.02


@pytest.mark.parametrize("rows", [499, 500])
def test_an_encoder_that_changes_nothing_is_not_asked(rows):
    random = np.random.default_rng(0)
    logits = random.normal(0, 4, rows)
    same = held_out(logits, logits > random.logistic(size=rows))
    routing, _ = route(same, same, PRIORS, "unsure")
    assert (routing.share, routing.is_useless) == (0, rows == 500)


def test_a_useless_encoder_is_set_aside_unless_it_is_always_wanted(cli, tiny, monkeypatch):
    monkeypatch.setattr("textnn.training.encoder_stage.routing._ROWS_TO_DISMISS", 50)
    monkeypatch.setattr(Encoder, "encode", lambda _, texts, *rest: np.zeros((len(texts), 32), "f"))
    train = "train", DATA / "labels.tsv", "--epochs", 3, "--holdout", 0.3
    assert "Set the encoder aside" in cli(*train, "--encoder", tiny, "-o", "aside.textnn").stderr
    cli(*train)
    aside, plain = textnn.load("aside.textnn"), textnn.load("model.textnn")
    assert (aside.second, aside.about.encoder.mode, len(aside.averages)) == (None, "never", 1)
    assert np.array_equal(aside.predict_proba(NEW), plain.predict_proba(NEW))
    assert np.array_equal(aside.promises.steps["new"], plain.promises.steps["new"])
    cli(*train, "--encoder", tiny, "--use-encoder", "always")
    assert textnn.load("model.textnn").second


def test_a_large_training_set_is_sampled(tiny, encoded, monkeypatch):
    monkeypatch.setattr(encodings, "MAX_TEXTS", 60)
    model = textnn.train(TEXTS, LABELS, encoder=tiny, **QUICK)
    assert 60 < len(encoded) < 150
    assert model.about.rows == 360
    assert textnn.survey(model, NEW).shares["billing"]["predicted"] == np.mean(
        model.predict(NEW) == "billing"
    )


def test_a_gpu_encodes_more_rows_and_its_model_predicts_on_a_cpu(tiny, gpu, monkeypatch):
    monkeypatch.setattr(encodings, "MAX_TEXTS", 100)
    read, original = [], Transformer.encoded
    monkeypatch.setattr(
        Transformer,
        "encoded",
        lambda self, texts: read.extend(own := [*texts]) or original(self, own),
    )
    model = textnn.train(TEXTS, LABELS, encoder=tiny, use_encoder="always", **QUICK)
    assert (count := len(read)) >= len(TEXTS)
    on_cpu = model.predict_proba(NEW)
    assert len(read) == count
    assert np.allclose(model.on_device("gpu").predict_proba(NEW), on_cpu, atol=0.02)
    assert len(read) == count + len(NEW)


def test_a_gpu_that_fails_in_the_encoder_gives_way_to_the_cpu(cli, tiny, path, gpu, monkeypatch):
    failure = tf.errors.ResourceExhaustedError(None, None, "OOM")
    monkeypatch.setattr(Transformer, "_started", Mock(side_effect=failure))
    said = cli(
        "train", DATA / "labels.tsv", "--encoder", tiny, "--epochs", 1, "--holdout", 0
    ).stderr
    assert "on the CPU, since the GPU failed: it is out of memory" in said
    assert textnn.load("model.textnn").second
    said = cli("predict", TEST, "-m", path, "--device", "gpu", status=1).stderr
    assert "out of memory. Use --device cpu" in said


def test_the_commands_take_a_device(cli, path, monkeypatch):
    monkeypatch.setattr("textnn.devices.backend._has_gpu", lambda: False)
    for command in "predict", "evaluate", "vectorize":
        assert "sees no GPU" in cli(command, TEST, "-m", path, "--device", "gpu", status=1).stderr
    monkeypatch.setattr("textnn.devices.backend._has_gpu", lambda: True)
    for device in "cpu", "gpu":
        cli("vectorize", TEST, "-m", path, "--device", device, "-o", f"{device}.npy")
    assert 0 < np.abs(np.load("cpu.npy") - np.load("gpu.npy")).max() < 0.05


def test_never_keeps_only_word_vectors(cli, tiny):
    """Unvalidated, since a trial would throw out the random encoder's vectors."""
    given = "--encoder", tiny, "--use-encoder", "never", "--epochs", 2
    assert "do not clearly help" in cli("train", DATA / "labels.tsv", *given).stderr
    cli("train", write_table(Path("few.tsv"), TEXTS[:9], LABELS[:9]), *given)
    model = textnn.load("model.textnn")
    assert [average.kind for average in model.averages] == ["learned", "word_vectors"]
    assert (model.second, model.about.encoder.mode) == (None, "never")
    only_in_the_encoder = min(
        {w for t in NEW for w in t.split() if w.isalpha() and w.islower()}
        - {w for t in TEXTS for w in t.lower().split()}
    )
    assert model.transform([only_in_the_encoder])[0, model.averages[0].width :].any()


@pytest.mark.parametrize("options", [QUICK, {"epochs": 3, "holdout": 0}])
def test_the_other_tasks_and_the_estimators(tiny, tmp_path, options):
    numbers = 1e9 + np.unique(LABELS, return_inverse=True)[1]
    lists = [[x, "card"] if "card" in t else [x] for t, x in zip(TEXTS, LABELS, strict=True)]
    for kind, y in (textnn.TextRegressor, numbers), (textnn.TextClassifier, lists):
        fitted = kind(encoder=tiny, **options | {"epochs": 8}).fit(TEXTS, y)
        fitted.save(tmp_path / "saved")
        loaded = kind.load(tmp_path / "saved")
        assert loaded.score(TEXTS, y) == fitted.score(TEXTS, y) > 0.5
        assert clone(loaded).encoder == tiny and loaded.model_.second


def test_refit_and_audit(tiny):
    valid = [*NEW, "qqqq zzzz"], [*sample("test.tsv")[1], "aaa"]
    model = textnn.train(TEXTS, LABELS, encoder=tiny, valid=valid, refit=True, epochs=5)
    assert (model.about.validation.rows, model.labels[0]) == (91, "aaa")
    assert textnn.evaluate(model.using_encoder("always"), *valid).accuracy > 0.9
    row = next(at for at, text in enumerate(TEXTS) if "forgot my password" in text)
    labels = [*LABELS[:row], "delivery", *LABELS[row + 1 :]]
    assert row in [one["line"] for one in textnn.audit(TEXTS, labels, encoder=tiny, epochs=4)[:20]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--use-encoder", "always"], "needs an encoder"),
        (["--encoder", "x", "--use-encoder", "never", "--vectors", "v"], "leave out --vectors"),
    ],
)
def test_options_that_contradict_each_other(cli, options, message):
    assert message in cli("train", DATA / "labels.tsv", *options, status=1).stderr


def test_the_real_minilm_helps_with_few_rows(minilm):
    model = textnn.train(TEXTS, LABELS, encoder=minilm.name, epochs=8)
    scores = model.about.encoder.scores
    assert scores["unsure"] > scores["never"] + 0.1
    assert textnn.evaluate(model, TEST).accuracy > 0.9


def test_an_encoder_that_lacks_the_language_says_so(minilm, cli, tiny):
    foreign = {
        "Mein Paket ist leider immer noch nicht angekommen": False,
        "我的包裹到现在还没有送到，请尽快处理退款": False,
        "พัสดุของฉันยังมาไม่ถึงเลยค่ะ ช่วยตรวจสอบให้หน่อย": False,
        "My parcel 4711 has still not arrived, sadly": True,
    }
    assert {text: knows_language(minilm, Texts.of([text])) for text in foreign} == foreign
    table = write_table(Path("de.tsv"), ["Rechnung bezahlen", "Paket fehlt"] * 3, "ab" * 3)
    for mode in ("never", "unsure"):
        said = cli("train", table, "--encoder", tiny, "--use-encoder", mode, "--epochs", 2).stderr
        assert "try --encoder multilingual" in said
        assert not textnn.load("model.textnn").average(VectorAverage)


def test_columns_and_several_targets_go_with_an_encoder(tiny):
    records = [{"text": text * (n % 9 > 0), "n": n % 7} for n, text in enumerate(TEXTS)]
    labels = [{"topic": x, "size": "ab"[r["n"] > 3]} for x, r in zip(LABELS, records, strict=True)]
    given = {"encoder": tiny, "use_encoder": "always", "number_column": "n", "holdout": 0.3}
    model = pickle.loads(pickle.dumps(textnn.train(records, labels, **given, epochs=8)))
    assert model.about.validation.by_target["size"] > 0.95
    assert model.predict([{"text": "", "n": 6}])[0, 1] == "b"
    assert textnn.explain(model, records[:2])[3]["columns"][0]["weight"] > 1
