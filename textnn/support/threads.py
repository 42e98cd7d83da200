"""Ordered, bounded work on threads, for kernels that release the GIL."""

import math
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from textnn.support.host import shared_setting

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Count the cores that this process may use, within any CPU quota of its container."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, cpu_quota()))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """Return the tightest limit, in cores, of this process's control groups and those above them.

    joblib reads only the topmost, and importing it is slow and sets an environment variable.
    """
    limits = [math.inf]
    with suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Cgroups v2 has one tree. v1 has a tree for each controller, and a file for each
            # number.
            tree = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):  # a container sees its own group as the root
                with suppress(OSError, ValueError):  # no limit reads "max" or -1
                    numbers = " ".join((tree / folder / file).read_text() for file in files)
                    quota, period = map(int, numbers.split())
                    limits.append(quota / period if quota > 0 else math.inf)
    return min(limits)


def in_background(work: Callable[[], Result]) -> "Future[Result]":
    """Start work on a thread that does not hold up the exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def ahead(items: Iterable[Item], depth: int = 2) -> Iterator[Item]:
    """Produce items on another thread, at most `depth` ahead of their use."""
    ready: queue.Queue[Any] = queue.Queue(depth)
    end, abandoned = object(), threading.Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put(item)
                if abandoned.is_set():
                    return
        finally:
            if not abandoned.is_set():
                ready.put(end)

    producer = in_background(produce)
    try:
        while (item := ready.get()) is not end:
            yield item
        producer.result()
    finally:
        abandoned.set()
        while not ready.empty():  # frees a producer that waits for room
            ready.get()


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Map on several threads. A result never waits for later input, so live pipes work."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        for future in ahead((pool.submit(work, item) for item in items), threads + 1):
            yield future.result()


@shared_setting
def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread, so that it does not compete with our threads for cores."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


class Team(ThreadPoolExecutor):
    """A thread pool that splits one short job at a time with the calling thread."""

    def __init__(self, size: int) -> None:
        super().__init__(max(size - 1, 1))
        self.size = size

    def share(self, work: Callable[[int], Result], parts: int) -> list[Result]:
        """Call `work` with each number below `parts`."""
        others = [self.submit(work, part) for part in range(1, parts)]
        return [work(0), *(other.result() for other in others)]


def side_by_side(
    jobs: Sequence[Callable[[Callable[[int], object], int], Result]],
    advance: Callable[[int], object],
) -> list[Result]:
    """Run long jobs concurrently.

    Each is given a function that reports its progress to `advance`, and its share of the cores. If
    one fails, or on Ctrl-C, the others stop at their next report.
    """
    abandoned, turn, share = threading.Event(), threading.Lock(), max(cores() // len(jobs), 1)

    def report(amount: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        with turn:
            advance(amount)

    # With a few more threads than cores, no core is idle while the last job ends.
    with ThreadPoolExecutor(min(len(jobs), 2 * cores() - 1)) as pool:
        try:
            futures = [pool.submit(job, report, share) for job in jobs]
            for future in as_completed(futures):
                future.result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
