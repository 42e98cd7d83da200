"""A caller's texts or records, as a model reads them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from textnn.files.reading import Batch, ReadOptions
from textnn.files.reading.frames import as_records
from textnn.text.strings import as_strings
from textnn.text.texts import Texts

if TYPE_CHECKING:
    from textnn.model.model import Model

_AS_GIVEN = ReadOptions()


def as_batch(given: Any) -> Batch:
    """Records or texts in memory, numbered from 0."""
    if records := as_records(given):
        return records
    strings = as_strings(given)
    return Batch("the texts", range(len(strings)), strings, cells={"text": strings})


def read_inputs(model: "Model", given: Any) -> Texts:
    records = as_records(given)
    if not (records or model.inputs or model.html or model.mail or model.reads_segments):
        return Texts.of(as_strings(given))
    reader = model.reader(_AS_GIVEN, lambda _: None)
    for batch in reader.texts(iter([records or as_batch(given)]), model.about.text_columns):
        return Texts.of(batch.texts, batch.values)
    return Texts.of([], np.empty((0, len(model.inputs.names))) if model.inputs else None)
