"""Training leaves its host process as it was, and copes with a GPU that fails."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import tensorflow as tf
from conftest import DATA, sample

import textnn
from textnn.host import hidden
from textnn.training import backend, network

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


def test_a_missing_or_unusable_gpu_is_explained(cli, monkeypatch):
    monkeypatch.setattr(backend, "_has_gpu", lambda: False)
    assert "sees no GPU" in cli(*TRAIN, "--device", "gpu", status=1).stderr
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A card'\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "gpu extra" in cli(*TRAIN).stderr


@pytest.fixture
def gpu(monkeypatch):
    """TensorFlow places the work on the CPU where the GPU that it is told to use is absent."""
    monkeypatch.setattr(backend, "_has_gpu", lambda: True)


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
    original = getattr(network.Network, place)

    def failing(self, *args):
        if "gpu" in (args[-1] if place == "__init__" else self._device):
            raise failure
        return original(self, *args)

    monkeypatch.setattr(network.Network, place, failing)
    assert "Use --device cpu" in cli(*TRAIN, "--device", "gpu", status=1).stderr
    assert f"The GPU failed: {cause}" in cli(*TRAIN).stderr
    assert textnn.load("model.textnn").about.options["device"] == "cpu"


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
