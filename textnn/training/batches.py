"""Turns an epoch's rows into the batches that the tables and the Keras step take."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from textnn.averages.base import Average
from textnn.averages.columns import ColumnVocabulary
from textnn.averages.counting import SpelledVocabulary
from textnn.averages.table import Bags
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.support.threads import in_order
from textnn.text.texts import CHUNK_BYTES, RELEASE_CHUNKS
from textnn.text.tokens import tokenize
from textnn.training import sampled_softmax
from textnn.training.objective import Objective
from textnn.training.recipe import Settings
from textnn.training.sampled_softmax import LabelSample


class Minibatch(NamedTuple):
    bags: list[Bags]  # one for each embedding table
    frozen: list[Floats]
    wanted: tuple[Floats, Floats]  # see Objective.step_targets
    sampled: LabelSample | None  # the labels that the targets cover; None means all
    weights: Floats


class _Group(NamedTuple):
    """The rows of several batches, which are prepared together."""

    rows: np.ndarray
    edges: list[int]
    random: np.random.Generator  # one for each group, so that thread timing cannot matter


@dataclass(frozen=True)
class Batcher:
    settings: Settings
    objective: Objective
    terms: SpelledVocabulary | None
    columns: ColumnVocabulary | None
    frozen: tuple[Average, ...]

    def order(
        self, examples: Examples, random: np.random.Generator, least: Floats | int = 1
    ) -> np.ndarray:
        """Shuffle an epoch's rows. Each comes at `least` so often, and a rare class's more."""
        visits = np.maximum(self.objective.repeats(examples), least)
        (rare,) = (visits > 1).nonzero()
        more = rare.repeat((visits[rare] + random.random(len(rare))).astype(int) - 1)
        return examples.texts.shuffled_rows(random, more)

    def batches(
        self,
        examples: Examples,
        order: np.ndarray,
        steps: int,
        random: np.random.Generator,
        threads: int,
    ) -> Iterator[Minibatch]:
        """Yield evenly sized batches. Features are ten times a text's size, so none are cached."""
        groups = self._groups(examples, order, steps, random)
        return chain.from_iterable(
            in_order(lambda group: self._batches(examples[group.rows], group), groups, threads)
        )

    def _groups(
        self, examples: Examples, order: np.ndarray, steps: int, random: np.random.Generator
    ) -> Iterator[_Group]:
        edges = np.arange(steps + 1) * len(order) // steps
        cost = examples.texts.size + len(examples) * examples.targets.shape[1] // 4
        together = 1 + CHUNK_BYTES * steps // (2 * cost + 1)
        if self.objective.sample_size:
            together = sampled_softmax.sharing_steps(self.settings.batch_size or len(examples))
        for number, first in enumerate(range(0, steps, together), 1):
            if number % RELEASE_CHUNKS == 0:
                examples.texts.release()
            own = edges[first : first + together + 1]
            yield _Group(order[own[0] : own[-1]], (own - own[0]).tolist(), *random.spawn(1))

    def _batches(self, rows: Examples, group: _Group) -> list[Minibatch]:
        objective, tokens, bags = self.objective, tokenize(rows.texts), []
        frozen = [average(rows.texts, tokens).matrix for average in self.frozen]
        if self.terms:
            usual, rare = self.settings.word_dropout, self.settings.repeats_dropout
            shares = rare + (usual - rare) / objective.repeats(rows), self.settings.vectors_alone
            bags.append(self.terms.vocabulary.bags(tokens).thinned(*shares, group.random))
        if self.columns:
            bags.append(self.columns.bags(rows.texts))
        sampled = None
        if length := objective.sample_size:
            sampled = sampled_softmax.drawn(rows.mentions, objective.priors, length, group.random)
        dense = rows.dense_shares(sampled.labels if sampled else None)
        targets, shift = objective.step_targets(dense, sampled)
        return [
            Minibatch(
                [own.part(start, stop) for own in bags],
                [matrix[start:stop] for matrix in frozen],
                (targets[start:stop], shift[start:stop] if len(shift) > 1 else shift),
                sampled,
                rows.weights[start:stop],
            )
            for start, stop in pairwise(group.edges)
        ]
