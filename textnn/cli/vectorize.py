from typing import Any

import click

from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.files.reading import ReadOptions
from textnn.files.writing import table_format
from textnn.support.progress import Progress


@flags.command(common=["--model", "--output", "--text-column"])
@shared.text_files
@shared.model
@shared.device
@shared.output("texts.npy", "Where the array goes.")
@shared.reading
@shared.quiet
def vectorize(
    names: tuple[str, ...], model_path: str, device: str, output: str, verbose: bool, **options: Any
) -> None:
    """Write the texts' averaged embeddings as a NumPy array.

    \b
    Example:
      textnn vectorize tickets.csv -o tickets.npy
    """
    if table_format(output):
        raise click.UsageError("vectorize writes a NumPy array, not a table: end -o in .npy")
    shared.refuse_texts(names)
    files, reading, progress = shared.files(names), ReadOptions(**options), Progress(not verbose)
    check_outputs([output, reading.rejects], [*files, model_path])
    from textnn.api.vectorize import vectorize_files

    model = shared.load(model_path, None, device)
    rows, width = vectorize_files(model, files, output, reading, progress)
    progress.say(f"Wrote {output}: {rows:,} x {width}")
