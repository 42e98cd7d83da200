"""Runs shards on Dask, which does the scheduling and redoes a lost worker's share."""

import logging
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from textnn.files.opening import explained
from textnn.prediction.manifest import Shard
from textnn.prediction.shards import Job, Outcomes, predict_shard
from textnn.support.errors import TextnnError

try:
    import dask.config
    from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_worker
except ImportError as error:
    raise TextnnError("--cluster needs Dask: pip install distributed") from error

_DEADLY = "its worker died, also with no other shard. Give the workers more memory, or split it"
# Ctrl-C and SIGHUP reach local workers too. They ignore both, so that we can close them without a
# traceback from each.
_DEAF = """import signal
for number in signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT):
    signal.signal(number, signal.SIG_IGN)
"""


@dataclass
class _Carrier(WorkerPlugin):
    """Carries the job to the workers. Dask sends a plugin once to each, even a late one."""

    job: Job
    folder: str


def _predict_on_worker(shard: Shard, carrier: str) -> list[str]:
    held: Any = get_worker().plugins[carrier]
    return predict_shard(held.job, held.folder, shard)


def on_cluster(address: str, job: Job, folder: str, shards: list[Shard], workers: int) -> Outcomes:
    """Yield each shard's outcome as it finishes. `workers` is for the address `local`."""
    with ExitStack() as stack:
        client = _connect(address, min(workers, len(shards)), stack)
        _await_worker(client, address)
        carrier = f"textnn-{uuid4().hex}"
        if address != "local":
            stack.callback(_withdraw, client, carrier)
        with explained(f"the model on the workers of {address} (have they this textnn?)", "load"):
            client.register_plugin(_Carrier(job, folder), name=carrier)
        # When a worker dies, Dask blames every shard that it held, even queued ones. So those are
        # run again one at a time.
        suspects = []
        for shard, outcome in _run(client, address, shards, carrier):
            if isinstance(outcome, KilledWorker):
                suspects.append(shard)
            else:
                yield shard, outcome
        for suspect in suspects:
            for shard, outcome in _run(client, address, [suspect], carrier):
                yield shard, TextnnError(_DEADLY) if isinstance(outcome, KilledWorker) else outcome


def _run(client: Any, address: str, shards: list[Shard], carrier: str) -> Outcomes:
    futures = client.map(_predict_on_worker, shards, carrier=carrier, pure=False)
    waiting = dict(zip(futures, shards, strict=True))
    finished: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    while waiting:
        try:
            future = finished.get(timeout=5)
        except Empty:
            _await_worker(client, address)
            continue
        if future.cancelled():
            raise TextnnError(f"lost the cluster at {address}. Run again to do the rest")
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        future.release()  # or Dask would redo it, should its worker die later
        yield waiting.pop(future), outcome


def _connect(address: str, workers: int, stack: ExitStack) -> Any:
    scheduler: Any = address
    if address == "local":
        scheduler = stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                # Without a dashboard the scheduler would still claim port 8787 for its health page.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
                preload=[_DEAF],
            )
        )
    try:
        return stack.enter_context(Client(scheduler, set_as_default=False))
    except (OSError, ValueError) as error:
        raise TextnnError(
            f"cannot reach a Dask scheduler at {address}: {error}. "
            "Check the address that `dask scheduler` printed, or use --cluster local"
        ) from error


def _await_worker(client: Any, address: str) -> None:
    patience = dask.config.get("distributed.comm.timeouts.connect")
    with explained(f"the cluster at {address}", "reach"):
        try:
            client.wait_for_workers(1, timeout=patience)
        except TimeoutError as error:
            raise TextnnError(
                f"the cluster at {address} has no workers. Start some with `dask worker {address}`"
            ) from error


def _withdraw(client: Any, carrier: str) -> None:
    with suppress(Exception):  # the cluster may be gone, and the model with it
        client.unregister_worker_plugin(carrier)
