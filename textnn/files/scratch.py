"""Temporary files, whose failures name TMPDIR rather than the file being read or written."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from textnn.support.errors import TextnnError


@contextmanager
def scratch_space() -> Iterator[None]:
    """Blame an OSError on the temporary folder. The block must write no other files."""
    try:
        yield
    except OSError as error:
        import tempfile

        place = f" in {tempfile.tempdir}" if tempfile.tempdir else ""
        raise TextnnError(
            f"cannot keep temporary files{place}: {error.strerror or error}. "
            "Make room there, or set TMPDIR to a folder with more"
        ) from error


class _ScratchFile(io.FileIO):
    def write(self, data: Any) -> int:
        with scratch_space():
            return super().write(data)


def scratch_file() -> BinaryIO:
    """Open an anonymous temporary file whose write errors name the temporary folder."""
    import tempfile

    with scratch_space(), tempfile.TemporaryFile(buffering=0) as made:
        return io.BufferedRandom(_ScratchFile(os.dup(made.fileno()), "r+"))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that is removed afterwards. Write to it under `scratch_space`."""
    import tempfile

    with scratch_space():
        folder = tempfile.TemporaryDirectory(prefix="textnn-")
    with folder as name:
        yield Path(name)
