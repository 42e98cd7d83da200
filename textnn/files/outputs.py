"""Output files: checked early, and written whole or not at all."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from textnn.files.opening import explained, with_codec
from textnn.files.paths import compression_of, is_url
from textnn.files.urls import check_writable, open_url
from textnn.support.errors import TextnnError
from textnn.support.progress import printable_lines

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
_DESCRIPTORS = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/")


class ReaderGone(BaseException):
    """Standard output's pipe was closed. Like KeyboardInterrupt, it is not reported as an error."""


class _Terminal(io.RawIOBase):
    """Standard output where a person reads it. Labels and texts must not send it escape codes."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        text = printable_lines(bytes(data).decode(errors="replace").replace("\r\n", "\n"))
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        return len(data)


@contextmanager
def atomic(path: str) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block ends without an error."""
    path = os.fspath(path)
    name = "standard output" if path == "-" else path
    try:
        with ExitStack() as stack:
            with explained(name, "write"):
                stream = _open(path, stack)
                if compression_of(path):
                    stream = stack.enter_context(with_codec(stream, "wb", path))
            yield stream
            with explained(name, "write"):
                stream.flush()
                stack.close()
    except ReaderGone:
        if path in _STANDARD_OUTPUT:
            raise
        raise TextnnError(f"standard output was closed early, so {path} was not written") from None
    except OSError as error:
        raise TextnnError(f"cannot write {name}: {error.strerror or error}") from error


def _open(path: str, stack: ExitStack) -> Any:
    if path in _STANDARD_OUTPUT:
        return _Terminal() if sys.stdout.isatty() else sys.stdout.buffer
    if is_url(path):
        return stack.enter_context(open_url(path, "wb"))
    if _is_stream(path):
        return stack.enter_context(Path(path).open("ab"))
    return stack.enter_context(_replacing(Path(path).resolve()))


def _is_stream(path: str) -> bool:
    """Whether the path is a device, a pipe or a descriptor, which cannot be replaced."""
    target = Path(path)
    return path.startswith(_DESCRIPTORS) or (
        target.exists() and not target.is_file() and not target.is_dir()
    )


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")


def remove_leftovers(paths: Iterable[str]) -> None:
    """Delete the temporary files that killed writers of these paths left behind."""
    starts = {_beside(Path(path)).with_suffix("").with_suffix("") for path in paths}
    for folder in {start.parent for start in starts}:
        for file in folder.glob(".*.tmp"):
            if file.with_suffix("").with_suffix("") in starts:
                file.unlink(missing_ok=True)


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    temporary = _beside(target)
    try:
        with temporary.open("xb") as stream:
            with suppress(OSError):  # there is no old file, or the file system has no modes
                _inherit(temporary, target.stat())
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _inherit(new: Path, old: os.stat_result) -> None:
    """Keep a file's mode, group and owner. Only root may give a file away."""
    for owner, group in [(-1, old.st_gid), (old.st_uid, -1)] if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(new, owner, group)
    new.chmod(old.st_mode & 0o777)


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work, refuse outputs that cannot be written, or name an input or each other."""
    taken = [path for path in inputs if path]
    written = [path for path in outputs if path]
    for number, path in enumerate(written):
        check_output(path, taken)
        if path != "-" and any(
            Path(path).resolve() == Path(other).resolve() for other in written[:number]
        ):
            raise TextnnError(f"{path} is named for two outputs: give each its own file")


def check_output(path: str, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    path, inputs = os.fspath(path), list(map(os.fspath, inputs))
    if path in _STANDARD_OUTPUT:
        if sys.__stdout__ is None:
            raise TextnnError("standard output is closed: name a file with -o")
        return
    with explained(path, "write"):
        if compression_of(path):
            with_codec(io.BytesIO(), "wb", path).close()  # its package may be missing
        if _is_stream(path):
            return
        target = Path(path).resolve()
        for name in inputs:
            if name == path or (not is_url(path) and _overlaps(target, name)):
                raise TextnnError(
                    f"the output {path} would overwrite or join the input {name}. "
                    "Choose another path"
                )
        if target.is_dir() or path.endswith(("/", os.sep)):
            raise TextnnError(f"cannot write {path}: it is a folder. Name a file")
        if is_url(path):
            check_writable(path)
            return
        if not target.parent.is_dir():
            raise TextnnError(f"cannot write {path}: there is no folder {Path(path).parent}")
        if target.exists() and not os.access(target, os.W_OK):
            raise TextnnError(f"cannot write {path}: it is read-only")
        probe = _beside(target)
        try:
            probe.touch()
        finally:
            probe.unlink(missing_ok=True)


def _overlaps(target: Path, name: str) -> bool:
    try:
        status = os.fstat(0) if name == "-" else Path(name).stat()
    except OSError:
        return False  # the reader reports a missing input
    places = (place for place in (target, *target.parents) if place.exists())
    return any(os.path.samestat(status, place.stat()) for place in places)
