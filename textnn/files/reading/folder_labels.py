"""What a folder's name says of the rows in it: their label, or a KEY=VALUE column."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from textnn.errors import TextnnError
from textnn.files.reading.batch import Batch
from textnn.files.reading.names import ANY_LABEL_NAME, find, folded
from textnn.files.reading.options import LabelOptions, Wanted

_PARTITION = re.compile(r"(\w+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _partition(folder: Path) -> dict[str, str]:
    """The values in a path such as year=2024/label=spam, which Spark and Hive keep only there."""
    found = filter(None, map(_PARTITION.fullmatch, folder.parts))
    return {match[1]: "" if match[2] == _NO_VALUE else unquote(match[2]) for match in found}


def with_partition(wanted: Wanted, path: Path) -> Wanted:
    """In a path that the user gave, only keys that are asked for or name a label count."""
    if not wanted.labels:
        return wanted
    asked = ANY_LABEL_NAME | set(map(folded, wanted.columns()))
    keys = _partition(path if path.is_dir() else path.parent)
    return replace(wanted, partition={k: value for k, value in keys.items() if folded(k) in asked})


def in_subfolder(wanted: Wanted, folder: Path, file: Path) -> Wanted:
    """A subfolder's name is a label, unless it is KEY=VALUE or such a key names the label."""
    if not wanted.labels:
        return wanted
    keys = wanted.partition | _partition(file.parent.relative_to(folder.parent))
    label_names = ANY_LABEL_NAME | set(map(folded, wanted.labels.label_column))
    if _partition(Path(folder.name)) or not label_names.isdisjoint(map(folded, keys)):
        return replace(wanted, partition=keys)
    return replace(wanted, partition=keys, folder_label=folder.name.strip())


def check_folder_label(batch: Batch, label: str, options: LabelOptions) -> None:
    """Refuse to take `train/` and `test/`, say, for the classes of tables that have their own."""
    if batch.lines and options.weight_column and batch.weights is None:
        raise TextnnError(f"{batch.source} holds plain texts, with no --weight-column")
    column = find(batch.columns, "label")
    if column and any(str(cell).strip() != label for cell in batch.column(column) if cell):
        raise TextnnError(
            f"{batch.source}: its column {column!r} disagrees with its folder's name. "
            f"Use the column with --label-column {column}, or remove it"
        )
