from typing import Any

from textnn.api.inputs import Records, text_batches
from textnn.files.reading import ReadOptions
from textnn.model.model import Model
from textnn.prediction.least_sure import least_sure_table
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.progress import Progress
from textnn.support.threads import cores


@for_python
def least_sure(
    model: Model,
    texts: Any,
    count: int,
    *,
    prefix: str = "",
    threads: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Records:
    """Return the `count` texts most worth labelling, as records with an empty label.

    A Path reads a file, with the input flags of `textnn predict`.
    """
    if count < 1:
        raise TextnnError(f"count must be at least 1, not {count}")
    (reading,), progress = sorted_out(options, ReadOptions), Progress(quiet=not verbose)
    with model.reader(reading, progress.say) as reader:
        batches = text_batches(texts, reader, progress, model.about.text_columns)
        columns, records = least_sure_table(model, batches, count, prefix, threads or cores())
    return Records(records, columns)
