"""An HTTP load generator. Requests are prepared bytes, so it costs far less than any server."""

import json
import select
import socket
from collections.abc import Sequence
from itertools import cycle
from time import perf_counter, process_time
from typing import NamedTuple


class Load(NamedTuple):
    rate: float  # requests a second
    median: float  # milliseconds
    slowest_hundredth: float
    busy: float  # the share of a core that the generator took


def generate(port: int, texts: Sequence[str], clients: int, seconds: float) -> Load:
    """Each client keeps its connection, and sends one text as soon as it has its last answer."""
    bodies = (json.dumps({"texts": [text]}).encode() for text in texts)
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    requests = cycle([head + b"Content-Length: %d\r\n\r\n%s" % (len(b), b) for b in bodies])
    opened = [socket.create_connection(("127.0.0.1", port)) for _ in range(clients)]
    links = {link.fileno(): link for link in opened}
    sent, received, waits = dict.fromkeys(links, 0.0), dict.fromkeys(links, b""), []

    def send(number: int) -> None:
        sent[number], received[number] = perf_counter(), b""
        links[number].sendall(next(requests))

    with select.epoll() as ready:
        began, used = perf_counter(), process_time()
        for number in links:
            ready.register(number, select.EPOLLIN)
            send(number)
        while (elapsed := perf_counter() - began) < seconds:
            for number, _ in ready.poll(1):
                received[number] += (part := links[number].recv(1 << 16))
                if not (part and received[number].startswith(b"HTTP/1.1 200")):
                    raise ConnectionError(f"the server answered {received[number]!r}")
                if received[number].endswith(b"]]}"):
                    waits.append(1000 * (perf_counter() - sent[number]))
                    send(number)
    busy = (process_time() - used) / elapsed
    for link in opened:
        link.close()
    waits.sort()
    return Load(len(waits) / elapsed, waits[len(waits) // 2], waits[len(waits) * 99 // 100], busy)
