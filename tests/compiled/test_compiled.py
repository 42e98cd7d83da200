"""The cache of compiled kernels, on a kernel of its own, and compiling ahead."""

import os
import runpy
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from conftest import FORMATS
from numba.core.caching import IndexDataCacheFile

from textnn.compiled import Ints, Matrix, kernel
from textnn.compiled.ahead import signatures


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Load a kernel afresh, as a new process would. Return its answer, and if it was cached."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def start(factor="2"):
        source = tmp_path / "kernels.py"
        code = f"from textnn.compiled import kernel\n@kernel\ndef scale(x): return {factor} * x\n"
        source.write_text(code)
        scale = runpy.run_path(str(source), run_name=__name__)["scale"]
        return scale(5), bool(scale.stats.cache_hits)

    return start


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-40], lambda data: data[:100] + bytes(20) + data[120:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_cache_file_is_written_again(start, tmp_path, ending, damage):
    assert start() == (10, False)
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [(10, False), (10, True)]


def test_the_old_kernel_does_not_run_after_a_failed_write(start, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    assert start() == (10, False)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(IndexDataCacheFile, "_save_data", fail)
        assert start("30") == (150, False)
    assert [start("30"), start("30")] == [(150, False), (150, True)]


def test_a_cache_is_read_after_it_moves_and_where_nothing_can_be_written(tmp_path, monkeypatch):
    def start(folder):
        scale = runpy.run_path(str(tmp_path / folder / "kernels.py"), run_name=__name__)["scale"]
        return scale(5), bool(scale.stats.cache_hits)

    def refuse(*_, **__):
        raise PermissionError  # which permissions would not do for root

    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "built").mkdir()
    (tmp_path / "built/kernels.py").write_text(
        "from textnn.compiled import kernel\n@kernel\ndef scale(x): return 2 * x\n"
    )
    assert start("built") == (10, False)
    shutil.move(tmp_path / "built", tmp_path / "run")
    os.utime(tmp_path / "run/kernels.py", (0, 0))
    for writer in ("os.mkdir", "os.replace", "tempfile.TemporaryFile"):
        monkeypatch.setattr(writer, refuse)
    assert start("run") == (10, True)
    monkeypatch.setattr("numba.config.CPU_NAME", "another-processor")
    assert start("run") == (10, False)


def test_a_change_in_another_file_is_noticed(tmp_path):
    def start(step, first, last):
        (tmp_path / "other.py").write_text(
            f"from textnn.compiled import helper\n@helper\ndef step(x): return x + {step}\n"
        )
        given = runpy.run_path(str(tmp_path / "other.py"), run_name=__name__)
        given = {"step": given["step"], "ONE": 1, "FIRST": first, "LAST": last}
        total = runpy.run_path(str(tmp_path / "kernels.py"), given, __name__)["total"]
        return total(0), bool(total.stats.cache_hits)

    (tmp_path / "kernels.py").write_text(
        "from textnn.compiled import kernel\n"
        "@kernel\ndef total(x): return step(x) * ONE + FIRST + LAST\n"
    )
    runs = [start(100, 10, 1), start(100, 10, 1), start(200, 10, 1), start(200, 10, 10)]
    assert runs == [(111, False), (111, True), (211, False), (220, False)]


def test_a_kernel_cannot_call_another_whose_stored_code_is_not_linkable():
    inner = kernel(lambda x: x)
    with pytest.raises(AssertionError, match="only helpers"):
        kernel(lambda x: inner(x))(1)


def test_annotations_give_the_types_that_a_call_would():
    @kernel
    def annotated(a: Matrix, b: tuple[Ints, bool], c: int | float, d: tuple[int, int]): ...

    matrix, pair = np.zeros((2, 2), np.float32), (np.zeros(2, np.int32), True)
    calls = [(matrix, pair, number, (1, 2)) for number in (1, 1.0)]
    assert signatures(annotated) == [tuple(map(numba.typeof, call)) for call in calls]


AFTER_LOADING = """
import pickle, sys
from pathlib import Path
import textnn
from textnn import compiled
from textnn.cli import main

def state():
    libraries = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
    ready = {(kernel, types) for kernel in compiled.KERNELS for types in kernel.signatures}
    return libraries | ready

paths = sorted(map(str, Path(sys.argv[1]).glob("*.textnn")))
models = [textnn.load(path) for path in paths]
assert len(models[0].averages[-1].encoder._loaded) == 2  # its tokeniser and its session
models += pickle.loads(pickle.dumps(models))
textnn.explain, textnn.least_sure
before = state()
for model in models:
    for texts in (["my card"], ["", "Ünïcödé 卡片 🙂", "a \\ud800 b"], ["was charged " * 9999] * 9):
        model.predict(texts), model.transform(texts)
        textnn.explain(model, [text[:99] for text in texts[:2]])
        if model.labels:
            model.predict_proba(texts), model.top(texts), model.top(texts, 3, 0.1)
            textnn.least_sure(model, texts, 1)
assert state() == before, state() - before

Path("in.txt").write_text("my card\\n\\nÜnïcödé 卡片\\n", "utf-8")
for path in paths:
    runs = ("in.txt", "-"), ("in.txt", "a.csv"), ("a.csv", "b.jsonl.gz"), ("b.jsonl.gz", "-")
    for number, (source, output) in enumerate(runs):
        arguments = ["predict", source, "-m", path, "-o", output, "--prefix", str(number)]
        main(arguments, standalone_mode=False)
assert not (late := {one for one in state() - before if isinstance(one, tuple)}), late
"""


def test_no_call_compiles_or_imports_a_library_after_loading(tmp_path):
    """If this fails, a kernel is called with other types than its annotations give."""
    command = [sys.executable, "-c", AFTER_LOADING, FORMATS / "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
