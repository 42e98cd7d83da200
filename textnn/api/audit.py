from typing import Any

from textnn.api.inputs import Records
from textnn.api.learning import (
    named_encoder,
    parsed,
    pretrained,
    training_examples,
    training_reader,
)
from textnn.evaluation.suspects import COLUMNS
from textnn.files.reading import ColumnOptions, LabelOptions, ReadOptions
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress
from textnn.training.audit import suspects


@for_python
def audit(
    texts: Any,
    labels: Any = None,
    *,
    vectors: Any = None,
    groups: Any = None,
    weights: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Records:
    """Return the rows most likely mislabelled, worst first. The arguments are those of `train`.

    For texts in Python, a record's `line` is its position from 0.
    """
    settings, reading, columns, labelling = sorted_out(
        options, TrainOptions, ReadOptions, ColumnOptions, LabelOptions
    )
    if settings.fine_tune:
        raise TextnnError(
            f"an audit would have to fine-tune once a fold: leave out {Option('fine_tune', True)}"
        )
    progress, labels = Progress(quiet=not verbose), parsed(texts, labels, settings.task)
    by_row = {"weights": weights, "groups": groups}
    with training_reader(settings, reading, columns, progress) as reader:
        examples = training_examples(
            texts, labels, settings, reader, labelling, progress, keep_cells=True, **by_row
        )
    encoder = named_encoder(settings, vectors, False, progress)
    with pretrained(vectors, encoder, examples, settings, progress) as (vectors, encodings):
        found = suspects(examples, settings, vectors, progress, encodings)
    return Records(found.records(), COLUMNS, found.findings())
