"""What a path says about its file."""

import re
from functools import lru_cache
from pathlib import PurePath

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".lz4")
FORMATS = {
    ".tsv": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xls",
    ".ods": "ods",
    ".eml": "mail",
    ".mbox": "mbox",
    ".html": "html",
    ".htm": "html",
    ".zip": "zip",  # the real format shows once it is open
}
WORKBOOKS = ("xlsx", "xls", "ods")
DOCUMENTS = ("mail", "mbox", "html")  # formats whose records are whole documents

_CLUTTER = re.compile(
    r"\..*|~\$.*|Thumbs\.db|[Dd]esktop\.ini|__MACOSX|Icon\r"  # file managers and editors
    r"|_SUCCESS|_(common_|spark_)?metadata|_(committed|started)_.*|_temporary"  # Spark and Hadoop
    r"|_delta_log|_change_data|_symlink_format_manifest|.*_\$folder\$"
    r"|.*\.msf"  # Thunderbird's index of a mailbox
)


def is_clutter(name: str) -> bool:
    """Whether a file's or folder's own name marks it as hidden, a leftover or a job's marker."""
    return bool(_CLUTTER.fullmatch(name))


def is_url(path: str) -> bool:
    return "://" in path


@lru_cache  # each file is asked about many times, and a PurePath is slow
def compression_of(path: str) -> str:
    """The ending that names the file's compression, or an empty string."""
    ending = PurePath(path).suffix.lower()
    return ending if ending in COMPRESSIONS else ""


@lru_cache
def ending_of(path: str) -> str:
    """In lower case, and looking past compression."""
    return PurePath(path.lower().removesuffix(compression_of(path))).suffix


def format_of(path: str) -> str | None:
    return FORMATS.get(ending_of(path))


def is_packed(path: str) -> bool:
    return bool(compression_of(path)) or format_of(path) == "zip"
