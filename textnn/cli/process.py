"""Handles closed standard streams and signals, when textnn runs as its own process."""

import errno
import io
import os
import sys
from time import monotonic
from typing import Any

from textnn.files.outputs import ReaderGone
from textnn.support.signals import on_stop_signals

_ECHO_SECONDS = 1.0  # a closing terminal, or `timeout`, sends its signal twice


class _Outlet(io.RawIOBase):
    """A standard stream that discards its output after a failed write, unless `lost` raises."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream  # keep a reference, or garbage collection would close its file
        self._raw = getattr(stream.buffer, "raw", stream.buffer)
        self._failed = False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()

    def write(self, data: Any) -> int:
        if not self._failed:
            try:
                return self._raw.write(data)
            except OSError as error:
                self._failed = True
                self.lost(error)
        return len(data)

    def lost(self, error: OSError) -> None:
        """Handle the first failed write. Standard error has only messages, so it is ignored."""

    def as_text(self) -> io.TextIOWrapper:
        old = self._stream
        by_line = old.line_buffering or old.write_through
        return io.TextIOWrapper(io.BufferedWriter(self), old.encoding, old.errors, None, by_line)


class _Summary(_Outlet):
    """Standard output that ignores a closed pipe, so that files and score checks still follow."""

    def lost(self, error: OSError) -> None:
        if error.errno not in (errno.EPIPE, errno.EBADF):
            raise OSError(error.errno, error.strerror, "standard output")


class _Results(_Outlet):
    """Standard output for a streaming command, which stops when the pipe is closed."""

    def lost(self, error: OSError) -> None:
        if error.errno == errno.EPIPE:
            raise ReaderGone
        raise OSError(error.errno, error.strerror, "standard output")


def guard_streams(streams_results: bool) -> None:
    # A closed descriptor would be reused for the next file opened, and libraries would print into
    # that file. So it is filled with the null device, opened in the wrong direction so that using
    # it still fails.
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            os.dup2(os.open(os.devnull, os.O_RDONLY if descriptor else os.O_WRONLY), descriptor)
            os.set_inheritable(descriptor, True)
    results = _Results if streams_results else _Summary
    sys.stdout = results(sys.stdout or _text_stream(1)).as_text()
    sys.stderr = _Outlet(sys.stderr or _text_stream(2)).as_text()


def _text_stream(descriptor: int) -> Any:
    return os.fdopen(descriptor, "w", errors="backslashreplace", closefd=False)


class Stop:
    """Makes each request to stop unwind the run as Ctrl-C does, so that it cleans up."""

    def __init__(self) -> None:
        self.status = 0  # once a signal has come, what a shell would report for it
        self._deaf_until = 0.0
        on_stop_signals(self._interrupt)

    def _interrupt(self, number: int, _frame: Any) -> None:
        if monotonic() >= self._deaf_until:
            self.status, self._deaf_until = 128 + number, monotonic() + _ECHO_SECONDS
            raise KeyboardInterrupt
