"""The ASGI application."""

import asyncio
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from textnn.progress import Progress
from textnn.serving import messages
from textnn.serving.answers import Answers

_SHORT_BYTES = 8192
_THREADS = 32  # for each pool; a request keeps its thread, so it takes this many to block others
_as_json = TypeAdapter[Any](Any).dump_json


def application(current: Callable[[], Answers], max_body: int) -> Starlette:
    """Each request is answered wholly by the model that is current once it has arrived."""
    # No number of long requests can take the threads of the short ones.
    for_short, for_long = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_THREADS)

    async def answer(body: bytes) -> Response:
        answers, run = current(), asyncio.get_running_loop().run_in_executor
        if len(body) > _SHORT_BYTES:
            return await run(for_long, lambda: _predicted(answers, messages.parsed(body)))
        query = messages.parsed(body)
        if answers.is_instant(query):  # handing it to a thread would cost more than the work
            return _predicted(answers, query)
        return await run(for_short, _predicted, answers, query)

    async def predict(request: Request) -> Response:
        try:
            body = await _body(request, max_body)
            if request.scope["query_string"]:
                messages.check_address(request.query_params)
            return await answer(body)
        except HTTPException as error:
            return _json({"error": error.detail}, error.status_code, error.headers)
        except Exception as error:
            # The error's own message might quote a text.
            frames = "".join(traceback.format_tb(error.__traceback__))
            Progress().say(f"A request failed:\n{frames}{type(error).__name__}")
            return _json({"error": f"the server failed: {type(error).__name__}"}, 500)

    async def health(_: Request) -> Response:
        return _json({"status": "ok"})

    async def info(_: Request) -> Response:
        return _json(current().info)

    async def openapi(_: Request) -> Response:
        return _json(messages.openapi(current().info, max_body))

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/health", health),
        Route("/info", info),
        Route("/openapi.json", openapi),
    ]
    return Starlette(routes=routes, exception_handlers={404: _misrouted, 405: _misrouted})


async def _body(request: Request, limit: int) -> bytes:
    """Read a body. One that declares too much is not read at all, and no other past the limit."""
    chunks, size, declared = [], 0, int(request.headers.get("content-length", 0))
    while max(size, declared) <= limit:
        message: Message = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(messages.IDLE_SECONDS):
                message = await request.receive()
        if message.get("type") != "http.request":
            raise HTTPException(408, "the body stopped arriving", {"Connection": "close"})
        chunks.append(message["body"])
        size += len(message["body"])
        if size <= limit and not message["more_body"]:
            return b"".join(chunks)
    # Closing on a client that is still sending would cost it this answer.
    headers = {"Connection": "close"} if "expect" in request.headers and not size else None
    raise HTTPException(413, f"the body is over {limit:,} bytes: send less at a time", headers)


def _predicted(answers: Answers, query: messages.Query) -> Response:
    return _json({"predictions": answers.predictions(query)})


async def _misrouted(_: Request, error: Any) -> Response:
    routes = "POST /predict, GET /health, GET /info and GET /openapi.json"
    cause = f"{error.detail.lower()}: the routes are {routes}"
    return _json({"error": cause}, error.status_code, error.headers)


def _json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_as_json(value), status, headers, "application/json")
