"""Finding, identifying, moving and removing files, on disk or in S3."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from textnn.files.opening import explained
from textnn.files.paths import is_clutter, is_url
from textnn.files.reading.folders import files_under, is_maildir
from textnn.files.urls import S3, s3_client, s3_object
from textnn.support.errors import TextnnError

REQUESTS = 8  # made at once, since each one to an object store is mostly waiting
_WILDCARD = re.compile(r"[*?[]")


def absolute(path: str) -> str:
    """A name that means the same file on a worker, whatever its working folder."""
    if not is_url(path):
        return str(Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute())
    if not path.startswith(S3):
        raise TextnnError(f"{path}: with an output folder, use local paths or {S3} URLs")
    return path.rstrip("/")


def stamp(path: str) -> str | None:
    """What changes when the file does: its size, and its time or ETag. None for no such file."""
    with explained(path):
        if not is_url(path):
            status = Path(path).stat() if Path(path).is_file() else None
            return status and f"{status.st_size} {status.st_mtime_ns}"
        client = s3_client()
        try:
            head = client.head_object(**s3_object(path))
        except client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] != "404":
                raise
            return None
        return f"{head['ContentLength']} {head['ETag']}"


def identity(path: str) -> object:
    """Return a key that is equal for all paths to the same file."""
    if is_url(path):
        return path
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def remove(path: str) -> None:
    with explained(path, "remove"):
        if is_url(path):
            s3_client().delete_object(**s3_object(path))
        else:
            Path(path).unlink(missing_ok=True)


def set_aside(path: str) -> str:
    """Give a file a hidden name that no pattern for its kind matches, and return that."""
    folder, _, name = path.rpartition("/")
    places = (f"{folder}/.{name}.{number}.stale" for number in count(1))
    place = next(place for place in places if not stamp(place))
    with explained(path, "move"):
        if is_url(path):
            s3_client().copy(s3_object(path), **s3_object(place))
            remove(path)
        else:
            Path(path).rename(place)
    return place


def expanded(names: Iterable[str]) -> list[str]:
    """Replace patterns and S3 folders by their files. The reader takes all other names."""
    return [file for name in names for file in (find(name)[1] if _is_pattern(name) else [name])]


def _is_pattern(name: str) -> bool:
    if name.startswith(S3):
        return bool(_WILDCARD.search(name)) or name.endswith("/")
    # Unlike Path.exists, this takes a text that is too long to be a name.
    return bool(_WILDCARD.search(name)) and not is_url(name) and not os.path.lexists(name)


def find(name: str) -> tuple[str, list[str]]:
    """Return the folder before any wildcard, and the files that the name or pattern matches."""
    wildcard = _WILDCARD.search(name)
    if is_maildir(Path(name)):
        return name.rstrip("/") + "/", list(map(str, files_under(Path(name))))
    if Path(name).is_dir() or (is_url(name) and name.endswith("/") and not wildcard):
        folder, pattern = name.rstrip("/") + "/", "*"
    elif wildcard and not stamp(name):
        cut = name.rfind("/", 0, wildcard.start()) + 1
        folder, pattern = name[:cut], name[cut:]
    else:
        return name[: name.rfind("/") + 1], [name]
    if not (files := matching(folder, pattern)):
        raise TextnnError(f"{name}: no file matches. Check the path, and the working folder")
    return folder, files


def matching(folder: str, pattern: str) -> list[str]:
    """List the files that match, or are in a matching folder, except hidden and marker files.

    `folder` ends in a slash.
    """
    with explained(folder + pattern, "list"):
        if is_url(folder):
            return _matching_objects(folder, pattern)
        names = glob.glob(pattern, root_dir=folder or None, recursive=True)  # noqa: PTH207
        found = (Path(folder, name) for name in names if not _in_clutter(name, pattern))
        return sorted({str(f) for p in found for f in (files_under(p) if p.is_dir() else [p])})


def _in_clutter(path: str, pattern: str) -> bool:
    """Whether the path has a hidden or marker part that the pattern does not name explicitly."""
    spelled = [p for p in pattern.split("/") if p.startswith(".") or not _WILDCARD.search(p)]
    clutter = filter(is_clutter, path.split("/"))
    return any(not any(fnmatchcase(name, p) for p in spelled) for name in clutter)


def _matching_objects(folder: str, pattern: str) -> list[str]:
    bucket, prefix = s3_object(folder).values()
    start = prefix + _WILDCARD.split(pattern)[0]
    pages = s3_client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=start)
    names = (item["Key"][len(prefix) :] for page in pages for item in page.get("Contents", ()))
    shown = (
        name for name in names if name[-1:] not in ("", "/") and not _in_clutter(name, pattern)
    )
    wanted = pattern.rstrip("/").split("/")
    return [folder + name for name in shown if _starts_like(name.split("/"), wanted)]


def _starts_like(parts: list[str], pattern: list[str]) -> bool:
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _starts_like(parts, pattern[1:]) or _starts_like(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _starts_like(parts[1:], pattern[1:])
