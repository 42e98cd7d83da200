"""Limits the total size of the requests in progress, to bound the server's memory."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from textnn.support.threads import cores

Result = TypeVar("Result")

SHORT_BYTES = 8192
HELD_BODIES = 20  # the server holds at most this many bodies of the largest size
LEAST_HELD_BYTES = 50_000_000  # a large answer must fit, however small the bodies are
_MEDIUM_BYTES = 250_000
_MOST_THREADS = 32  # for each lane
CLIENT_LEFT = 499  # the status under which nginx logs it


class Lane:
    """Runs requests on threads in the order of their arrival, as many as fit in `room` bytes."""

    def __init__(self, room: int) -> None:
        self._room, self._idle = room, min(cores() + 4, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._idle)
        self._waiting: dict[asyncio.Future[None], int] = {}  # each turn, with its request's size

    async def run(self, work: Callable[[], Result], size: int, left: asyncio.Future[Any]) -> Result:
        """Wait for a turn and do the work, unless the client has `left` by then."""
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        self._waiting[turn] = size
        self._admit()
        try:
            await asyncio.wait([turn, left], return_when=asyncio.FIRST_COMPLETED)
            check_wanted(left)
            return await loop.run_in_executor(self._pool, work)
        finally:
            if self._waiting.pop(turn, None) is None:
                self._room, self._idle = self._room + size, self._idle + 1
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self._idle:
            turn = next(iter(self._waiting))
            if self._waiting[turn] > self._room:
                return
            self._room, self._idle = self._room - self._waiting.pop(turn), self._idle - 1
            turn.set_result(None)


def check_wanted(left: asyncio.Future[Any] | None) -> None:
    if left and left.done():
        raise HTTPException(CLIENT_LEFT, "the client has left")


class Load:
    """Limits the bytes held and, more tightly, those being processed.

    Processing a body can take a hundred times its size in memory.
    """

    def __init__(self, max_body: int) -> None:
        # A queue for each size of body, keyed by its limit, so that small requests never wait
        # behind large ones.
        self._lanes = {
            SHORT_BYTES: Lane(_MOST_THREADS * SHORT_BYTES),
            _MEDIUM_BYTES: Lane(8 * _MEDIUM_BYTES),
        }
        self._lanes.setdefault(max_body, Lane(max_body))
        self._room = max(HELD_BODIES * max_body, LEAST_HELD_BYTES)
        self.held = 0

    def lane(self, size: int) -> Lane:
        return next(lane for largest, lane in self._lanes.items() if size <= largest)

    @contextmanager
    def holding(self) -> Iterator[Callable[[int], None]]:
        """Give a function that is told how many bytes one request holds now.

        Bytes count as they arrive, so a client that only announces a large body takes no room.
        """
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            others = self.held - own
            if others and size > max(own, SHORT_BYTES, self._room - others):
                cause = "the server holds too many large requests: send this one again shortly"
                raise HTTPException(503, cause, {"Retry-After": "1"})
            self.held, own = others + size, size

        try:
            yield hold
        finally:
            self.held -= own
