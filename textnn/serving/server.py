"""The server's process: its socket, and how it stops."""

import gc
import socket
import sys
from collections.abc import Callable, Sequence

import uvicorn

from textnn.serving import hosts, messages
from textnn.serving.answers import Answers
from textnn.serving.routes import Application
from textnn.support.errors import TextnnError
from textnn.support.progress import Progress
from textnn.support.signals import on_stop_signals

# A proxy that reuses a connection just as we close it answers 502, so the proxy must close first.
# nginx and most load balancers wait for 60 seconds, and Google's for 600.
KEEP_ALIVE_SECONDS = 620


def serve(
    current: Callable[[], Answers],
    host: str,
    port: int,
    max_body: int,
    progress: Progress,
    allowed_hosts: Sequence[str] = (),
    stop_timeout: int | None = None,
) -> None:
    """Answer requests until a signal comes, and then for `stop_timeout` those that still wait."""
    with _listening(host, port) as listener:
        names = hosts.patterns(allowed_hosts, host, listener.getsockname()[0])
        server = uvicorn.Server(configured(Application(current, max_body, names), stop_timeout))
        # uvicorn passes a signal on once it has stopped, which would count as an aborted run.
        on_stop_signals(lambda *_: setattr(server, "should_exit", True))
        # Garbage collection now skips all that is loaded, so it can be frequent and short.
        gc.freeze()
        gc.set_threshold(2000)
        address = f"[{host}]" if ":" in host else host
        progress.say(f"Listening on http://{address}:{listener.getsockname()[1]}")
        server.run([listener])


def configured(application: Application, stop_timeout: int | None = None) -> uvicorn.Config:
    config = uvicorn.Config(
        application,
        # httptools is quicker, but puts no limit on headers, and loses the body of a request that
        # offers an upgrade to HTTP/2, as Java's client does.
        http="h11",
        h11_max_incomplete_event_size=1 << 16,  # of headers; a proxy may add long tokens
        ws="none",
        lifespan="off",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=stop_timeout,
        proxy_headers=False,
        server_header=False,
        access_log=False,  # a mistaken client may put a text in the address
        log_config=None,  # its own would close the handlers of every other library
        log_level="error",
    )
    config.load()  # now, rather than while the first client waits
    return config


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # Resolved first, since a socket takes an empty name for every address.
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family, backlog=socket.SOMAXCONN)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise TextnnError(
            f"cannot listen on {host!r}, port {port}: {cause}. Choose another --host or --port"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":  # else a client that stops reading holds up the server's exit
        patience = round(1000 * messages.IDLE_SECONDS)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, patience)
    return listener
