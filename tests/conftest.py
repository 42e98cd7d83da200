import gc
import os
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from textnn.cli import main
from textnn.data.from_python import Labels, with_labels
from textnn.data.gathering import gather
from textnn.data.label_table import LabelTable
from textnn.encoder.sources import fetch
from textnn.files.reading import Batch, LabelOptions, Reader, ReadOptions
from textnn.support.errors import TextnnError
from textnn.support.progress import SILENT

ROOT = Path(__file__).parents[1]
DATA, FORMATS = ROOT / "tests/sample", ROOT / "tests/formats"
COMMAND = [sys.executable, "-m", "textnn"]

# As the command does: the matrices are small, and Keras makes collections slow.
for threads in "OPENBLAS_NUM", "OMP_NUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP":
    os.environ.setdefault(f"{threads}_THREADS", "1")
gc.set_threshold(200_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def sample(name="labels.tsv"):
    """Return the sample data's texts and labels."""
    rows = [line.split("\t") for line in (DATA / name).read_text("utf-8").splitlines()[1:]]
    return [text for _, text in rows], [label for label, _ in rows]


def topical(each, seed, topics="0123"):
    """Each topic has 150 words, so a few rows show only some, and a corpus ties the rest in."""
    draw = random.Random(seed)
    words = {
        t: ["".join(random.Random(f"{t} {n}").choices("abcdefghijkl", k=7)) for n in range(150)]
        for t in topics
    }
    labels = [topic for _ in range(each) for topic in topics]
    return [" ".join(draw.sample(words[topic], 6)) for topic in labels], labels


def write_table(path, texts, labels):
    rows = [f"{label}\t{text}\n" for text, label in zip(texts, labels, strict=True)]
    path.write_text("label\ttext\n" + "".join(rows), "utf-8")
    return path


def labelled_batch(texts, labels, source="rows", **by_row):
    return with_labels(Batch(source, range(len(texts)), list(texts)), Labels.of(labels), **by_row)


def examples_of(texts, labels, task=None, **by_row):
    return gather([labelled_batch(texts, labels, **by_row)], task)


def label_rows(batches, options=None, reader=None):
    """Return each record's labels, or None where nobody has labelled it, and its text."""
    table, texts, are_labelled = LabelTable(None, options or LabelOptions(), {}), [], []
    for batch in batches:
        kept, is_labelled = table.add(batch, reader or Reader(ReadOptions(), print))
        texts, are_labelled = [*texts, *kept.texts], [*are_labelled, *is_labelled]
    found = table.targets(lambda row: f"row {row}")
    labels = [tuple(found.labels[at] for at in row) for row in found.matrix.tolil().rows]
    return [(x if on else None, t) for x, on, t in zip(labels, are_labelled, texts, strict=True)]


def invoke(*args, input=None, status=0):
    """Run a command in this process, which has to import Keras only once."""
    result = CliRunner().invoke(main, list(map(str, args)), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return invoke


@pytest.fixture
def run(tmp_path):
    """Run a command as a process of its own, in an empty folder."""

    def run(*args, input=None, status=0, env=None):
        done = subprocess.run(
            [*COMMAND, *map(str, args)],
            input=input or "",
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def _trained(folder, name, texts, labels, *options):
    path = folder.mktemp(name) / f"{name}.textnn"
    table = write_table(path.with_suffix(".tsv"), texts, labels)
    invoke("train", table, "-o", path, "--no-vectors", *options)
    return path


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    return _trained(tmp_path_factory, "single", *sample())


@pytest.fixture(scope="session")
def multilabel_path(tmp_path_factory):
    """Messages alone, and joined in twos."""
    texts, labels = sample()
    texts += [f"{a} {b}" for a, b in pairwise(texts)]
    labels += [f"{a}|{b}" for a, b in pairwise(labels)]
    return _trained(tmp_path_factory, "several", texts, labels, "--label-separator", "|")


@pytest.fixture(scope="session")
def regression_path(tmp_path_factory):
    """Each topic stands for a number: account for 100, and so on to technical for 150."""
    texts, labels = sample()
    numbers = [100 + 10 * sorted(set(labels)).index(label) for label in labels]
    return _trained(tmp_path_factory, "numbers", texts, numbers, "--task", "regression")


@pytest.fixture
def gpu(monkeypatch):
    """TensorFlow places the work on the CPU where the GPU that it is told to use is absent."""
    monkeypatch.setattr("textnn.devices.backend._has_gpu", lambda: True)
    monkeypatch.setattr("textnn.encoder.keras_graph.BATCH_TOKENS", 1024)


@pytest.fixture(scope="session")
def minilm():
    return downloaded("sentence-transformers/all-MiniLM-L6-v2")


def downloaded(name, **options):
    try:
        return fetch(name, SILENT, **options)
    except TextnnError as error:
        unavailable = any(words in str(error) for words in ("download", "offers no model"))
        if "CI" in os.environ or not unavailable:
            raise
        pytest.skip(str(error))
