"""The record of an output folder.

Rewriting it after each shard would take quadratic time, and S3 cannot append. So whoever finishes
a shard leaves a small receipt, and a run folds the receipts in when it starts and when it ends.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from textnn.files import stores
from textnn.files.opening import open_input
from textnn.files.outputs import atomic
from textnn.files.paths import is_url
from textnn.support.errors import TextnnError
from textnn.support.threads import in_order

# Hidden, so that neither a pattern nor a dataset reader takes them for outputs.
MANIFEST, RECEIPTS = ".manifest.json", ".receipts"


@dataclass(frozen=True)
class Shard:
    """One input, its output and how that was made."""

    input: str
    name: str  # the input's path below the inputs' common folder
    output: str  # within the output folder
    model: str
    options: dict[str, Any]
    input_stamp: str | None = None
    output_stamp: str | None = None
    status: str = "pending"  # then done or failed
    counts: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    earlier: dict[str, Any] | None = None  # until done: the entry of the output that is in place

    @property
    def source(self) -> tuple:
        """The input and the model. A change to either makes the old output stale."""
        return self.input, self.input_stamp, self.model

    @property
    def recipe(self) -> tuple:
        """Everything that decides the output. If it is unchanged, the shard is skipped."""
        return self.source, self.options

    @property
    def rejects(self) -> str | None:
        """Where its bad records go."""
        folder = self.options.get("rejects")
        return folder and f"{folder}/{self.output}.rejects.jsonl"

    @property
    def last_done(self) -> "Shard | None":
        """The entry of the run that wrote the output, if any did."""
        if self.status == "done":
            return self
        return Shard(**self.earlier) if self.earlier else None


def leave_receipt(folder: str, shard: Shard) -> None:
    name = sha256(json.dumps(shard.output).encode()).hexdigest()
    _write(f"{folder}/{RECEIPTS}/{name}.json", vars(shard))


class Manifest:
    def __init__(self, folder: str) -> None:
        self.folder, self.path = folder, f"{folder}/{MANIFEST}"
        saved = _read(self.path) if stores.stamp(self.path) else []
        self.shards = {shard.output: shard for shard in saved}
        self.collect()

    def collect(self) -> None:
        """Take in the receipts."""
        self._receipts = stores.matching(f"{self.folder}/{RECEIPTS}/", "*.json")
        for (shard,) in in_order(_read, self._receipts, stores.REQUESTS):
            self.shards[shard.output] = shard

    def save(self) -> None:
        _write(self.path, *(vars(shard) for _, shard in sorted(self.shards.items())))
        list(in_order(stores.remove, self._receipts, stores.REQUESTS))
        if not is_url(self.folder):
            with suppress(OSError):  # a worker of an interrupted run may still be writing
                for leftover in Path(self.folder, RECEIPTS).glob(".*.tmp"):
                    leftover.unlink()
                Path(self.folder, RECEIPTS).rmdir()


def _write(path: str, *entries: dict[str, Any]) -> None:
    with atomic(path) as stream:
        stream.write(('{"shards": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]}\n").encode())


def _read(path: str) -> list[Shard]:
    with open_input(path) as (stream, _):
        try:
            return [Shard(**entry) for entry in json.load(stream)["shards"]]
        except (ValueError, KeyError, TypeError) as error:
            raise TextnnError(f"{path} is damaged. Delete it, and its shards are redone") from error
