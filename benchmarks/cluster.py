"""A real Dask scheduler and workers, on loopback."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.processes import CORES, TEXTNN, Command, apart, start

HOST = "127.0.0.1"
# Without an address of its own, the status server listens on every interface.
_PRIVATE = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]


@contextmanager
def local_cluster(workers: int, folder: Path) -> Iterator[str]:
    """Give the scheduler's address once its workers, each held to one core, have joined."""
    folder.mkdir()
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://{HOST}:{port}"
    with (folder / "dask.log").open("wb") as log, ExitStack() as running:

        def dask(arguments: Command, cores: Sequence[int]) -> None:
            child = start([TEXTNN.with_name("dask"), *arguments, *_PRIVATE], log, log, cores)
            running.callback(child.wait)
            running.callback(child.kill)

        dask(["scheduler", "--port", port], CORES)
        options = ["--nthreads", 1, "--no-nanny", "--local-directory", folder]
        for core in CORES[:workers]:
            dask(["worker", address, *options], [core])
        apart(_wait_for, address, workers)
        yield address


def _wait_for(address: str, workers: int) -> None:
    from distributed import Client

    with Client(address, timeout=60) as client:
        client.wait_for_workers(workers, timeout=60)
