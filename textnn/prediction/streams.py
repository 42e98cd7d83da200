"""Streams batches of records through a model, and writes lines or a table."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from textnn.files.reading import Batch
from textnn.files.writing import open_table
from textnn.model.model import Model
from textnn.model.rules import score_columns, unpromised
from textnn.prediction.coverage import UNPROMISED
from textnn.prediction.printing import Printer
from textnn.support.options import Rule
from textnn.support.threads import in_order
from textnn.tasks.decisions import Decisions, rounded
from textnn.text.texts import Texts


@dataclass(frozen=True)
class Layout:
    """What is written for each record."""

    rule: Rule
    format: str | None = None  # None: lines of label<TAB>probability
    prefix: str = ""

    @property
    def only_passing(self) -> bool:
        """Whether to leave out the records that get no label."""
        return bool(self.rule.only)


@dataclass
class Counts:
    records: int = 0
    written: int = 0
    unknown: int = 0
    blank: int = 0
    answered: int = 0  # counted only under a precision
    unpromised: Counter[str] = field(default_factory=Counter)  # as `rules.unpromised` counts them

    def flat(self) -> dict[str, int]:
        """Return the counts as a manifest holds them."""
        by_column = {UNPROMISED + column: rows for column, rows in self.unpromised.items()}
        return {name: n for name, n in vars(self).items() if name != "unpromised"} | by_column


def write_predictions(
    model: Model, batches: Iterable[Batch], layout: Layout, stream: BinaryIO, threads: int
) -> Counts:
    model, threads = model.spread_over(threads)
    printed = Printer(model.labels, model.task.digits)

    def work(batch: Batch) -> tuple[Batch, Texts, Decisions, Any]:
        texts = Texts.of(batch.texts, batch.values)
        decisions = model.decide(texts, layout.rule)
        if layout.format:
            return batch, texts, decisions, _columns(model, decisions, layout)
        return batch, texts, decisions, printed(decisions)

    counts = Counts()
    with ExitStack() as stack:
        table = stack.enter_context(open_table(stream, layout.format)) if layout.format else None
        for batch, texts, decisions, rendered in in_order(work, batches, threads):
            keep = decisions.counts.nonzero()[0].tolist() if layout.only_passing else None
            if table:
                table.write(batch, rendered, keep)
            else:
                stream.write(rendered)
                stream.flush()
            counts.records += len(batch.texts)
            counts.written += len(batch.texts if keep is None else keep)
            counts.unknown += decisions.unknown
            counts.blank += int(np.sum((texts.starts == texts.ends) & ~texts.have_values()))
            if layout.rule.precision is not None:
                counts.answered += decisions.answered()
            counts.unpromised += unpromised(model, texts, layout.rule)
    return counts


def _columns(model: Model, decisions: Decisions, layout: Layout) -> dict[str, list]:
    values = rounded(decisions.values, model.task.digits)
    if scored := score_columns(model, layout.rule):
        return _scores(model, decisions, values, scored, layout.prefix)
    parts: dict[str, list] = {"prediction": values}
    if model.labels:
        labels = model.answers[decisions.columns].tolist()
        parts = {"prediction": labels, "probability": decisions.or_none(values)}
    if (targets := model.task.target_names) and not layout.only_passing:
        return {
            f"{layout.prefix}{name}_{target}": cells[at :: len(targets)]
            for at, target in enumerate(targets)
            for name, cells in parts.items()
        }
    if model.task.is_multilabel and len(layout.rule.only) != 1:
        return {layout.prefix + name: decisions.split(cells) for name, cells in parts.items()}
    columns, starts = {}, np.cumsum(decisions.counts) - decisions.counts
    padded = {name: np.array([*cells, None], object) for name, cells in parts.items()}
    for rank in range(min(layout.rule.k or 1, len(model.priors))):
        places = np.where(rank < decisions.counts, starts + rank, -1)
        for name, cells in padded.items():
            columns[layout.prefix + name + (f"_{rank + 1}" if rank else "")] = cells[
                places
            ].tolist()
    return columns


def _scores(
    model: Model, decisions: Decisions, values: list[float], scored: list[int], prefix: str
) -> dict[str, list]:
    """Give each label a column, which is empty where its probability is not shown."""
    rows, places = len(decisions.counts), np.zeros(len(model.labels), np.int64)
    places[scored] = np.arange(len(scored))
    cells = np.full((len(scored), rows), None)
    cells[places[decisions.columns], np.arange(rows).repeat(decisions.counts)] = values
    names = [f"{prefix}score_{model.names[at]}" for at in scored]
    return dict(zip(names, cells.tolist(), strict=True))
