"""Picks the unlabelled texts that a model would learn most from."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from textnn.files.reading import Batch
from textnn.files.reading.batch import LEAST_SURE
from textnn.files.writing.tables import refuse_clash
from textnn.model.model import Model
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.threads import in_order
from textnn.tasks import MultiTarget
from textnn.tasks.decisions import Outputs, rounded
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize


@dataclass(frozen=True)
class _Candidate:
    margin: float
    cells: dict[str, Any]
    columns: np.ndarray  # the two likeliest labels, or each target's
    probabilities: np.ndarray


def label_columns(model: Model) -> list[str]:
    """Name the columns to fill in as in training, so that the same options read the result."""
    named = model.task.target_names or model.about.labelling.label_column
    return list(named) if named and not any(map(str.isdigit, named)) else ["label"]


def drop_downs(model: Model, columns: list[str]) -> dict[str, list[str]]:
    """Return the labels to offer in each column to fill in. Columns of 0s and 1s get no list."""
    wanted, blocks = [name.casefold() for name in label_columns(model)], model.task.blocks
    own = [name for name in columns if name.casefold() in wanted and len(wanted) == len(blocks)]
    offers = {name: model.labels[blocks[wanted.index(name.casefold())]] for name in own}
    return {name: list(filter(None, map(str, labels))) for name, labels in offers.items()}


def least_sure_table(
    model: Model, batches: Iterable[Batch], count: int, prefix: str, threads: int
) -> tuple[list[str], list[dict[str, Any]]]:
    """Return the least certain texts first, leaving out duplicates and training texts."""
    if not model.task.has_labels:
        raise TextnnError(
            f"{Option('least_sure')} needs probabilities, and a regression model has none"
        )
    model, threads = model.spread_over(threads)
    endings = [f"_{target}" for target in model.task.target_names] or ["", "_2"]
    guesses = [name + ending for ending in endings for name in ("prediction", "probability")]
    ours = [prefix + name for name in (*guesses, LEAST_SURE)]

    def work(batch: Batch) -> dict[int, _Candidate]:
        refuse_clash(batch, ours)
        return _candidates(model, batch, count)

    chosen: dict[int, _Candidate] = {}
    for found in in_order(work, batches, threads):
        chosen = found | chosen if len(chosen) < 2 * count else _closest(found | chosen, count)
    best = list(_closest(chosen, count).values())
    given = dict.fromkeys(name for candidate in best for name in candidate.cells) or ["text"]
    # Its own labels, if the input has some, stay for the user to complete.
    present = set(map(str.casefold, given))
    columns = [*(n for n in label_columns(model) if n.casefold() not in present), *given, *ours]
    records = []
    for candidate in best:
        shown = (
            model.answers[candidate.columns],
            rounded(candidate.probabilities, model.task.digits),
        )
        added = dict(zip(ours, [*chain(*zip(*shown, strict=True)), 1], strict=True))
        records.append(dict.fromkeys(columns) | candidate.cells | added)
    return columns, records


def sureness(model: Model, outputs: Outputs) -> np.ndarray:
    """How far each text's answer is from changing, in probability."""
    if model.task.cutoff is None:
        margins = model.task.margins(outputs.values)
    else:
        margins = np.abs(outputs.values - model.task.cutoff).min(1)
    # A text with nothing known gets only the priors, so it ranks last.
    return np.where(outputs.known, margins, 1)


def _closest(candidates: dict[int, _Candidate], count: int) -> dict[int, _Candidate]:
    return dict(sorted(candidates.items(), key=lambda item: (item[1].margin, item[0]))[:count])


def _candidates(model: Model, batch: Batch, count: int) -> dict[int, _Candidate]:
    texts, found, names = Texts.of(batch.texts, batch.values), {}, model.about.text_columns
    for part in model.slices(texts):
        values, empty, _ = outputs = model.outputs(texts[part])
        margins = sureness(model, outputs)
        of_texts = tokenize(texts[part]).fingerprints()
        keys, rows = np.unique(texts[part].with_values(of_texts), return_index=True)
        (fresh,) = (~empty[rows] & ~model.has_seen(of_texts[rows])).nonzero()
        closest = fresh[np.argsort(margins[rows[fresh]], kind="stable")[:count]]
        for key, row in zip(keys[closest].tolist(), rows[closest].tolist(), strict=True):
            cells = batch.record(part.start + row, names[0] if len(names) == 1 else "text")
            top = np.argsort(-values[row], kind="stable")[:2]
            if isinstance(model.task, MultiTarget):
                (top,) = model.task.chosen(values[[row]])
            found[key] = _Candidate(margins[row], cells, top, values[row, top])
    return found
