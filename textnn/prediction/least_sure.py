"""Picks the unlabelled texts that a model would learn most from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from textnn.errors import TextnnError
from textnn.files.reading import Batch
from textnn.files.writing import write_rows
from textnn.model.model import Model
from textnn.prediction.streams import rounded
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize
from textnn.threads import in_order


@dataclass(frozen=True)
class _Candidate:
    margin: float
    cells: dict[str, Any]
    column: int
    probability: float


def write_least_sure(
    model: Model, batches: Iterable[Batch], count: int, stream: BinaryIO, format: str, threads: int
) -> None:
    """Write the closest calls first, leaving out repeats and texts that were trained on."""
    if model.task == "regression":
        raise TextnnError("--least-sure needs probabilities, and a regression model has none")
    chosen: dict[int, _Candidate] = {}
    for found in in_order(lambda batch: _candidates(model, batch, count), batches, threads):
        chosen = found | chosen if len(chosen) < 2 * count else _closest(found | chosen, count)
    best = list(_closest(chosen, count).values())
    shares = rounded(model, np.array([candidate.probability for candidate in best]))
    trained = "".join(model.about.get("labelling", {}).get("label_column") or "")
    label = trained if trained and not trained.isdigit() else "label"
    given = dict.fromkeys(name for candidate in best for name in candidate.cells) or ["text"]
    # Its own labels, if the input has some, stay for the user to complete.
    blank = [] if label.casefold() in map(str.casefold, given) else [label]
    columns = list(dict.fromkeys([*blank, *given, "prediction", "probability"]))
    records = (
        c.cells | {"prediction": model.labels[c.column], "probability": share}
        for c, share in zip(best, shares, strict=True)
    )
    write_rows(stream, format, columns, [list(map(record.get, columns)) for record in records])


def _closest(candidates: dict[int, _Candidate], count: int) -> dict[int, _Candidate]:
    return dict(sorted(candidates.items(), key=lambda item: (item[1].margin, item[0]))[:count])


def _candidates(model: Model, batch: Batch, count: int) -> dict[int, _Candidate]:
    texts, found = Texts.of(batch.texts), {}
    for part in model.slices(texts):
        values, empty, known = model.outputs(texts[part])
        if model.threshold is None:
            margins = np.diff(np.partition(values, -2, axis=1)[:, -2:])[:, 0]
        else:
            margins = np.abs(values - model.threshold).min(1)
        margins[~known] = 1  # the priors are no judgement of the text
        keys, rows = np.unique(tokenize(texts[part]).fingerprints(), return_index=True)
        (fresh,) = (~empty[rows] & ~model.has_seen(keys)).nonzero()
        closest = fresh[np.argsort(margins[rows[fresh]], kind="stable")[:count]]
        for key, row in zip(keys[closest].tolist(), rows[closest].tolist(), strict=True):
            cells = _cells(model, batch, part.start + row)
            found[key] = _Candidate(margins[row], cells, values[row].argmax(), values[row].max())
    return found


def _cells(model: Model, batch: Batch, row: int) -> dict[str, Any]:
    """A table's row keeps its columns; a bare text takes the name that training used."""
    if batch.text_columns:
        return dict(zip(batch.columns, batch.rows[row], strict=False))
    names = model.about["text_columns"]
    return {names[0] if len(names) == 1 else "text": batch.texts[row]}
