"""Reading a command's input, with a progress bar."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from textnn.cli import flags
from textnn.errors import TextnnError
from textnn.files.outputs import check_output
from textnn.files.reading import Batch, LabelOptions, Reader, ReadOptions, total_bytes
from textnn.progress import Progress

if TYPE_CHECKING:
    from textnn.data.examples import Examples
    from textnn.vectors.formats import WordVectors


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work, refuse outputs that cannot be written, or name an input or each other."""
    taken = [path for path in inputs if path]
    written = [path for path in outputs if path and path != "-"]
    for number, path in enumerate(written):
        check_output(path, taken)
        if any(Path(path).resolve() == Path(other).resolve() for other in written[:number]):
            raise TextnnError(f"{path} is named for two outputs: give each its own file")


def tracked(
    batches: Iterable[Batch], reader: Reader, files: Sequence[str], progress: Progress
) -> Iterator[Batch]:
    """Show how much of the files has been read."""
    done = reader.bytes_read
    with progress.bar("reading", total_bytes(files), "B") as advance:
        for batch in batches:
            yield batch
            advance(reader.bytes_read - done)
            done = reader.bytes_read


@dataclass(frozen=True)
class TrainingInput:
    """What `train` and `audit` learn from."""

    files: Sequence[str]
    reading: ReadOptions
    labelling: LabelOptions
    vectors_path: str | None

    def examples(self, reader: Reader, task: str | None, progress: Progress) -> "Examples":
        from textnn.data.checks import checked_for_training
        from textnn.data.examples import gather

        batches = tracked(reader.labelled(self.files, self.labelling), reader, self.files, progress)
        found = gather(batches, task, progress=progress)
        return checked_for_training(found, task, self.labelling.label_case)

    def vectors(self, examples: "Examples", progress: Progress) -> "WordVectors | None":
        from textnn.training.vocabulary import load_vectors

        if self.vectors_path is None:
            progress.say("No word vectors: the embeddings are learned inside the network")
            return None
        vectors = load_vectors(self.vectors_path, examples.texts)
        progress.say(
            f"Word vectors: {self.vectors_path}, {len(vectors.words):,} words kept, "
            f"covering {vectors.made['coverage']:.0%} of the text"
        )
        return vectors


def training_input(function: Any) -> Any:
    """Give a command the flags of a TrainingInput, and pass it one as `source`."""

    @flags.labelled_files
    @click.option(
        "--vectors",
        metavar="FILE",
        help=f"Word vectors: word2vec, GloVe or .vec.  [default: {flags.VECTORS}, if it exists]",
    )
    @click.option("--no-vectors", is_flag=True, help=f"Ignore {flags.VECTORS}.")
    @flags.declared("reading", ReadOptions)
    @flags.declared("labelling", LabelOptions)
    @wraps(function)
    def collected(vectors: str | None, no_vectors: bool, **given: Any) -> Any:
        if vectors and no_vectors:
            raise click.UsageError("give --vectors or --no-vectors, not both")
        if not vectors and not no_vectors and Path(flags.VECTORS).exists():
            vectors = flags.VECTORS
        parts = {name: given.pop(name) for name in ("files", "reading", "labelling")}
        return function(source=TrainingInput(**parts, vectors_path=vectors), **given)

    return collected
