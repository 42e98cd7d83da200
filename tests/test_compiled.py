"""The cache of compiled kernels, on a kernel of its own."""

import runpy

import pytest
from numba.core.caching import IndexDataCacheFile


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
