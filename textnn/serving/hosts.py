"""Which names the server answers to.

This guards against DNS rebinding: a web page can point its own name at 127.0.0.1, and so read a
server on its visitor's machine. Its requests then carry that name in their Host header.
"""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address

from starlette.exceptions import HTTPException

from textnn.support.errors import TextnnError
from textnn.support.mentions import Option, in_shell

_LOCAL = ("localhost", "*.localhost")  # browsers resolve these themselves
_HOST = re.compile(r"(?:\[([\w:.%]+)\]|([\w.*-]+?)\.?)(?::\d*)?", re.ASCII)


def patterns(allowed: Sequence[str], host: str, address: str) -> list[str]:
    """List the names for a server that listens on `host`, which resolved to `address`.

    A server that other machines can reach cannot guess its own names, so it accepts any unless
    `allowed` lists some.
    """
    for given in allowed:
        if not _name(given):
            raise TextnnError(
                f"{Option('allow_host')} takes a name such as example.com or '*.example.com', "
                f"in ASCII, not {given!r}"
            )
    if not (allowed or ip_address(address).is_loopback):
        return ["*"]
    return [*_LOCAL, *filter(None, map(_name, [host, *allowed]))]


def host_check(names: Sequence[str]) -> Callable[[str], None]:
    """Return a function that refuses an unknown Host. IP addresses pass: rebinding needs a name."""

    @lru_cache(64)
    def check(header: str) -> None:
        name = _name(header)
        if header and not any(fnmatchcase(name, one) for one in names) and not _is_address(name):
            remedy = f"start it with {Option('allow_host', name[:253] or 'NAME')}"
            cause = f"the server does not answer to the Host {header!r:.300}: {remedy}"
            raise HTTPException(403, in_shell(cause))

    return check


def _name(host: str) -> str:
    """Leave out the port, and the dot that may end a name. Return nothing if it is malformed."""
    return found[1] or found[2] if (found := _HOST.fullmatch(host.lower())) else ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
