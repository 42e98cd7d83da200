import shutil
import tempfile

import click

from textnn.cli import flags
from textnn.cli.inputs import check_outputs, tracked
from textnn.files.outputs import atomic
from textnn.files.reading import Reader, ReadOptions
from textnn.files.writing import table_format
from textnn.progress import Progress


@flags.command
@flags.files
@flags.model
@flags.output("texts.npy", "Where the array goes.")
@flags.declared("reading", ReadOptions)
@flags.quiet
def vectorize(
    files: tuple[str, ...], model_path: str, output: str, reading: ReadOptions, progress: Progress
) -> None:
    """Write each text's averaged embedding as a row of a NumPy array.

    \b
    Example:
      textnn vectorize tickets.csv -o tickets.npy
    """
    if table_format(output):
        raise click.UsageError("vectorize writes a NumPy array, not a table: end -o in .npy")
    check_outputs([output, reading.rejects], [*files, model_path])
    from numpy.lib.format import write_array_header_1_0

    from textnn.model.file import load

    model, rows = load(model_path), 0
    # The header comes first and holds the number of rows, so the rows wait on disk.
    with Reader(reading, progress.say) as reader, tempfile.TemporaryFile() as spool:
        batches = reader.texts(files, tuple(model.about["text_columns"]))
        for batch in tracked(batches, reader, files, progress):
            spool.write(model.transform(batch.texts).astype("<f4", copy=False).data)
            rows += len(batch.texts)
        shape = rows, model.transform([]).shape[1]
        spool.seek(0)
        with atomic(output) as stream:
            write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
            shutil.copyfileobj(spool, stream)
    progress.say(f"Wrote {output}: {rows:,} x {shape[1]}")
