"""Reads the rows of `weak`, from files or from Python."""

from typing import Any

import numpy as np

from textnn.api.inputs import labelled_batches, pair
from textnn.data.examples import Examples
from textnn.data.from_python import Labels
from textnn.data.weak import WeakRows, weak_rows
from textnn.data.weak_answers import WeakAnswers
from textnn.files.reading import LabelOptions, Reader
from textnn.files.reading.batch import GIVEN
from textnn.files.reading.options import Leeway
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import Progress
from textnn.text.strings import as_list


def read_weak(
    given: Any, trusted: Examples, reader: Reader, labelling: LabelOptions, progress: Progress
) -> tuple[WeakRows, Examples]:
    """Return the weak rows, and the trusted ones with any classes that they lacked."""
    if not trusted.task.has_labels:
        raise TextnnError(f"{Option('weak')} corrects labels, and a regression has none")
    (texts, labels), answers = pair(given, "weak"), WeakAnswers(trusted, labelling)
    if labels is not None and not trusted.task.target_names:
        labels = _as_cells(labels)
    leeway = Leeway(tuple(option for option, _ in labelling.named()), answers.predicted)
    trained = trusted.text_columns, trusted.label_columns
    task = trusted.task.name if trusted.task.target_names else None
    batches = labelled_batches(texts, labels, reader, labelling, progress, trained, task, leeway)
    try:
        return weak_rows(batches, answers, trusted, labelling, progress)
    except TextnnError as error:
        if str(Option("label_column")) not in error.message:
            raise
        raise TextnnError(
            f"{error.message}\nThat option is for the trusted rows too. Give the weak file's "
            "label column the same name as theirs, or call it 'label'"
        ) from None


def _as_cells(labels: Any) -> Any:
    """Read strings and dicts as a file's cells. Elsewhere, dicts make a table of targets."""
    if len(getattr(labels, "shape", ())) != 2:
        cells = as_list(labels, "labels")
        is_written = any(isinstance(cell, dict | str) for cell in cells)
        return Labels({GIVEN["labels"]: cells}, False) if is_written else cells
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "f" and (labels % 1).any():
        raise TextnnError("a matrix does not name its labels: give a dict for each weak text")
    return labels
