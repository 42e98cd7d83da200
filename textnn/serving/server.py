"""The server's process: its socket, and how it stops."""

import gc
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from textnn.errors import TextnnError
from textnn.progress import Progress
from textnn.serving import messages
from textnn.serving.answers import Answers
from textnn.serving.routes import application


def serve(
    current: Callable[[], Answers], host: str, port: int, max_body: int, progress: Progress
) -> None:
    """Answer requests until a signal comes, and then finish those in hand."""
    config = uvicorn.Config(
        application(current, max_body),
        http=_Connection,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        access_log=False,  # a mistaken client may put a text in the address
        log_config=None,  # its own would close the handlers of every other library
        log_level="error",
    )
    config.load()  # now, rather than while the first client waits
    server = uvicorn.Server(config)
    with _listening(host, port) as listener:
        # uvicorn passes a signal on once it has stopped, which would count as an aborted run.
        for number in signal.Signals:
            heeded = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
            if heeded and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()  # collections pass over the libraries, and so can be frequent and short
        gc.set_threshold(2000)
        address = f"[{host}]" if ":" in host else host
        progress.say(f"Listening on http://{address}:{listener.getsockname()[1]}")
        server.run([listener])


class _Connection(HttpToolsProtocol):
    """uvicorn's quick parser loses the body of a request that offers an upgrade to HTTP/2, as
    Java's client does. Its slower one takes over at any request that may do so."""

    def data_received(self, data: bytes) -> None:
        last = self.cycle
        if not last or (last.response_complete and not last.more_body and data[:5] == b"POST "):
            head, whole, _ = data.partition(b"\r\n\r\n")
            if not whole or b"\nupgrade:" in head.lower():
                self._unset_keepalive_if_required()
                self.connections.discard(self)
                careful = H11Protocol(self.config, self.server_state, self.app_state, self.loop)
                careful.connection_made(self.transport)
                self.transport.set_protocol(careful)
                careful.data_received(data)
                return
        super().data_received(data)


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
