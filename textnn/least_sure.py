"""Picks the unlabelled texts that a model would learn most from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from textnn.errors import TextnnError
from textnn.model import Model
from textnn.parallel import in_order
from textnn.predictions import rounded
from textnn.reading import Batch
from textnn.texts import Texts
from textnn.tokens import tokenize
from textnn.writing import write_rows


@dataclass(frozen=True)
class _Candidate:
    margin: float
    text: str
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
    shares = rounded(np.array([candidate.probability for candidate in best]))
    rows = [["", c.text, model.labels[c.column], p] for c, p in zip(best, shares, strict=True)]
    write_rows(stream, format, ["label", "text", "prediction", "probability"], rows)


def _closest(candidates: dict[int, _Candidate], count: int) -> dict[int, _Candidate]:
    return dict(sorted(candidates.items(), key=lambda item: (item[1].margin, item[0]))[:count])


def _candidates(model: Model, batch: Batch, count: int) -> dict[int, _Candidate]:
    def work(texts: Texts) -> dict[int, _Candidate]:
        values, empty, known = model.outputs(texts)
        if model.threshold is None:
            margins = np.diff(np.partition(values, -2, axis=1)[:, -2:])[:, 0]
        else:
            margins = np.abs(values - model.threshold).min(1)
        margins[~known] = 1  # the priors are no judgement of the text
        keys, rows = np.unique(tokenize(texts).fingerprints(), return_index=True)
        fresh = ~empty[rows] & ~model.has_seen(keys)
        keys, rows = keys[fresh], rows[fresh]
        closest = np.argsort(margins[rows], kind="stable")[:count]
        return {
            key: _Candidate(
                margins[row], texts.string(row), values[row].argmax(), values[row].max()
            )
            for key, row in zip(keys[closest].tolist(), rows[closest], strict=True)
        }

    return {k: v for part in model.map(work, Texts.of(batch.texts), 1) for k, v in part.items()}
