import click

from textnn.cli import flags
from textnn.cli.inputs import check_outputs, tracked
from textnn.files.outputs import atomic
from textnn.files.reading import Reader, ReadOptions
from textnn.options import EmbedOptions
from textnn.progress import Progress


@flags.command
@click.argument("files", nargs=-1, required=True, metavar="CORPUS...")
@flags.output(flags.VECTORS, "Where the vectors go: word2vec text for .vec or .txt, else binary.")
@flags.declared("options", EmbedOptions)
@flags.declared("reading", ReadOptions)
@flags.quiet
def embed(
    files: tuple[str, ...],
    output: str,
    options: EmbedOptions,
    reading: ReadOptions,
    progress: Progress,
) -> None:
    """Learn word vectors from unlabelled text.

    \b
    Example:
      textnn embed corpus.txt more/*.txt.gz
    """
    check_outputs([output, reading.rejects], files)
    from textnn.vectors import word2vec as embedding

    with Reader(reading, progress.say) as reader:
        batches = tracked(reader.texts(files), reader, files, progress)
        vectors = embedding.embed((batch.texts for batch in batches), options, progress)
    with atomic(output) as stream:
        vectors.write(stream, output)
    progress.say(f"Wrote {output}")
