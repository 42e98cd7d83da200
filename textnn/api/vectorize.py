"""Streams `model.transform` of files into a NumPy file."""

import shutil

from numpy.lib.format import write_array_header_1_0

from textnn.api.inputs import Files, text_batches
from textnn.files.outputs import atomic
from textnn.files.reading import ReadOptions
from textnn.files.scratch import scratch_file
from textnn.model.model import Model
from textnn.support.progress import Progress
from textnn.text.texts import Texts


def vectorize_files(
    model: Model, files: Files, output: str, reading: ReadOptions, progress: Progress
) -> tuple[int, int]:
    """Return the array's shape."""
    rows = 0
    # The header comes first and holds the number of rows, so the rows wait on disk.
    with model.reader(reading, progress.say) as reader, scratch_file() as spool:
        for batch in text_batches(files, reader, progress, model.about.text_columns):
            averages = model.transform(Texts.of(batch.texts, batch.values))
            spool.write(averages.astype("<f4", copy=False).data)
            rows += len(batch.texts)
        shape = rows, sum(average.width for average in model.averages)
        spool.seek(0)
        with atomic(output) as stream:
            write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
            shutil.copyfileobj(spool, stream)
    return shape
