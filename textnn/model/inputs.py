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


def read_inputs(model: "Model", given: Any) -> Texts:
    if records := as_records(given):
        reader = model.reader(_AS_GIVEN, lambda _: None)
        for batch in reader.texts(records, model.about.text_columns):
            return Texts.of(batch.texts, batch.values)
        given = []
    strings = as_strings(given)
    if model.inputs:
        if strings:
            model.reader(_AS_GIVEN, print).refuse_bare_texts("the texts")
        return Texts.of([], np.empty((0, len(model.inputs.names))))
    if model.html or model.mail or model.reads_segments:
        batch = Batch("texts", range(len(strings)), strings)
        return Texts.of(model.reader(_AS_GIVEN, print).as_seen(batch).texts)
    return Texts.of(strings)
