"""The files in a folder, and what its name says of them: their label, or a KEY=VALUE column."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from textnn.files.paths import format_of, is_clutter
from textnn.files.reading import mail_folders
from textnn.files.reading.batch import Batch, LabelNames
from textnn.files.reading.mail_folders import DELIVERED, is_maildir
from textnn.files.reading.names import ANY_LABEL_NAME, find, folded
from textnn.files.reading.options import Wanted
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_PARTITION = re.compile(r"(\w+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def format_at(path: str) -> str | None:
    """The format that a file's place or ending gives it."""
    if mail_folders.is_delivered(path):
        return "mail"
    return format_of(path) or ("mbox" if mail_folders.is_programs_mailbox(path) else None)


def entries(folder: Path) -> Iterator[Path]:
    """What a folder holds, in a fixed order, less what file managers and jobs leave there.

    The mailboxes in a mail program's subfolders are listed beside their parents.
    """
    names = sorted(os.listdir(folder))  # noqa: PTH208 (names take less room)
    if is_maildir(folder):
        found = map(folder.joinpath, names)
        yield from (path for path in found if path.name in DELIVERED or is_maildir(path))
        return
    listed = set(names)
    for name in (name for name in names if not is_clutter(name)):
        if mail_folders.holds_mailboxes(path := folder / name, listed):
            yield from entries(path)
        elif not mail_folders.is_bookkeeping(path, listed):
            yield path


def files_under(folder: Path) -> Iterator[Path]:
    for entry in entries(folder):
        yield from files_under(entry) if entry.is_dir() else [entry]


def _partition(folder: Path) -> dict[str, str]:
    """The values in a path such as year=2024/label=spam, which Spark and Hive keep only there."""
    found = filter(None, map(_PARTITION.fullmatch, folder.parts))
    return {match[1]: "" if match[2] == _NO_VALUE else unquote(match[2]) for match in found}


def with_partition(wanted: Wanted, path: Path) -> Wanted:
    """Take the KEY=VALUE folders of a given path as columns, if asked for or named like labels."""
    asked = ANY_LABEL_NAME | set(map(folded, wanted.columns())) if wanted.labels else set()
    asked |= {folded(wanted.by)} if wanted.by else set()
    keys = _partition(path if path.is_dir() else path.parent)
    return replace(wanted, partition={k: value for k, value in keys.items() if folded(k) in asked})


def with_partition_columns(batch: Batch, wanted: Wanted) -> Batch:
    added = {k: [v] * len(batch.lines) for k, v in wanted.partition.items() if k not in batch.cells}
    return replace(batch, cells={**batch.cells, **added}) if added else batch


def in_subfolder(wanted: Wanted, folder: Path, file: str) -> Wanted:
    """A subfolder's name is a label, unless it is KEY=VALUE or such a key names the label."""
    keys = wanted.partition | _partition(Path(file).parent.relative_to(folder.parent))
    if not wanted.labels:
        return replace(wanted, partition=keys) if wanted.by else wanted
    label_names = ANY_LABEL_NAME | set(map(folded, wanted.labels.label_column))
    if _partition(Path(folder.name)) or not label_names.isdisjoint(map(folded, keys)):
        return replace(wanted, partition=keys)
    return replace(wanted, partition=keys, folder_label=_label_of(folder))


def _label_of(folder: Path) -> str:
    if is_maildir(folder):
        return mail_folders.maildir_name(folder)
    if folder.name in DELIVERED and is_maildir(maildir := folder.parent.resolve()):
        has_subfolders = any(map(is_maildir, entries(maildir)))
        return "INBOX" if has_subfolders else mail_folders.maildir_name(maildir)
    return folder.name.strip()


def in_mailbox(wanted: Wanted, path: str, format: str | None) -> Wanted:
    """Like a folder, a mailbox is named for its label."""
    if not wanted.labels or path == "-":
        return wanted
    is_mailbox = format == "mbox" if format else mail_folders.is_mailbox(Path(path))
    return replace(wanted, folder_label=mail_folders.mailbox_name(path)) if is_mailbox else wanted


def with_folder_label(batch: Batch, wanted: Wanted) -> Batch:
    """Label the rows with their folder's name, unless they have labels already.

    A label column that disagrees is an error, since the folders may be `train/` and `test/`.
    """
    if batch.schema.labels or not wanted.labels or (label := wanted.folder_label) is None:
        return batch
    if batch.lines and wanted.labels.weight_column and not batch.schema.weight:
        raise TextnnError(f"{batch.source} holds plain texts, with no {Option('weight_column')}")
    column = find(batch.columns, "label")
    if column and any(str(cell).strip() != label for cell in batch.column(column) if cell):
        raise TextnnError(
            f"{batch.source}: its column {column!r} disagrees with its folder's name. "
            f"Use the column with {Option('label_column', column)}, or remove it"
        )
    return batch.given("labels", [LabelNames([label])] * len(batch.lines))
