import gzip
import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from conftest import COMMAND, sample
from distributed import Client, LocalCluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def write_shards(count, rows):
    texts = sample()[0]
    Path("in").mkdir()
    for shard in range(count):
        ids = range(shard * rows, (shard + 1) * rows)
        lines = "".join(json.dumps({"id": n, "text": texts[n % len(texts)]}) + "\n" for n in ids)
        Path(f"in/{shard:02}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 1))


def outputs(folder):
    files = sorted(path for path in Path(folder).iterdir() if path.name != ".manifest.json")
    return {path.name: path.read_bytes() for path in files}


def until(condition, process):
    while not (result := condition()):
        assert process.poll() is None
        time.sleep(0.005)
    return result


@pytest.fixture
def start():
    """Start a process that ends with the test."""
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def dask(start, tmp_path_factory):
    """Start a Dask process elsewhere, where the job's relative paths mean nothing."""
    home = tmp_path_factory.mktemp("dask")
    return lambda *args: start(sys.executable, "-m", "dask", *args, *LOOPBACK, cwd=home)


@pytest.fixture
def address(dask, tmp_path):
    card = tmp_path / "scheduler.json"
    scheduler = dask("scheduler", "--port", "0", "--scheduler-file", card)
    until(lambda: card.exists() and card.read_text().rstrip().endswith("}"), scheduler)
    return json.loads(card.read_text())["address"]


def stop_mid_shard(worker):
    """Suspend the worker if it is writing an output, and say whether it was."""
    process = psutil.Process(worker.pid)
    process.suspend()
    if any(".jsonl.gz." in file.path and Path(file.path).exists() for file in process.open_files()):
        return True
    process.resume()
    return False


def test_a_killed_worker_loses_and_doubles_no_row(cli, model_path, start, dask, address):
    def new_worker():
        return dask("worker", address, "--nthreads", "1", "--no-nanny")

    def finished():
        return len(list(Path("out").glob("*.gz")))

    victim, survivor = new_worker(), new_worker()
    write_shards(12, 4000)
    predict = "predict", "in/*.gz", "-m", model_path, "-o"
    cli(*predict, "alone/")
    with Client(address) as client:
        client.wait_for_workers(2, timeout=60)
        job = start(*COMMAND, *predict, "out/", "--cluster", address)
        until(lambda: stop_mid_shard(victim), job)
        victim.kill()
        # With the survivor held, only a worker that joined late can finish more shards.
        psutil.Process(survivor.pid).suspend()
        before = finished()
        new_worker()
        until(lambda: finished() > before + 1, job)
        psutil.Process(survivor.pid).resume()
        assert job.wait(60) == 0
        heavy = client.run(lambda: {"tensorflow", "keras", "gensim"} & set(sys.modules))
        assert list(heavy.values()) == [set(), set()]
        plugins = client.run(lambda dask_worker: " ".join(dask_worker.plugins))
        assert "textnn" not in " ".join(plugins.values())
    assert outputs("out") == outputs("alone")
    lines = gzip.decompress(b"".join(outputs("out").values())).splitlines()
    assert [json.loads(line)["id"] for line in lines] == list(range(12 * 4000))
    assert "12 skipped" in cli(*predict, "out/").stderr


DEADLY = """
import os
from textnn.prediction import cluster

def predict_shard(job, folder, shard, real=cluster.predict_shard):
    return os._exit(1) if shard.name.startswith("00") else real(job, folder, shard)

cluster.predict_shard = predict_shard
"""


def test_a_shard_that_kills_its_worker_fails_alone(cli, model_path):
    write_shards(2, 5)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
        preload=[DEADLY],
    ) as cluster:
        options = "-m", model_path, "-o", "out/", "--cluster", cluster.scheduler_address
        said = cli("predict", "in", *options, status=1).stderr
    assert "00.jsonl.gz: its worker died" in said
    assert list(outputs("out")) == ["01.jsonl.gz"]


def test_a_local_cluster_stays_on_loopback_and_reports_a_bad_shard(cli, model_path, start):
    write_shards(3, 50)
    Path("in/01.jsonl.gz").write_text("not gzip, and longer than its header")
    predict = "predict", "in", "-m", model_path, "-o"
    cli(*predict, "alone/", status=1)
    options = "--cluster", "local", "--threads", "2"
    job = start(*COMMAND, *predict, "out/", *options, stderr=subprocess.PIPE, text=True)
    until(lambda: any(Path("out").glob(".0*.tmp")) or any(Path("out").glob("*.gz")), job)
    parent = psutil.Process(job.pid)
    sockets = [s for process in [parent, *parent.children()] for s in process.net_connections()]
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
    messages = job.communicate(timeout=60)[1]
    assert job.returncode == 1
    assert "01.jsonl.gz: Not a gzipped file" in messages
    assert "Traceback" not in messages
    assert outputs("out") == outputs("alone")
    assert list(outputs("out")) == ["00.jsonl.gz", "02.jsonl.gz"]


def test_a_missing_cluster_is_explained(cli, model_path, address, monkeypatch):
    from dask import config

    def error(address):
        options = "-m", model_path, "-o", "out/", "--cluster", address
        return cli("predict", "in", *options, status=1).stderr

    write_shards(1, 1)
    with config.set({"distributed.comm.timeouts.connect": "1s"}), socket.socket() as deaf:
        assert "has no workers" in error(address)
        deaf.bind(("127.0.0.1", 0))
        assert "cannot reach a Dask scheduler" in error(f"127.0.0.1:{deaf.getsockname()[1]}")
    monkeypatch.delitem(sys.modules, "textnn.prediction.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in error("local")
