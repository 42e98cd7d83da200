"""The pretrained encoder's runtime: its arithmetic, its settings and where it comes from."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
from conftest import sample
from huggingface_hub.errors import EntryNotFoundError
from safetensors.numpy import load, load_file, save, save_file
from scipy.special import erf, softmax
from tiny_encoder import change, write_tiny_encoder

from textnn.encoder import graph, pieces
from textnn.encoder.encoder import Encoder
from textnn.encoder.sources import fetch
from textnn.support.errors import TextnnError
from textnn.support.progress import SILENT, Progress

WORDS = ["my", "card", "is", "late", "lost", "pin", "query", "the"]
TEXTS = ["my card is late", "lost", "the pin is lost", "", "my card " * 20]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# The first eight values of each text's row, from sentence-transformers 6.3 in float32.
REFERENCE = {
    "My card has not arrived yet.": "-436 189 9 229 -109 -418 -94 -242",
    "How do I change my PIN?": "-6 -294 -340 229 -38 203 246 -252",
    "Héllo, naïve CAFÉ! 我的卡还没到": "-47 249 700 389 67 -373 1462 -730",
    "": "-1188 483 -25 -110 520 103 1154 7",
    "The film drags on, but the ending is wonderful. " * 40: "-395 -46 656 -7 153 162 217 58",
}
REFERENCE_UNIT = 1e-4


@pytest.fixture
def folder(tmp_path):
    return write_tiny_encoder(tmp_path / "tiny", WORDS)


def read(folder):
    return fetch(str(folder), SILENT)


def python(code, *arguments, **variables):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def plain_states(folder, text):
    """BERT in NumPy and floats, for a text of whole words."""
    weights = load_file(folder / "model.safetensors")
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    ids = [vocabulary[word] for word in ["[CLS]", *text.split(), "[SEP]"]]

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    x = norm(
        "embeddings",
        weights["embeddings.word_embeddings.weight"][ids]
        + weights["embeddings.position_embeddings.weight"][: len(ids)]
        + weights["embeddings.token_type_embeddings.weight"][0],
    )
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", x).reshape(len(ids), 4, 8).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attended = softmax(query @ key.swapaxes(1, 2) / 8**0.5, axis=2) @ value
        mixed = dense(f"{layer}.attention.output.dense", attended.swapaxes(0, 1).reshape(x.shape))
        x = norm(f"{layer}.attention.output", x + mixed)
        wide = dense(f"{layer}.intermediate.dense", x)
        wide = wide * (1 + erf(wide / 2**0.5)) / 2
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", wide))
    return x


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({}, lambda states: states.mean(axis=0)),
        (
            {"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True},
            lambda states: states[0],
        ),
        ({"pooling_mode": "max"}, lambda states: states.max(axis=0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_rows_are_those_of_a_plain_bert(folder, pooling, pool):
    change(folder, "1_Pooling/config.json", **pooling)
    expected = np.array([pool(plain_states(folder, text)) for text in TEXTS])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    rows = read(folder).encode(TEXTS)
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows, expected, atol=0.008)


def test_processors_whose_signed_products_saturate_get_the_same_rows(folder, monkeypatch):
    expected = read(folder).encode(TEXTS)
    monkeypatch.setattr(graph, "signed_products_saturate", lambda: True)
    np.testing.assert_array_equal(read(folder).encode(TEXTS), expected)


def assert_independent_of_batch_and_threads(encoder, texts):
    with ThreadPoolExecutor(3) as pool:
        alone = np.vstack(list(pool.map(lambda text: encoder.encode([text]), texts)))
    np.testing.assert_array_equal(encoder.encode(texts), alone)
    np.testing.assert_array_equal(encoder.encode(texts[::-1], threads=3)[::-1], alone)


def test_a_row_depends_on_neither_batch_nor_threads(folder):
    assert_independent_of_batch_and_threads(read(folder), TEXTS + sample()[0][:200])


def test_texts_with_equal_tokens_are_encoded_once_and_all_are_counted(folder, monkeypatch):
    encoder, pooled, encoded, counts = read(folder), Encoder._pooled, [], []
    monkeypatch.setattr(
        Encoder, "_pooled", lambda self, ids: encoded.extend(ids) or pooled(self, ids)
    )
    rows = encoder.encode(["my card", "lost", " My  CARD\n"] * 5000, 2, counts.append)
    assert (len(encoded), sum(counts)) == (2, 15_000)
    np.testing.assert_array_equal(rows, encoder.encode(["my card", "lost"])[[0, 1, 0] * 5000])


def test_odd_and_huge_texts(folder):
    encoder = read(folder)
    assert encoder.encode([], threads=2).shape == (0, 32)
    odd = ["my\ud800 card", " " * 100_000 + "lost", "pin " * 7_500_000, "\n"]
    plain = ["my card", "lost", "pin " * 62, ""]
    np.testing.assert_array_equal(encoder.encode(odd), encoder.encode(plain))
    assert encoder.lengths(odd).tolist() == [4, 3, 64, 2]


def test_an_interruption_leaves_the_other_texts_unread(folder):
    class Texts(list):
        def __iter__(self):
            for self.reached, text in enumerate(super().__iter__()):
                yield text

    def interrupt(_):
        raise KeyboardInterrupt

    texts = Texts(map(str, range(100_000)))
    with pytest.raises(KeyboardInterrupt):
        read(folder).encode(texts, 2, interrupt)
    assert texts.reached < 2000


def test_cutting(tmp_path):
    short = read(write_tiny_encoder(tmp_path, WORDS, max_tokens=4))
    assert short.lengths(["my card is late", "lost"]).tolist() == [4, 3]
    np.testing.assert_array_equal(short.encode(["my card is late"]), short.encode(["my card"]))


def test_length_and_lower_casing_are_the_sentence_encoders_own(folder):
    padding = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_id": 0, "pad_type_id": 0}
    truncation = {"max_length": 3, "strategy": "LongestFirst", "stride": 0}
    padding["pad_token"] = "[PAD]"
    change(folder, "tokenizer.json", normalizer=None, padding=padding, truncation=truncation)
    cased = read(folder)
    change(folder, "sentence_bert_config.json", max_seq_length=10, do_lower_case=True)
    lowering = read(folder)
    assert lowering.lengths(TEXTS).tolist() == [6, 3, 6, 2, 10]
    np.testing.assert_array_equal(lowering.encode(["LOST"]), cased.encode(["lost"]))
    assert not np.allclose(cased.encode(["LOST"]), cased.encode(["lost"]))


@pytest.mark.parametrize(
    ("name", "settings", "readme", "prefix"),
    [
        ("e5-small", {}, "", "query: "),
        ("copy", {}, 'Each input text should start with "query: " or "passage: "', "query: "),
        ("base5", {}, "", ""),
        ("search", {"prompts": {"query": "the "}, "default_prompt_name": None}, "", ""),
        ("default", {"prompts": {"query": "the "}, "default_prompt_name": "query"}, "", "the "),
        ("tasks", {"prompts": {"query": "the ", "Classification": "my "}}, "", "my "),
    ],
)
def test_prefix(folder, name, settings, readme, prefix):
    expected = read(folder).encode([f"{prefix}card"])
    folder = folder.rename(folder.with_name(name))
    change(folder, "config_sentence_transformers.json", **settings)
    (folder / "README.md").write_text(readme)
    np.testing.assert_array_equal(read(folder).encode(["card"]), expected)


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16])
def test_short_floats_under_a_prefix(folder, kind):
    before, path = read(folder), folder / "model.safetensors"
    save_file({f"bert.{key}": value.astype(kind) for key, value in load_file(path).items()}, path)
    after = read(folder)
    np.testing.assert_allclose(after.encode(TEXTS), before.encode(TEXTS), atol=0.01)
    assert after.revision != before.revision


def test_whole_words(folder):
    words = read(folder).words()
    assert words[: len(WORDS)] == WORDS
    assert all(map(str.isalnum, words))
    ranked = [["<s>", 0], ["▁", -1], ["ing", -2], ["▁दुनिया", -9], ["▁the", -3], ["▁(", -4]]
    assert pieces.whole_words(pieces.packed({"model": {"vocab": ranked}})) == ["the", "दुनिया"]
    in_bytes = {"<s>": 0, "Ġthe": 1, "ing": 2, "ĠcafÃ©": 3, "Ġ(": 4, "Ġcard": 5}
    assert pieces.whole_words(pieces.packed({"model": {"vocab": in_bytes}})) == ["the", "card"]


def test_a_restored_encoder_gives_the_same_rows(folder):
    encoder = read(folder)
    facts, arrays = encoder.state()
    shutil.rmtree(folder)
    restored = Encoder.restored(json.loads(json.dumps(facts)), load(save(arrays)))
    for copy in (restored, pickle.loads(pickle.dumps(encoder))):
        assert (copy.name, copy.revision, copy.max_tokens) == ("tiny", encoder.revision, 64)
        np.testing.assert_array_equal(copy.encode(TEXTS), encoder.encode(TEXTS))


def test_libraries_load_on_first_use_leave_no_trace_and_survive_a_fork(folder, tmp_path):
    code = """if True:
        import os, pickle, sys
        encoder, before = pickle.load(open(sys.argv[1], "rb")), dict(os.environ)
        assert not {"onnx", "onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
        texts = ["my card " * count for count in range(300)]
        rows = encoder.encode(texts, 2)
        assert before == os.environ
        if not os.fork():
            os._exit(int((encoder.encode(texts, 2) != rows).any()))
        assert os.wait()[1] == 0
    """
    (tmp_path / "pickle").write_bytes(pickle.dumps(read(folder)))
    (home := tmp_path / "home").mkdir()
    hushed = "ignore::DeprecationWarning"  # of a fork beside BLAS's threads
    python(code, tmp_path / "pickle", HOME=home, XDG_CACHE_HOME=home, PYTHONWARNINGS=hushed)
    assert not list(home.iterdir())  # where ONNX Runtime's telemetry would keep its records


@pytest.mark.parametrize(
    ("file", "changes", "reason"),
    [
        ("config.json", {"model_type": "t5"}, "its type is t5"),
        ("config.json", {"architectures": ["BertForSequenceClassification"]}, "cross-encoder"),
        ("config.json", {"hidden_act": "relu"}, "its activation is relu"),
        ("config.json", {"position_embedding_type": "alibi"}, "its positions are alibi"),
        ("config.json", {"is_causal": True}, "not a plain bert encoder"),
        ("config.json", {"quantization_config": {"bits": 4}}, "sets quantization_config"),
        ("config.json", {"relative_attention_num_buckets": 64}, "num_buckets to 64"),
        ("config.json", {"model_type": "modernbert", "hidden_activation": "silu"}, "is silu"),
        ("config.json", {"model_type": "modernbert", "rope_scaling": {"type": "yarn"}}, "yarn"),
        ("adapter_config.json", {"r": 8}, "adapter is not merged"),
        ("config_sentence_transformers.json", {"truncate_dim": 8}, "sets truncate_dim to 8"),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}, "to fill-mask"),
        ("sentence_bert_config.json", {"model_args": {"variant": "b"}}, "sets variant to b"),
        (
            "sentence_bert_config.json",
            {"processing_kwargs": {"text": {"add_special_tokens": False}}},
            "sets add_special_tokens to False",
        ),
        ("tokenizer_config.json", {"truncation_side": "left"}, "truncation_side to left"),
        ("tokenizer.json", {"truncation": {"direction": "Left"}}, "truncation_side to left"),
        ("tokenizer_config.json", {"split_special_tokens": True}, "split_special_tokens"),
        ("tokenizer_config.json", {"additional_special_tokens": ["[Q]"]}, r"adds '\[Q\]'"),
        ("modules.json", '[{"type": "their.Pooling"}]', "a their.Pooling module"),
        ("modules.json", '[{"type": "sentence_transformers.models.Pooling"}]', "usual order"),
        ("config.json", {"num_hidden_layers": 3}, "its weights lack encoder.layer.2"),
        ("config.json", {"num_attention_heads": 5}, "cannot read .*tiny"),
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, "cls_token and mean_tokens"),
        ("tokenizer.json", {"post_processor": None}, "does not mark the start"),
        ("modules.json", '[{"type": "sentence_transformers.models.Dense"}]', "a Dense module"),
        ("modules.json", None, "not trained as a sentence encoder"),
        ("config.json", None, "it has no config.json"),
        ("model.safetensors", None, "it has no model.safetensors"),
        ("model.safetensors", "version https://git-lfs", "model.safetensors is damaged"),
        ("tokenizer.json", '{"cut', "tokenizer.json is damaged"),
    ],
)
def test_refusals(folder, file, changes, reason):
    if changes is None:
        (folder / file).unlink()
    elif isinstance(changes, str):
        (folder / file).write_text(changes)
    else:
        change(folder, file, **changes)
    with pytest.raises(TextnnError, match=reason):
        read(folder)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Stand in for the hub, with `folder` as its one model. Returns the files asked for."""
    asked, cache = [], tmp_path / "cache" / "models--someone--tiny"

    def model_info(name, **_):
        asked.append("listing")
        return SimpleNamespace(
            siblings=[
                SimpleNamespace(rfilename=str(path.relative_to(folder)), size=path.stat().st_size)
                for path in folder.rglob("*.*")
            ]
        )

    def download(name, file, tqdm_class, revision="main"):
        asked.append(file)
        path = cache / "snapshots" / "c0ffee" / file
        if not (folder / file).exists():
            (absent := cache / ".no_exist" / "c0ffee" / file).parent.mkdir(parents=True)
            absent.touch()
            raise EntryNotFoundError(file)
        path.parent.mkdir(parents=True, exist_ok=True)
        (cache / "refs").mkdir(exist_ok=True)
        (cache / "refs" / revision).write_text("c0ffee")
        with tqdm_class(desc=file) as bar:
            bar.update(path.write_bytes((folder / file).read_bytes()))
        return str(path)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache.parent))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return asked


