"""Training leaves its host process as it was, and copes with a GPU that fails."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import pytest
import tensorflow as tf
from conftest import DATA, sample

import textnn
from textnn.devices import backend, nvidia
from textnn.support.host import environment, hidden, muted
from textnn.training import network

TRAIN = "train", DATA / "labels.tsv", "--epochs", 1, "--holdout", 0

SCRIPT = """
import codecs, csv, gc, multiprocessing, os, signal, sys, threading

def host():
    return (
        dict(os.environ), sys.excepthook, sys.unraisablehook, threading.excepthook, sys.stderr,
        os.fstat(2).st_ino, csv.field_size_limit(), gc.get_threshold(), sys.getswitchinterval(),
        signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM),
    )

def fit(_=None):
    return textnn.TextClassifier(epochs=1).fit(["refund it", "late parcel"], ["a", "b"])

before = host()
import textnn
from pathlib import Path
vectors = textnn.embed(Path(sys.argv[1], "corpus.txt"), epochs=1)
model = textnn.train(Path(sys.argv[1], "labels.tsv"), vectors=vectors, epochs=1, holdout=0)
textnn.evaluate(model, Path(sys.argv[1], "test.tsv"))
fit()
assert host() == before, [(a, b) for a, b in zip(before, host()) if a != b]
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.apply_async(fit).get(60)
    except textnn.TextnnError as error:
        print(error)
"""


def test_the_host_is_unchanged_and_a_forked_fit_names_its_cure():
    ours = ("TF_", "TF2_", "KERAS_", "KMP_", "TPU_", "XLA_")
    fresh = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, DATA], env=fresh, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    assert "get_context('spawn')" in done.stdout


def test_training_from_several_threads_leaves_standard_error_and_the_environment_alone():
    code = """if True:
        import os, sys
        from concurrent.futures import ThreadPoolExecutor
        before = dict(os.environ), os.fstat(2).st_ino
        import textnn

        def fit(_):
            textnn.train(["refund it", "late parcel"], ["a", "b"], epochs=1)

        sys.setswitchinterval(1e-5)
        list(ThreadPoolExecutor(6).map(fit, range(24)))
        assert (dict(os.environ), os.fstat(2).st_ino) == before
    """
    fresh = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    subprocess.run([sys.executable, "-c", code], env=fresh, stderr=subprocess.PIPE, check=True)


def test_blocks_that_overlap_restore_what_the_first_one_found():
    def host():
        return dict(os.environ), os.fstat(2).st_ino

    before, blocks = (
        host(),
        [environment({"ONE": "1"}), muted(), environment({"TWO": "2"}), muted()],
    )
    for block in blocks:
        block.__enter__()
    for block in blocks:  # the first to start ends first, as threads may
        block.__exit__(None, None, None)
    assert host() == before


def test_a_missing_or_unusable_gpu_is_explained(cli, card, monkeypatch):
    monkeypatch.setattr(backend, "_has_gpu", lambda: False)
    assert "sees no GPU" in cli(*TRAIN, "--device", "gpu", status=1).stderr
    assert "gpu extra" in cli(*TRAIN).stderr


def test_a_gpu_run_leaves_the_users_random_operations_working(gpu):
    model = textnn.train(*sample(), epochs=1, holdout=0)
    assert model.about.options["device"] == "gpu"
    assert tf.random.normal([2]).shape == (2,)  # unseeded, which determinism would refuse


@pytest.mark.parametrize(
    ("place", "failure", "cause"),
    [
        ("step", tf.errors.ResourceExhaustedError(None, None, "OOM"), "it is out of memory"),
        ("__init__", tf.errors.InternalError(None, None, "cudaSetDevice failed"), "cudaSetDevice"),
    ],
)
def test_a_failing_gpu_gives_way_to_the_cpu(cli, gpu, monkeypatch, place, failure, cause):
    original = getattr(network.Weights, place)

    def failing(self, *args):
        if (args[0] if place == "__init__" else self.network).design.device == "gpu":
            raise failure
        return original(self, *args)

    monkeypatch.setattr(network.Weights, place, failing)
    assert "Use --device cpu" in cli(*TRAIN, "--device", "gpu", status=1).stderr
    assert f"on the CPU, since the GPU failed: {cause}" in cli(*TRAIN).stderr
    assert textnn.load("model.textnn").about.options["device"] == "cpu"


@pytest.mark.parametrize(
    "fault", [RuntimeError("ours"), tf.errors.InvalidArgumentError(None, None, "ours")]
)
def test_a_fault_of_ours_is_not_blamed_on_the_gpu(gpu, monkeypatch, fault):
    monkeypatch.setattr(network.Weights, "step", step := Mock(side_effect=fault))
    with pytest.raises(type(fault)):
        textnn.train(*sample(), epochs=1, holdout=0)
    assert step.call_count == 1


@pytest.fixture
def card(tmp_path, monkeypatch):
    """Put NVIDIA's tool on the path, and return a stand-in for its driver."""
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A card'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    driver = Mock(**{"cuInit.return_value": 0, "cuDeviceGet.return_value": 0})
    monkeypatch.setattr(nvidia, "ctypes", Mock(**{"CDLL.return_value": driver}))
    monkeypatch.setattr(nvidia, "in_background", lambda work: work())
    return driver


def test_the_card_starts_before_the_files_are_read(cli, card):
    Path("empty.tsv").touch()
    cli("train", "empty.tsv", "--device", "cpu", status=1)
    assert not card.mock_calls
    cli("train", "empty.tsv", status=1)
    card.cuDevicePrimaryCtxRetain.assert_called_once()


def test_beside_a_card_the_command_has_tensorflow_use_repeatable_kernels(card, tmp_path):
    code = """if True:
        import sys
        from textnn.cli import main
        main(sys.argv[1:], standalone_mode=False)
        from tensorflow.python.framework.config import is_op_determinism_enabled
        assert is_op_determinism_enabled()
    """
    subprocess.run([sys.executable, "-c", code, *map(str, TRAIN)], cwd=tmp_path, check=True)


def test_device_cpu_hides_the_gpus_from_the_backend(cli, monkeypatch):
    seen, original = [], backend.on_device

    def watched(*args):
        seen.append(os.environ["CUDA_VISIBLE_DEVICES"])
        return original(*args)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(backend, "on_device", watched)
    cli(*TRAIN, "--device", "cpu")
    assert (seen, os.environ["CUDA_VISIBLE_DEVICES"]) == (["-1"], "0")


def test_a_module_is_hidden_only_for_a_block_and_only_if_it_is_not_loaded(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    with hidden("colorsys"), pytest.raises(ImportError):
        import_module("colorsys")
    loaded = import_module("colorsys")
    with hidden("colorsys"):
        assert import_module("colorsys") is loaded
