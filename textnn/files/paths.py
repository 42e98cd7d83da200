"""What a path says about its file."""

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
}


def is_url(path: str) -> bool:
    return "://" in path


def compression_of(path: str) -> str:
    """The ending that names the file's compression, or an empty string."""
    ending = PurePath(path).suffix.lower()
    return ending if ending in COMPRESSIONS else ""


def format_of(path: str) -> str | None:
    """The format that the ending names, looking past compression."""
    return FORMATS.get(PurePath(path.lower().removesuffix(compression_of(path))).suffix)