def test_a_download_takes_what_it_needs_once(folder, hub, capsys):
    bars = []

    class Recording(Progress):
        @contextmanager
        def bar(self, title, total, unit):
            counts = []
            yield counts.append
            bars.append(sum(counts) / total)

    (folder / "pytorch_model.bin").write_text("unused")
    assert fetch("someone/tiny", Recording()).revision == "c0ffee"
    assert "Downloading someone/tiny" in capsys.readouterr().err
    assert "pytorch_model.bin" not in hub
    hub.clear()
    assert fetch("someone/tiny", Recording()).name == "someone/tiny"
    assert (hub, bars, capsys.readouterr().err) == ([], [1], "")


def test_a_refusal_comes_before_the_weights(folder, hub):
    change(folder, "config.json", model_type="t5")
    with pytest.raises(TextnnError, match="its type is t5"):
        fetch("someone/tiny", SILENT)
    assert "model.safetensors" not in hub


def test_a_plain_checkpoint_is_only_for_fine_tuning_and_is_downloaded_once(folder, hub):
    expected = read(folder).encode(TEXTS)
    (folder / "modules.json").unlink()
    shutil.rmtree(folder / "1_Pooling")
    with pytest.raises(TextnnError, match="Add --fine-tune"):
        fetch("someone/tiny", SILENT)
    assert "model.safetensors" not in hub
    plain = fetch("someone/tiny", SILENT, to_tune=True)
    np.testing.assert_allclose(plain.encode(TEXTS), expected, atol=0.008)
    hub.clear()
    assert (fetch("someone/tiny", SILENT, to_tune=True).facts, hub) == (plain.facts, [])


