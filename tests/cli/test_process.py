"""Lost streams and signals: only a finished run, or a satisfied reader, gives status 0."""

import io
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import COMMAND, DATA

from textnn.support.progress import Progress

TABLE = DATA / "test.tsv"


@pytest.fixture(autouse=True)
def beside_a_model(tmp_path, monkeypatch, model_path):
    monkeypatch.chdir(tmp_path)
    Path("model.textnn").symlink_to(model_path)


def ended(*args, broken=(), closed=()):
    """Run with some descriptors closed, and some as pipes whose reader has gone."""

    def prepare():
        for descriptor in broken:
            reader, writer = os.pipe()
            os.close(reader)
            os.dup2(writer, descriptor)
        for descriptor in closed:
            os.close(descriptor)

    done = subprocess.run(
        [*COMMAND, *args], preexec_fn=prepare, input="", capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize("lost", [{"broken": (1, 2)}, {"closed": (0, 1, 2)}])
def test_a_run_finishes_without_its_messages(lost):
    assert ended("predict", TABLE, "-o", "out.txt", **lost) == (0, "")
    assert len(Path("out.txt").read_text().splitlines()) == 90
    assert ended("predict", "--nonsense", **lost)[0] == 2


@pytest.mark.parametrize("lost", [{"broken": (1, 2)}, {"closed": (1,)}])
def test_a_gate_holds_when_nobody_listens(lost):
    Path("half.tsv").write_text("label\ttext\nbilling\tmy invoice\ndelivery\tmy invoice\n")
    assert ended("evaluate", "half.tsv", "--fail-under", "accuracy=0.9", **lost)[0] == 1
    assert ended("info", **lost)[0] == 0


def test_a_closed_input_or_result_stream_is_named():
    status, said = ended("predict", closed=[0])
    assert status == 1 and "standard input is closed" in said
    for command in ("predict", "explain"):
        status, said = ended(command, TABLE, closed=[1])
        assert status == 1 and "standard output" in said


def test_only_the_result_stream_may_break_quietly():
    assert ended("predict", TABLE, "-q", "-o", "/dev/stdout", broken=[1]) == (0, "")
    assert ended("predict", TABLE, "-o", "/dev/stderr", broken=[2])[0] == 1
    status, said = ended("predict", TABLE, "--rejects", "bad.jsonl", broken=[1])
    assert status == 1 and "bad.jsonl was not written" in said


@pytest.mark.parametrize(
    ("number", "before", "status", "left"),
    [
        (signal.SIGTERM, signal.SIG_DFL, 143, []),
        (signal.SIGHUP, signal.SIG_DFL, 129, []),
        (signal.SIGHUP, signal.SIG_IGN, 0, ["out.txt"]),  # as under nohup
    ],
)
def test_a_signal_sets_the_status_and_leaves_no_temporary_file(number, before, status, left):
    with subprocess.Popen(
        [*COMMAND, "predict", "-o", "out.txt"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, before),
    ) as process:
        process.stdin.write(b"my invoice\n")
        process.stdin.flush()
        while not any(path.exists() and path.stat().st_size for path in Path().glob(".*.tmp")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        process.send_signal(number)
    assert process.returncode == status
    assert sorted(path.name for path in Path().iterdir()) == ["model.textnn", *left]


def test_python_callers_need_no_standard_error(monkeypatch, capsys):
    closed = io.StringIO()
    closed.close()
    for stream in (None, closed):
        with monkeypatch.context() as patch:
            patch.setattr("sys.stderr", stream)
            with Progress().bar("reading", 1, "B"):
                Progress().say("hello")
    assert capsys.readouterr().out == ""


def test_commands_complete(run):
    asked = {"_TEXTNN_COMPLETE": "bash_complete", "COMP_WORDS": "textnn pre", "COMP_CWORD": "1"}
    assert run(env=asked).stdout == "plain,predict\n"
