"""Counts a stream's answers, and keeps a bounded sample of its probabilities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Floats
from textnn.files.reading import Batch
from textnn.model.categories import gap_names, gaps
from textnn.model.model import Model
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.threads import in_order
from textnn.surveying.familiarity import Seen, reference_of, seen
from textnn.tasks.decisions import Decisions, Outputs
from textnn.text.texts import Texts

_MOST_GROUPS = 1000
# The sample is limited in rows and in scores (rows x labels). All groups share one limit of scores.
_MOST_ROWS, _MOST_SCORES, _MOST_GROUPS_SCORES = 20_000, 1e6, 4e6
_LEAST_ROWS, _LEAST_GROUP_ROWS = 500, 25
_EXAMPLES, _EXAMPLE_LENGTH = 5, 200


class _Chunk(NamedTuple):
    batch: Batch
    rows: slice
    texts: Texts
    outputs: Outputs
    decisions: Decisions
    seen: Seen
    gaps: np.ndarray


class _Sampled(NamedTuple):
    """Sampled rows. Each has a random key, and is kept while that is under the sampling rate."""

    keys: np.ndarray
    groups: np.ndarray
    values: Floats
    known: np.ndarray
    is_foreign: np.ndarray


class Counted(NamedTuple):
    """All the texts that are not empty, or one group of them."""

    texts: int
    familiar: int
    foreign: int
    predicted: np.ndarray  # by label
    sample: Outputs
    is_foreign: np.ndarray  # in the sample
    gaps: np.ndarray  # the records with each of the model's category gaps


class SurveyCounts:
    def __init__(self, model: Model, batches: Iterable[Batch], threads: int) -> None:
        self.sources: dict[str, None] = {}
        self.empty = 0
        self._labels = len(reference_of(model).training)
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)  # of the groups
        self._texts, self._familiar, self._foreign = np.zeros((3, _MOST_GROUPS), np.int64)
        self._predicted = np.zeros(_MOST_GROUPS * self._labels, np.int64)
        self._gaps = np.zeros((len(gap_names(model)), _MOST_GROUPS), np.int64)
        self._parts: list[_Sampled] = []
        self._room, self._random = 0, np.random.default_rng(0)
        self._examples: dict[str, tuple[float, dict[str, Any]]] = {}
        for chunk in _chunks(model, batches, threads):
            self._add(chunk)
            self._add_examples(chunk)
        if not self._texts.any():
            raise TextnnError(
                f"there is no text to survey: check the input and {Option('text_column')}"
            )
        self._prune()

    @property
    def examples(self) -> list[dict[str, Any]]:
        """The least familiar texts, the least first."""
        return [example for _, example in self._examples.values()]

    def whole(self) -> Counted:
        return self._counted(slice(len(self._numbers) or 1), self._parts[0].keys < self._rate())

    def by_group(self) -> Iterator[tuple[str, Counted]]:
        for name, at in self._numbers.items():
            if self._texts[at]:
                yield name, self._counted(slice(at, at + 1), self._parts[0].groups == at)

    def _counted(self, groups: slice, rows: np.ndarray) -> Counted:
        values, known = self._parts[0].values[rows], self._parts[0].known[rows]
        return Counted(
            int(self._texts[groups].sum()),
            int(self._familiar[groups].sum()),
            int(self._foreign[groups].sum()),
            self._predicted.reshape(-1, self._labels)[groups].sum(0),
            Outputs(values, np.zeros(len(known), bool), known),
            self._parts[0].is_foreign[rows],
            self._gaps[:, groups].sum(1),
        )

    def _add(self, chunk: _Chunk) -> None:
        (values, empty, known), (counts, columns, *_) = chunk.outputs, chunk.decisions
        groups = self._groups(chunk)
        self.sources[chunk.batch.source] = None
        self.empty += int(np.count_nonzero(empty))
        np.add.at(self._texts, groups[~empty], 1)
        np.add.at(self._familiar, groups[(chunk.seen.familiarity >= 0) & ~empty], 1)
        np.add.at(self._foreign, groups[chunk.seen.is_foreign], 1)
        np.add.at(
            self._predicted, (groups.repeat(counts) * self._labels + columns)[columns >= 0], 1
        )
        for records, marks in zip(self._gaps, chunk.gaps, strict=True):
            np.add.at(records, groups[marks & ~empty], 1)
        keys = self._random.random(len(empty))
        (rows,) = (self._are_sampled(keys, groups) & ~empty).nonzero()
        parts = keys, groups, values, known, chunk.seen.is_foreign
        self._parts.append(_Sampled(*(part[rows] for part in parts)))
        self._room -= len(rows) + 100  # a part with no rows takes memory too
        if self._room < 0:
            self._prune()

    def _groups(self, chunk: _Chunk) -> np.ndarray:
        if chunk.batch.groups is None:
            return np.zeros(len(chunk.texts), np.int64)
        groups = np.fromiter(
            map(self._numbers.__getitem__, chunk.batch.groups[chunk.rows]), np.int64
        )
        if len(self._numbers) > _MOST_GROUPS:
            raise TextnnError(
                f"{chunk.batch.source}: {Option('by')} has over {_MOST_GROUPS:,} different values, "
                f"such as {next(reversed(self._numbers))[:40]!r}. Choose a column with fewer, "
                "such as the month in place of the time"
            )
        return groups

    def _rate(self) -> float:
        rows = min(max(_MOST_SCORES / self._labels, _LEAST_ROWS), _MOST_ROWS)
        return rows / max(self._texts.sum(), 1)

    def _are_sampled(self, keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
        if not self._numbers:
            return keys < self._rate()
        rows = _MOST_GROUPS_SCORES / max(self._labels, 10) / len(self._numbers)
        rows = min(max(rows, _LEAST_GROUP_ROWS), _MOST_ROWS)
        return (keys < self._rate()) | (keys * self._texts[groups] < rows)

    def _prune(self) -> None:
        """Drop the rows whose keys are over the rate. It only falls, so any time will do."""
        every = _Sampled(*map(np.concatenate, zip(*self._parts, strict=True)))
        kept = self._are_sampled(every.keys, every.groups)
        self._parts = [_Sampled(*(part[kept] for part in every))]
        self._room = max(int(kept.sum()), _MOST_ROWS // 4)

    def _add_examples(self, chunk: _Chunk) -> None:
        found, batch, familiarity = self._examples, chunk.batch, chunk.seen.familiarity
        bar = max(own for own, _ in found.values()) if len(found) == _EXAMPLES else 0
        (rows,) = ((familiarity < bar) & ~chunk.outputs.empty).nonzero()
        for row in rows[np.argsort(familiarity[rows], kind="stable")][: 4 * _EXAMPLES].tolist():
            text, line = (
                chunk.texts.string(row)[:_EXAMPLE_LENGTH],
                batch.lines[chunk.rows.start + row],
            )
            example = {"text": text, "file": batch.source, "line": int(line)}
            found.setdefault(text, (familiarity[row], example))
        self._examples = dict(sorted(found.items(), key=lambda item: item[1][0])[:_EXAMPLES])


def _chunks(model: Model, batches: Iterable[Batch], threads: int) -> Iterator[_Chunk]:
    model, threads = model.spread_over(threads)

    def pieces() -> Iterator[tuple[Batch, slice, Texts]]:
        for batch in batches:
            texts = Texts.of(batch.texts, batch.values)
            yield from ((batch, rows, texts[rows]) for rows in model.slices(texts))

    def work(piece: tuple[Batch, slice, Texts]) -> _Chunk:
        found = seen(model, piece[2])
        outputs = found.scored.outputs(model.task, model.priors)
        return _Chunk(*piece, outputs, model.task.decide(outputs), found, gaps(model, piece[2]))

    return in_order(work, pieces(), threads)
