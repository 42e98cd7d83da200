import math
from contextlib import contextmanager

import pytest

from textnn.support import threads

V1 = "5:memory:/a\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/a/b\n", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "25000\n", "cpu/cpu.cfs_period_us": "50000\n"}, 0.5),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        (V1, {"cpu/docker/abc/cpu.cfs_quota_us": "3", "cpu/docker/abc/cpu.cfs_period_us": "1"}, 3),
        (None, {}, math.inf),
    ],
)
def test_the_tightest_quota_counts(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(tmp_path) == expected


@pytest.mark.parametrize(("quota", "expected"), [(0.2, 1), (2.5, 3), (math.inf, 64)])
def test_cores_are_the_quota_rounded_up(monkeypatch, quota, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert threads.cores() == expected


def test_a_shared_setting_lasts_until_its_last_user_leaves():
    events = []

    @threads.shared_setting
    @contextmanager
    def setting():
        events.append("set")
        yield
        events.append("restored")

    first, second = setting(), setting()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert events == ["set"]
    with setting():
        assert events == ["set", "restored", "set"]


def test_a_job_that_fails_ends_those_beside_it(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 4)

    def endless(report, _share):
        while True:
            report(1)

    with pytest.raises(ZeroDivisionError):
        threads.side_by_side([endless, lambda *_: 1 / 0], lambda _: None)
    assert threads.side_by_side([lambda _, share: share, lambda *_: "b"], print) == [2, "b"]
