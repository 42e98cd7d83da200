"""Time and peak memory of whole processes, on Linux.

A child's peak memory starts from its parent's size, so this process stays small: it imports no
numerical library while it measures, and hands bulky work to `apart`.
"""

import multiprocessing
import operator
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

Command = Sequence[object]
Result = TypeVar("Result")

ROOT = Path(__file__).resolve().parent.parent
CORES = sorted(os.sched_getaffinity(0))
TEXTNN = Path(sys.executable).with_name("textnn")


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    busy_cores: float = 0  # on average


class CommandFailed(Exception):
    """A measured command ended with an error."""


def peer(script: str, *arguments: object) -> Command:
    return [sys.executable, "-m", f"benchmarks.peers.{script}", *arguments]


def start(
    command: Command, output: IO[bytes], errors: IO[bytes], cores: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=errors,
        cwd=ROOT,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )


def run(*commands: Command, output: Path | None = None, cores: Sequence[int] = ()) -> Usage:
    """Run commands at once: the wall time until the last ends, and the sum of their peaks."""
    shown = " & ".join(shlex.join(map(str, command)) for command in commands)
    with ExitStack() as stack:
        results = stack.enter_context((output or Path(os.devnull)).open("wb"))
        errors = stack.enter_context(tempfile.TemporaryFile())
        began, kibibytes, work = time.perf_counter(), 0, 0.0
        children = [start(command, results, errors, cores) for command in commands]
        for child in children:
            stack.callback(child.kill)
        for child in children:
            _, status, resources = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            kibibytes += resources.ru_maxrss
            work += resources.ru_utime + resources.ru_stime
            if child.returncode:
                errors.seek(0)
                said = errors.read()[-2000:].decode(errors="replace")
                raise CommandFailed(f"{shown} ended with status {child.returncode}:\n{said}")
        seconds = time.perf_counter() - began
        usage = Usage(seconds, kibibytes * 1024 / 1e6, work / seconds)
    print(f"{usage.seconds:7.2f} s {usage.megabytes:5.0f} MB  {shown}", file=sys.stderr)
    return usage


def best(
    jobs: Mapping[str, Callable[[], Usage]], rounds: int, short: float = 5
) -> dict[str, Usage]:
    """Run the jobs in turn and keep each one's fastest run. Only short jobs are repeated."""
    fastest = {name: job() for name, job in jobs.items()}
    for _ in range(rounds - 1):
        for name, job in jobs.items():
            if fastest[name].seconds < short:
                fastest[name] = min(fastest[name], job())
    return fastest


def apart(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function in a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def side_by_side(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Do jobs on a core each, which the processes that they start inherit."""
    free = list(CORES)
    with ThreadPoolExecutor(
        len(CORES), initializer=lambda: os.sched_setaffinity(0, [free.pop()])
    ) as pool:
        return list(pool.map(operator.call, jobs))
