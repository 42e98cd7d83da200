"""The work on one shard, which is the same in this process and on a cluster."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from textnn.files import stores
from textnn.files.outputs import atomic
from textnn.files.paths import format_of
from textnn.files.reading import Batch, Reader, ReadOptions
from textnn.files.writing.tables import written_as
from textnn.model.model import Model
from textnn.prediction.manifest import Shard, leave_receipt
from textnn.prediction.streams import Layout, write_predictions
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

# Each shard as it ends, with the reader's notes or with what went wrong.
Outcomes = Generator[tuple[Shard, list[str] | BaseException], None, None]


@dataclass(frozen=True)
class Job:
    """What all shards share. `reading.rejects` names a folder."""

    model: Model
    layout: Layout
    reading: ReadOptions


def predict_shard(job: Job, folder: str, shard: Shard, threads: int = 1) -> list[str]:
    """Write a shard's output and receipt, and return the reader's notes. Safe to repeat."""
    notes: list[str] = []
    output, rejects = f"{folder}/{shard.output}", shard.rejects
    reader = job.model.reader(replace(job.reading, rejects=rejects), notes.append)
    with reader, atomic(output) as stream:
        batches = reader.texts([shard.input], job.model.about.text_columns)
        layout, batches = like_input(job.layout, batches, reader, [shard.input])
        counts = write_predictions(job.model, batches, layout, stream, threads).flat()
    if rejects and not reader.rejected:
        stores.remove(rejects)
    if layout.rule.precision is None:
        del counts["answered"]
    counts["rejected"] = reader.rejected
    if reader.malformed:
        counts["malformed"] = reader.malformed
    if reader.deleted:
        counts["deleted"] = reader.deleted
    done = replace(shard, status="done", counts=counts, output_stamp=stores.stamp(output))
    leave_receipt(folder, replace(done, earlier=None))
    return notes


def like_input(
    layout: Layout, batches: Iterator[Batch], reader: Reader, paths: Sequence[str]
) -> tuple[Layout, Iterator[Batch]]:
    """Default the output's format to the input's. Peek at a batch, since `.json` may be JSONL."""
    named = {written_as(reader.options.input_format or format_of(path)) for path in paths}
    if len(named) > 1 and not layout.format:
        raise TextnnError(
            f"the inputs differ in format: choose the output's with {Option('format')}"
        )
    head = list(islice(batches, 1)) or list(filter(None, [reader.rowless]))
    format = layout.format or (head[0].format if head else named.pop())
    if format in (None, "zip", "text", "fasttext"):
        format = "text" if layout.only_passing else None
        if format and layout.rule.shows_scores:
            raise TextnnError(
                f"{Option('only')} writes the kept lines as they are, with no place for scores: "
                f"give {Option('format', 'tsv')}"
            )
    return replace(layout, format=written_as(format)), chain(head, batches)
