"""The ASGI application."""

import asyncio
import traceback
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from textnn.serving import messages
from textnn.serving.answers import Answers
from textnn.serving.hosts import host_check
from textnn.serving.load import CLIENT_LEFT, SHORT_BYTES, Load, check_wanted
from textnn.serving.metrics import Metrics, Outcome, outcomes
from textnn.support.progress import Progress

_READ = ("GET", "HEAD")
_METHODS: dict[str, tuple[str, ...]] = {
    "/predict": ("POST",),
    **dict.fromkeys(["/health", "/info", "/metrics", "/openapi.json"], _READ),
}
_as_json = TypeAdapter[Any](Any).dump_json

Hold = Callable[[int], None]


class _Predicted(NamedTuple):
    body: bytes
    texts: int
    outcomes: Counter[Outcome]


class Application:
    """Each request is answered wholly by the model that is current when its work begins."""

    def __init__(
        self, current: Callable[[], Answers], max_body: int, host_names: Sequence[str]
    ) -> None:
        self._current, self._max_body, self._check_host = current, max_body, host_check(host_names)
        self._load = Load(max_body)
        self._metrics = Metrics(lambda: self._load.held)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A closing slash is passed over, since a redirect cannot know a proxy's scheme or prefix.
        began, route = perf_counter(), scope["path"].rstrip("/")
        with self._load.holding() as hold:
            try:
                response = await self._response(Request(scope, receive), route, hold)
            except HTTPException as error:
                hold(0)
                # It may quote a lone surrogate.
                cause = error.detail.encode(errors="backslashreplace").decode()
                response = _json({"error": cause}, error.status_code, error.headers)
            except asyncio.CancelledError:  # the time to stop is up, or a second Ctrl-C came
                response = _json({"error": "the server was stopped"}, 503)
            except Exception as error:
                # The error's own message might quote a text.
                frames = "".join(traceback.format_tb(error.__traceback__))
                Progress().say(f"A request failed:\n{frames}{type(error).__name__}")
                response = _json({"error": f"the server failed: {type(error).__name__}"}, 500)
            known = route if route in _METHODS else "other"
            self._metrics.count_request(known, response.status_code, perf_counter() - began)
            with suppress(asyncio.CancelledError):  # for which uvicorn would print a traceback
                await _sent(response, send)

    async def _response(self, request: Request, route: str, hold: Hold) -> Response:
        self._check_host(request.headers.get("host", ""))
        if request.method not in (methods := _METHODS.get(route, ())):
            routes = ", ".join(f"{own[0]} {path}" for path, own in _METHODS.items())
            if methods:
                allow = {"Allow": ", ".join(methods)}
                raise HTTPException(405, f"method not allowed: the routes are {routes}", allow)
            raise HTTPException(404, f"not found: the routes are {routes}")
        if route == "/predict":
            predicted = await self._predict(request, hold)
            hold(len(predicted.body))
            self._metrics.count_answer(predicted.texts, predicted.outcomes)
            return Response(predicted.body, media_type="application/json")
        info = self._current().info
        if route == "/metrics":
            return self._metrics.page(info, request.headers.get("accept", ""))
        if route == "/openapi.json":
            return _json(messages.openapi(info, self._max_body))
        return _json(info if route == "/info" else {"status": "ok"})

    async def _predict(self, request: Request, hold: Hold) -> _Predicted:
        body = await _body(request, self._max_body, hold)
        if request.scope["query_string"]:
            messages.check_address(request.query_params)
        query = messages.parsed(body) if len(body) <= SHORT_BYTES else None
        if query and (answers := self._current()).is_instant(query):
            return _predicted(answers, query)  # a thread would cost more than the work

        def work() -> _Predicted:
            return _predicted(self._current(), query or messages.parsed(body), left)

        # The only message after the body is a disconnect.
        left = asyncio.ensure_future(request.receive())
        try:
            return await self._load.lane(len(body)).run(work, len(body), left)
        finally:
            left.cancel()


async def _body(request: Request, limit: int, hold: Hold) -> bytes:
    """Read a body of at most `limit` bytes. One that declares more is refused unread."""
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    while max(len(body), declared) <= limit:
        try:
            async with asyncio.timeout(messages.IDLE_SECONDS):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(408, "the body stopped arriving", {"Connection": "close"}) from None
        if message["type"] != "http.request":
            raise HTTPException(CLIENT_LEFT, "the client has left")
        body += message["body"]
        if len(body) <= limit:
            hold(len(body))
            if not message["more_body"]:
                return bytes(body)
    # A client that is still sending would miss this answer if we closed the connection. So close it
    # only if the client is waiting for "100 Continue".
    headers = {"Connection": "close"} if "expect" in request.headers and not body else None
    raise HTTPException(413, f"the body is over {limit:,} bytes: send less at a time", headers)


def _predicted(
    answers: Answers, query: messages.Query, left: asyncio.Future[Any] | None = None
) -> _Predicted:
    """Each piece becomes JSON at once, which is far smaller than its objects."""
    pieces, info = [], answers.info
    found: Counter[Outcome] = Counter()
    for predictions in answers.predictions(query):
        check_wanted(left)
        pieces.append(_as_json(predictions)[1:-1])
        for outcome in outcomes(predictions, info["task"], not query.rule.shows_scores):
            found[outcome] += 1
    model = info["server"]["model"].encode()
    promises = answers.promises(query) if query.only is not None else None
    more = b',"promises":%s' % _as_json(promises) if promises else b""
    body = b'{"model":"%s","predictions":[%s]%s}' % (model, b",".join(pieces), more)
    return _Predicted(body, len(query.inputs), found)


async def _sent(response: Response, send: Send) -> None:
    status, headers = response.status_code, response.raw_headers
    await send({"type": "http.response.start", "status": status, "headers": headers})
    is_long = len(response.body) > SHORT_BYTES
    await send({"type": "http.response.body", "body": response.body, "more_body": is_long})
    if is_long:  # this waits for the client to take it, and until then it counts as held
        await send({"type": "http.response.body"})


def _json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_as_json(value), status, headers, "application/json")
