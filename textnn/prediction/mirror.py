"""Which output each input gets in an output folder."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from textnn.files import stores
from textnn.files.opening import open_input
from textnn.files.paths import compression_of, format_of
from textnn.files.urls import S3
from textnn.files.writing.tables import written_as
from textnn.prediction.manifest import Manifest, Shard
from textnn.support.errors import TextnnError


def mirrored(names: Sequence[str], manifest: Manifest, rejects: str | None) -> dict[str, str]:
    """Map each input to its path below the common folder of `names`, up to any wildcards."""
    ours = {f"{manifest.folder}/{output}" for output in manifest.shards}
    roots, inputs = [], []
    for name in names:
        root, files = stores.find(name)
        root = stores.absolute(root)
        roots.append(_as_path(root))
        if files == [name] and not stores.stamp(name):
            raise TextnnError(f"{name}: no such file. A folder's URL ends in a slash")
        written = (f"{folder}/" for folder in (manifest.folder, rejects) if folder)
        inside = tuple(folder for folder in written if not f"{root}/".startswith(folder))
        found = list(map(stores.absolute, files))
        if files != [name]:
            found = [file for file in found if file not in ours and not file.startswith(inside)]
        if not found:
            raise TextnnError(f"{name} holds only this job's outputs. Choose another -o")
        inputs += found
    # New files can shorten the common folder. Known inputs keep their names, so that their outputs
    # do not move.
    known = {shard.input: shard.name for shard in manifest.shards.values()}
    common = posixpath.commonpath(roots)
    return {file: known.get(file) or posixpath.relpath(_as_path(file), common) for file in inputs}


def _as_path(name: str) -> str:
    return posixpath.normpath("/" + name.removeprefix(S3).lstrip("/"))


def output_name(file: str, name: str, format: str | None) -> str:
    """Give an input's mirrored name the format's ending. Parquet and xlsx compress themselves."""
    if format_of(name) == "zip":
        name = _unzipped_name(file, name)
    if not format and written_as(format_of(name)) == format_of(name):
        return name
    format = format or written_as(format_of(name))
    packing = compression_of(name)
    bare = PurePosixPath(name[: len(name) - len(packing)])
    stem = bare.with_suffix("") if format_of(name) or bare.suffix.lower() == ".txt" else bare
    return f"{stem}.{format}{'' if format in ('parquet', 'xlsx') else packing}"


def _unzipped_name(file: str, name: str) -> str:
    """Both a.zip and a.csv.zip become a.csv, if they hold a CSV file."""
    bare = name[: name.lower().rindex(".zip")]
    # An unreadable zip fails later, as one shard.
    with suppress(TextnnError), open_input(file) as (stream, _):
        ending = PurePosixPath(stream.name).suffix
        return bare.removesuffix(ending) + ending
    return bare


def check_collisions(shards: list[Shard], manifest: Manifest) -> None:
    """Refuse an output that is an input, or that another input has, in this run or an earlier."""
    inputs = {stores.identity(shard.input): shard.input for shard in shards}
    owners: dict[object, str] = {}
    for shard in shards:
        output = f"{manifest.folder}/{shard.output}"
        if (place := stores.identity(output)) in inputs:
            raise TextnnError(
                f"the output {output} would overwrite the input {inputs[place]}. Choose another -o"
            )
        owner = owners.setdefault(place, shard.input)
        earlier = manifest.shards.get(shard.output, shard).input
        if stores.identity(earlier) != stores.identity(shard.input) and stores.stamp(earlier):
            owner = earlier
        if owner != shard.input:
            raise TextnnError(
                f"{owner} and {shard.input} would both be written to {output}. "
                "Rename one, or give each its own -o"
            )
