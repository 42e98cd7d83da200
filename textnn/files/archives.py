"""Reads a zip archive that holds a single file as that file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textnn.files.paths import compression_of, is_clutter
from textnn.support.errors import TextnnError

_STARTS = (b"PK\x03\x04", b"PK\x05\x06")  # of a zip with files, and of an empty one


@contextmanager
def unzipped(stream: Any, path: str) -> Iterator[Any]:
    """The one file's bytes, as a stream whose `name` is that file's."""
    start = stream.read(4)
    stream.seek(0)
    if start not in _STARTS:  # a model may have been saved under any name
        yield stream
        return
    from zipfile import BadZipFile, ZipFile

    try:
        archive = ZipFile(stream)
    except BadZipFile as error:
        raise TextnnError(f"{path} is cut short or damaged: copy or make it again") from error
    with archive:
        names = [name for name in archive.namelist() if _is_content(name)]
        if not names:
            raise TextnnError(f"{path} holds no file")
        if len(names) > 1 or compression_of(names[0]):
            listing = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
            raise TextnnError(
                f"{path} holds {listing}, and a zip is read only if it holds one plain file. "
                "Unpack it, and name the files or the folder"
            )
        with archive.open(names[0]) as member:
            yield member


def _is_content(name: str) -> bool:
    parts = [part for part in name.split("/") if part != "."]
    return not name.endswith("/") and not any(map(is_clutter, parts))
