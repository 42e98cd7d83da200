"""`textnn serve` on loopback, against the SVM pipeline behind the same server."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from benchmarks import load
from benchmarks.bench import Bench, lines
from benchmarks.datasets import rows
from benchmarks.processes import CORES, ROOT, TEXTNN, Command, CommandFailed, apart, peer
from benchmarks.report import Report

CLIENTS = (1, 16)
TEXTS = 3000


def measure(bench: Bench, report: Report) -> None:
    name = "banking77" if "banking77" in bench.sets else min(bench.sets, key=bench.data.mean_length)
    texts = {
        "textnn": [text for _, text in islice(rows(bench.data.file(name, "test")), TEXTS)],
        "SVM": lines(bench.tokenised(name)[1])[:TEXTS],
    }
    seconds, best = 0.5 if bench.quick else 4, dict[tuple[int, str], load.Load]()
    with (
        _served([TEXTNN, "serve", "-m", bench.textnn(name).path, "--port", 0]) as ours,
        _served(peer("served_svm", bench.svm(name).path)) as theirs,
    ):
        for clients in CLIENTS * bench.rounds:
            for server, port in ("textnn", ours), ("SVM", theirs):
                found = apart(_on_last_core, port, texts[server], clients, seconds)
                best[clients, server] = max(found, best.get((clients, server), found))
    report.table(
        "Serving over HTTP",
        f"One text of {name} in each request, on loopback, with the server on one core and the "
        "clients on another. Each client sends its next request when it has an answer. The SVM is "
        "given its texts already tokenised, and returns no probability.",
        [
            {"Server": server, "Clients": clients, "Requests a second": f"{found.rate:,.0f}"}
            | {"Median, ms": f"{found.median:.2f}"}
            | {"99th percentile, ms": f"{found.slowest_hundredth:.2f}"}
            | {"Clients' share of their core": f"{found.busy:.0%}"}
            for (clients, server), found in best.items()
        ],
    )
    for clients in CLIENTS:
        what = f"`serve`, single-text requests a second against the SVM, {clients} at a time"
        ratio = best[clients, "textnn"].rate / best[clients, "SVM"].rate
        report.target(what, ratio, "at least", 3, "x")


def _on_last_core(port: int, texts: list[str], clients: int, seconds: float) -> load.Load:
    os.sched_setaffinity(0, CORES[-1:])
    return load.generate(port, texts, clients, seconds)


@contextmanager
def _served(command: Command) -> Iterator[int]:
    """Start a server on the first core, and give its port."""
    words = [str(word) for word in ("taskset", "-c", CORES[0], *command)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, cwd=ROOT) as server:
        assert server.stderr
        try:
            if not (said := server.stderr.readline()).startswith("Listening"):
                server.terminate()
                raise CommandFailed(said + server.stderr.read())
            yield int(said.rpartition(":")[2])
        finally:
            server.terminate()
