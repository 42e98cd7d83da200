"""Ordered, bounded work on threads, for kernels that release the GIL."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS's own threads from fighting ours. The limit lifts when the last user leaves."""
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(None if _blas_limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()
