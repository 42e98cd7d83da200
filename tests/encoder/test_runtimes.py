"""Keras and ONNX Runtime run the same transformer, of each family. Keras runs on the CPU here."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import downloaded, sample
from hypothesis import given
from hypothesis import strategies as st
from tiny_encoder import change, write_tiny_encoder

from textnn.devices import backend
from textnn.encoder import keras_graph, pieces
from textnn.encoder.packing import Shape
from textnn.encoder.settings import configured
from textnn.encoder.sources import fetch
from textnn.support.progress import SILENT

WORDS = ["my", "card", "is", "late", "lost", "pin", "the"]
TEXTS = ["my card\tis late", "", "lost\t\tpin", "my card " * 90, "lost", *sample()[0][:40], "lost"]
# The first values of each row, times 10,000, from transformers 5.27 in float32.
REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text("utf-8"))
# Each of these changes a row of SENSITIVE_TEXTS. The references are from sentence-transformers 6.3.
SENSITIVE_TEXTS = ["My CARD is láte 我的", "my card is late " * 3 + "the pin " * 60]
_CONFIG, _TOKENISER, _MODULE = "config.json", "tokenizer_config.json", "sentence_bert_config.json"
_BASES = {"sliding_attention": {"rope_theta": 30}, "full_attention": {"rope_theta": 3}}
SETTINGS = {
    "padding token": ("roberta", _CONFIG, {"pad_token_id": 0}),
    "cased": ("bert", _TOKENISER, {"do_lower_case": False}),
    "accents": ("bert", _TOKENISER, {"strip_accents": False}),
    "chinese": ("bert", _TOKENISER, {"tokenize_chinese_chars": False}),
    "length": ("bert", _MODULE, {"processing_kwargs": {"text": {"max_length": 9}}}),
    "older file": ("bert", "sentence_roberta_config.json", {"max_seq_length": 9}),
    "tokeniser arguments": ("bert", _MODULE, {"tokenizer_args": {"do_lower_case": False}}),
    "config arguments": ("bert", _MODULE, {"config_kwargs": {"num_hidden_layers": 1}}),
    "biases": ("modernbert", _CONFIG, {f"{x}_bias": True for x in ("norm", "attention", "mlp")}),
    "window": ("modernbert", _CONFIG, {"local_attention": 4}),
    "older bases": ("modernbert", _CONFIG, {"local_rope_theta": 3, "global_rope_theta": 30}),
    "bases": ("modernbert", _CONFIG, {"rope_parameters": _BASES}),
    "layer types": ("modernbert", _CONFIG, {"layer_types": ["sliding_attention"] * 2}),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(keras_graph, "BATCH_TOKENS", 256)


def least_cosine(encoder, texts):
    return (encoder.encode(texts) * encoder.on("gpu").encode(texts)).sum(1).min()


@pytest.mark.parametrize(
    ("kind", "pooling", "segments"),
    [
        ("bert", "mean", True),
        ("mpnet", "max", False),
        ("roberta", "cls", True),
        ("xlm-roberta", "lasttoken", False),
        ("modernbert", "mean", True),
    ],
)
def test_the_two_runtimes_agree(tmp_path, kind, pooling, segments):
    folder = write_tiny_encoder(tmp_path, WORDS, kind=kind, max_tokens=160)
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode": pooling}))
    encoder = fetch(str(folder), SILENT, segments=segments)
    assert least_cosine(encoder, TEXTS) > (0.9995 if kind == "bert" else 0.99999)


@pytest.mark.parametrize("narrow", ["float32", "bfloat16"])
def test_the_two_runtimes_agree_on_a_real_encoder(minilm, monkeypatch, narrow):
    monkeypatch.setattr(backend, "narrow_type", lambda _: narrow)
    assert least_cosine(minilm, sample()[0][:16]) > 0.995


def reference(group, name):
    return np.array([row.split() for row in REFERENCE[group][name]], float) * 1e-4


@pytest.mark.parametrize("kind", REFERENCE["tiny"])
def test_each_family_gives_its_reference_values(tmp_path, kind):
    folder = write_tiny_encoder(tmp_path, WORDS, kind=kind, max_tokens=160)
    texts = ["lost", "my card is late " * 18 + "the pin " * 40, "my card\tis late"]
    expected = reference("tiny", kind)  # only BERT has a second segment's embedding
    found = fetch(str(folder), SILENT, segments=True).encode(texts[: len(expected)])
    np.testing.assert_allclose(found[:, :16], expected, atol=0.006)


def with_settings(folder, case):
    kind, file, changes = SETTINGS[case]
    write_tiny_encoder(folder, WORDS, kind=kind, max_tokens=160)
    change(folder, "sentence_bert_config.json", max_seq_length=None)
    change(folder, "tokenizer_config.json", model_max_length=100)
    if file == "sentence_roberta_config.json":
        (folder / "sentence_bert_config.json").unlink()
    change(folder, file, **changes)
    return str(folder)


@pytest.mark.parametrize("case", SETTINGS)
def test_settings_have_the_effect_that_sentence_transformers_gives_them(tmp_path, case):
    found = fetch(with_settings(tmp_path, case), SILENT).encode(SENSITIVE_TEXTS)
    np.testing.assert_allclose(found[:, :8], reference("settings", case), atol=0.008)


def test_a_class_of_tokeniser_overrules_only_its_own_settings():
    splitter = {"type": "ByteLevel", "add_prefix_space": False}
    description = {"model": {"dropout": 0.1}, "pre_tokenizer": splitter}
    for family, expected in ("roberta", True), ("modernbert", False):
        found = configured(description, {"add_prefix_space": True}, family)
        assert found["pre_tokenizer"]["add_prefix_space"] is expected
        assert found["model"] == {"dropout": None}


def test_a_long_context_is_capped(tmp_path):
    encoder = fetch(
        str(write_tiny_encoder(tmp_path, WORDS, kind="modernbert", max_tokens=8192)), SILENT
    )
    rows = encoder.encode(["lost " * 9000, "lost " * 1022, "lost " * 1021])
    assert np.array_equal(rows[0], rows[1]) and not np.array_equal(rows[1], rows[2])


@pytest.mark.large
@pytest.mark.parametrize("name", REFERENCE["published"])
def test_published_models_give_their_reference_values(name):
    encoder, expected = downloaded(name, to_tune=True), reference("published", name)
    texts = ["My card has not arrived yet.", "How do I change my PIN?"]
    texts += [
        "Héllo, naïve CAFÉ! 我的卡还没到",
        "The film drags on, but the ending is wonderful. " * 40,
    ]
    found = encoder.encode(texts)
    assert np.array_equal(found[1], encoder.encode(texts[1:2])[0])
    # A plain checkpoint puts all texts close together, so only their differences tell.
    errors, spread = found[:, : expected.shape[1]] - expected, expected - expected.mean(0)
    assert np.linalg.norm(errors) < 0.12 * np.linalg.norm(spread)


@given(st.lists(st.integers(2, 32), min_size=1, max_size=60), st.integers(1, 4))
def test_packing_keeps_each_text_whole_and_apart(lengths, rows):
    shape, seen = Shape(rows, 32), []
    ids = [np.arange(length) + 100 * text for text, length in enumerate(lengths)]
    for packed, texts, places in shape.batches([*shape.filled_rows(np.array(lengths))], ids):
        for text, place in zip(texts, places, strict=True):
            row, slot = divmod(place, shape.slots)
            own = packed.slots[row] == slot
            assert packed.ids[row, own].tolist() == ids[text].tolist()
            assert packed.places[row, own].tolist() == [*range(lengths[text])]
            seen.append(text)
    assert sorted(seen) == [*range(len(lengths))]


def test_packed_rows_are_nearly_full():
    lengths = np.random.default_rng(0).integers(6, 40, 1000)
    assert lengths.sum() > 0.95 * 128 * len([*Shape(1, 128).filled_rows(lengths)])


def test_the_longest_segments_are_cut_first():
    segments = [[1, *range(10, 30), 2], [1, 2], [1, 7, 2, 8, 2], [1, *range(30, 50), 2]]
    assert pieces.joined(segments, 13) == [1, 10, 11, 12, 2, 2, 7, 8, 2, 30, 31, 32, 2]
    assert pieces.joined(segments, 3) == [1, 2, 2]
