"""The signals that ask a process to stop."""

import signal
from collections.abc import Callable
from typing import Any


def on_stop_signals(handler: Callable[[int, Any], object]) -> None:
    """Handle them, except those that nohup, or a shell for its background jobs, had ignored."""
    for number in signal.Signals:
        is_stop = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if is_stop and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