def test_weights_that_another_library_cached_do_not_pass_for_a_plain_checkpoint(hub, tmp_path):
    facts = fetch("someone/tiny", SILENT).facts
    shutil.rmtree(next(tmp_path.glob("cache/*/snapshots/*/1_Pooling")))
    assert fetch("someone/tiny", SILENT).facts == facts


@pytest.mark.parametrize(
    ("status", "headers", "said"),
    [
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "your token"),
        (403, {}, r"forbidden \(403\)"),
        (403, {"X-Error-Code": "GatedRepo"}, "accept its terms"),
        (401, {"X-Error-Code": "RepoNotFound"}, "offers no model"),
        (404, {}, "offers no model"),
        (500, {}, "cannot be downloaded"),
    ],
)
def test_each_answer_of_the_hub_is_reported_as_what_it_is(monkeypatch, status, headers, said):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status)
            for header in (headers | {"Content-Length": "0"}).items():
                self.send_header(*header)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        api = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        with pytest.raises(TextnnError, match=said):
            fetch("someone/tiny", SILENT)
        server.shutdown()


def test_a_missing_folder(tmp_path):
    with pytest.raises(TextnnError, match=r"there is no folder .*absent"):
        read(tmp_path / "absent")


@pytest.mark.parametrize(("offline", "cause"), [("1", "HF_HUB_OFFLINE is set"), ("0", "refused")])
def test_offline_the_message_says_what_to_do(tmp_path, offline, cause):
    code = """if True:
        from textnn.encoder.sources import Progress, TextnnError, fetch
        try:
            fetch("someone/tiny", Progress())
        except TextnnError as error:
            print(error)
    """
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        said = python(
            code,
            HF_ENDPOINT=f"http://127.0.0.1:{deaf.getsockname()[1]}",
            HF_HUB_CACHE=tmp_path,
            HF_HUB_OFFLINE=offline,
            no_proxy="127.0.0.1",
        )
    assert said.startswith("someone/tiny is not on this machine")
    assert cause in said
    assert "--encoder FOLDER" in said


def test_minilm_agrees_with_sentence_transformers(minilm):
    expected = np.array([values.split() for values in REFERENCE.values()], float) * REFERENCE_UNIT
    errors = np.abs(minilm.encode(list(REFERENCE))[:, :8] - expected)
    assert errors.max() < 0.015
    assert errors.mean() < 0.004
    assert (minilm.width, minilm.max_tokens) == (384, 256)
    assert sum(array.nbytes for array in minilm.state()[1].values()) < 24e6


def test_minilm_rows_depend_on_neither_batch_nor_threads(minilm):
    texts = [f"my card {number} is {'very ' * (number % 4)}late" for number in range(100)]
    assert_independent_of_batch_and_threads(minilm, [*REFERENCE, *texts])
