from collections.abc import Iterator
from typing import Any

from textnn.api.inputs import text_batches
from textnn.evaluation.explanations import Explanations, explanations
from textnn.files.reading import ReadOptions
from textnn.model.model import Model
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.progress import SILENT, Progress
from textnn.text.texts import Texts

_BYTES_AT_ONCE = 1 << 16


@for_python
def explain(
    model: Model, texts: Any, *, label: Any = None, top: int = 5, **options: Any
) -> list[dict[str, Any]]:
    """Return a record for each text, with the `top` words for and against its likeliest label.

    `label` explains another. A Path reads a file, with the input flags of `textnn explain`.
    """
    parts = explained(model, texts, label, top, SILENT, options)
    return [record for part in parts for record in part.records()]


def explained(
    model: Model, texts: Any, label: Any, top: int, progress: Progress, options: dict[str, Any]
) -> Iterator[Explanations]:
    """Explain the texts, some at a time, as they arrive."""
    if top < 1:
        raise TextnnError(f"{Option('top')} must be at least 1, not {top}")
    (reading,) = sorted_out(options, ReadOptions)
    with model.reader(reading, progress.say) as reader:
        for batch in text_batches(texts, reader, SILENT, model.about.text_columns):
            for rows in Texts.of(batch.texts).slices(chunk_bytes=_BYTES_AT_ONCE):
                yield explanations(model, batch.select(range(len(batch.lines))[rows]), label, top)
