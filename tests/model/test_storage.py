import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import FORMATS
from safetensors import safe_open

import textnn
from textnn.model import file
from textnn.model.model import dumps, loads
from textnn.model.old_formats import convert
from textnn.vectors.formats import read_vectors


@pytest.mark.parametrize("version", range(1, file.FORMAT + 1))
def test_files_of_every_released_format_give_their_stored_answers(version):
    folder = FORMATS / str(version)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    for task in expected.keys() - {"texts", "first_vector"}:
        model = textnn.load(folder / f"{task}.textnn")
        answer = model.predict if task == "regression" else model.predict_proba
        assert model.labels == expected[task]["labels"]
        tolerance = 1e-2 if model.second else 1e-4  # int8 products differ by processor
        assert np.allclose(
            answer(expected["texts"]), expected[task]["values"], rtol=0, atol=tolerance
        )
    if version < 3:  # that format changed only models
        vectors = read_vectors(str(folder / "vectors.bin"))
        assert [vectors.words[0], vectors.table[0].tolist()] == expected["first_vector"]


@pytest.mark.parametrize("name", ["records", "codes"])
def test_stored_models_of_records_and_of_codes_give_their_answers(name):
    expected = json.loads((FORMATS / f"3/{name}.json").read_text("utf-8"))
    model = textnn.load(FORMATS / f"3/{name}.textnn")
    assert model.predict(expected["inputs"]).tolist() == expected["answers"]
    values = model.outputs(model.encoded(expected["inputs"])).values
    assert np.allclose(values, expected["values"], rtol=0, atol=1e-4)


def test_a_stored_model_of_a_hierarchy_keeps_its_answers_and_promises():
    expected = json.loads((FORMATS / "5/targets.json").read_text("utf-8"))
    model = textnn.load(FORMATS / "5/targets.textnn")
    values = np.hstack(model.predict_proba(expected["inputs"]))
    assert np.allclose(values, expected["values"], rtol=0, atol=1e-4)
    assert model.promise("team=pay", recall=0.8) == expected["promise"]
    answers = model.top(expected["inputs"], precision=0.8)
    assert [[label for label, _ in own] for own in answers] == expected["answers"]


def test_format_1_names_the_label_column_that_the_user_gave():
    header = safe_open(FORMATS / "1/multiclass.textnn", "np").metadata()
    facts = json.loads(header["textnn"])
    facts["about"]["labelling"] = {"label_column": ["queue", "2"]}
    convert(facts, {})
    assert facts["about"]["label_columns"] == ["queue"]


def test_a_stored_model_of_segments_gives_its_answers():
    expected = json.loads((FORMATS / "4/pairs.json").read_text("utf-8"))
    model = textnn.load(FORMATS / "4/pairs.textnn")
    assert np.allclose(model.predict_proba(expected["inputs"]), expected["values"], atol=1e-2)


@pytest.mark.parametrize(
    "path", sorted(FORMATS.glob("*/*.textnn")), ids=lambda path: path.parent.name + path.stem
)
def test_an_old_model_is_saved_whole_in_the_current_format(path):
    old = textnn.load(path)
    new = loads(saved := dumps(old))
    assert file.unpacked(saved, "").facts["format"] == file.FORMAT
    assert dumps(new) == saved
    assert (new.task, new.mlp.saturation) == (old.task, old.mlp.saturation)
    assert (new.promises is None) == (b'"promises' not in path.read_bytes())


def test_saving_a_loaded_model_changes_nothing(model_path):
    assert dumps(textnn.load(model_path)) == model_path.read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a textnn model"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "altered"),
        (lambda data: data.replace(b"billing", b"bolling"), "altered"),
        (lambda data: data.replace(b'format\\": 5', b'format\\": 9'), "newer format"),
    ],
)
def test_damaged_models_are_refused(cli, model_path, damage, message):
    Path("model.textnn").write_bytes(damage(model_path.read_bytes()))
    assert message in cli("predict", input="text", status=1).stderr


def test_a_missing_model_says_how_to_make_one(cli):
    assert "textnn train" in cli("predict", status=1).stderr


@pytest.mark.parametrize("version", [1, 4])
def test_a_pickled_estimator_of_an_earlier_release_opens(version):
    stored = pickle.loads((FORMATS / f"{version}/estimator.pickle").read_bytes())
    estimator, texts = stored["estimator"], stored["texts"]
    assert estimator.predict(texts).tolist() == stored["predict"]
    assert np.allclose(estimator.predict_proba(texts), stored["predict_proba"], atol=1e-5)
    assert estimator.get_params()["width"] == 4


def test_a_pickled_model_and_regressor_of_0_5_1_open():
    stored = pickle.loads((FORMATS / "4/estimator.pickle").read_bytes())
    texts = stored["texts"]
    assert np.allclose(stored["model"].predict_proba(texts), stored["model_proba"], atol=1e-5)
    assert np.allclose(stored["regressor"].predict(texts), stored["numbers"], atol=1e-3)


def test_info_shows_the_files_own_format_and_documents_its_keys(cli, model_path):
    page = (FORMATS.parents[1] / "docs/model-file.md").read_text("utf-8")
    old, new = (
        json.loads(cli("info", path, "--json").stdout)
        for path in (FORMATS / "1/multiclass.textnn", model_path)
    )
    assert (old["format"], new["format"]) == (1, 5)
    vectors = json.loads(cli("info", FORMATS / "1/vectors.bin", "--json").stdout)
    assert [key for key in old | new | vectors if f"`{key}`" not in page] == []


def altered(path, change):
    """Write a changed copy of a model, with a checksum that fits."""
    contents = file.unpacked(path.read_bytes(), "")
    del contents.facts["format"]
    change(contents.facts)
    Path("model.textnn").write_bytes(file.packed(contents))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda facts: facts.update(tokenizer=0),
            "needs tokeniser 0, and this textnn has 1: train",
        ),
        (lambda facts: facts.update(tokenizer=2), "upgrade textnn"),
        (lambda facts: facts["averages"][0].update(kind="later"), "newer kind of average"),
    ],
)
def test_a_model_that_would_answer_wrongly_is_refused(cli, model_path, change, message):
    altered(model_path, change)
    assert message in cli("predict", input="text", status=1).stderr


def test_a_later_releases_extra_facts_are_passed_over(cli, model_path):
    altered(model_path, lambda facts: (facts.update(later=1), facts["about"].update(later=1)))
    assert cli("predict", input="I was charged twice").stdout.startswith("billing")


@pytest.mark.parametrize("command", [["predict", "-m"], ["info"]])
def test_a_cut_compressed_model_gets_one_message(cli, model_path, command):
    Path("model.gz").write_bytes(gzip.compress(model_path.read_bytes(), 1)[:-99])
    assert "cannot read model.gz" in cli(*command, "model.gz", status=1).stderr
