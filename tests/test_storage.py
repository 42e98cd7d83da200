import json
from pathlib import Path

import numpy as np
import pytest

import textnn
from textnn.model import file
from textnn.model.model import dumps
from textnn.vectors.formats import read_vectors

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("version", range(1, file.FORMAT + 1))
def test_files_of_every_released_format_give_their_stored_answers(version):
    folder = FORMATS / str(version)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    for task in ("multiclass", "multilabel", "regression"):
        model = textnn.load(folder / f"{task}.textnn")
        answer = model.predict if task == "regression" else model.predict_proba
        assert model.labels == expected[task]["labels"]
        assert np.allclose(answer(expected["texts"]), expected[task]["values"], atol=1e-4)
    vectors = read_vectors(str(folder / "vectors.bin"))
    assert [vectors.words[0], vectors.table[0].tolist()] == expected["first_vector"]


def test_saving_a_loaded_model_changes_nothing(model_path):
    assert dumps(textnn.load(model_path)) == model_path.read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a textnn model"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "altered"),
        (lambda data: data.replace(b"billing", b"bolling"), "altered"),
        (lambda data: data.replace(b'format\\": 2', b'format\\": 9'), "newer format"),
    ],
)
def test_damaged_models_are_refused(cli, model_path, damage, message):
    Path("model.textnn").write_bytes(damage(model_path.read_bytes()))
    assert message in cli("predict", input="text", status=1).stderr


def test_a_missing_model_says_how_to_make_one(cli):
    assert "textnn train" in cli("predict", status=1).stderr
