"""One training run: the loop around the Keras step and the embedding table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, cos, isfinite, pi
from typing import TYPE_CHECKING

import numpy as np

from textnn.averages.base import Average
from textnn.averages.columns import ColumnAverage, ColumnVocabulary
from textnn.averages.learned import LearnedAverage
from textnn.averages.table import Bags, LearningTable, StoredTable
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.mentions import Option
from textnn.model.scoring import Scored, scored
from textnn.text.texts import CHUNK_BYTES, RELEASE_CHUNKS, Texts
from textnn.text.tokens import tokenize
from textnn.threads import ahead
from textnn.training import sampled_softmax
from textnn.training.sampled_softmax import LabelSample
from textnn.training.vocabulary import SpelledVocabulary

if TYPE_CHECKING:
    from textnn.training.network import Network

_MAX_LOSS = 1e6
_COLUMNS_START = 0.005
_DECAYS: dict[str, Callable[[float], float]] = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + cos(pi * done)) / 2,
    "none": lambda done: 1,
}


@dataclass(frozen=True)
class _Batch:
    bags: list[Bags]  # for each learning table
    frozen: list[Floats]
    targets: Floats
    sampled: LabelSample | None  # the labels that the targets are of, unless all
    weights: Floats


class Run:
    """One model in training, with its own table and weights."""

    def __init__(
        self,
        network: "Network",
        terms: SpelledVocabulary | None,
        columns: ColumnVocabulary | None,
        frozen: tuple[Average, ...],
    ) -> None:
        self.network, self.terms, self.frozen = network, terms, frozen
        self.settings, self.weights = network.settings, network.initial
        rows = len(terms.vocabulary.keys) if terms else 0
        self.table = LearningTable(rows, self.settings.width, self.settings.adagrad_start)
        self._learning: list[Average] = (
            [LearnedAverage(terms.vocabulary, self.table)] if terms else []
        )
        self._tables, self.columns = [self.table] if terms else [], columns
        if columns:
            self._tables.append(
                LearningTable(columns.rows, self.settings.columns_width, _COLUMNS_START)
            )
            self._learning.append(ColumnAverage(columns, self._tables[-1]))
        self._random = np.random.default_rng(self.settings.seed)

    def epoch(
        self,
        examples: Examples,
        span: tuple[float, float],
        advance: Callable[[int], object],
    ) -> float:
        """Pass over the rows once, covering `span` of the decay. Return the mean loss."""
        settings, total = self.settings, 0.0
        size = settings.batch_size or len(examples)
        steps = ceil(len(examples) / size)
        self.network.take(self.weights)
        for step, batch in enumerate(ahead(self._shuffled(examples, steps), 32)):
            decay = _DECAYS[settings.decay](span[0] + (span[1] - span[0]) * step / steps)
            tables = list(zip(self._tables, batch.bags, strict=True))
            inputs = [table.average(bags) for table, bags in tables] + batch.frozen
            loss, gradient = self.network.step(
                np.hstack(inputs) if inputs[1:] else inputs[0],
                batch.targets,
                batch.sampled,
                batch.weights,
                settings.learning_rate * decay,
            )
            if not isfinite(loss) or loss > _MAX_LOSS:
                raise _diverged()
            for table, bags in tables:
                width = table.values.shape[1]
                own, gradient = np.array(gradient[:, :width]), gradient[:, width:]
                table.step(bags, own, settings.embedding_rate * decay)
            total += loss * len(batch.weights)
            advance(len(batch.weights))
        self.weights = self.network.saved()
        return total / len(examples)

    def scored(self, texts: Texts) -> list[Scored]:
        """Return the MLP's raw scores as the run stands, chunk by chunk."""
        averages = [*self._learning, *self.frozen]
        return [scored(averages, self.weights.mlp, chunk) for chunk in texts.chunks()]

    def averages(self) -> tuple[Average, ...]:
        """Return the averages as a model stores them."""
        parts = *self.weights.mlp.arrays.values(), *(table.values for table in self._tables)
        if not all(np.isfinite(part).all() for part in parts):
            raise _diverged()
        learned: list[Average] = [self.terms.folded(self.table)] if self.terms else []
        if self.columns:
            learned.append(ColumnAverage(self.columns, StoredTable.of(self._tables[-1].values)))
        return (*learned, *self.frozen)

    def _shuffled(self, examples: Examples, steps: int) -> Iterator[_Batch]:
        """Yield evenly sized batches. Features take ten times a text's size, so none are kept."""
        order = examples.texts.shuffled_rows(self._random)
        edges = np.arange(steps + 1) * len(examples) // steps
        objective = self.network.objective
        cost = examples.texts.size + len(examples) * examples.targets.shape[1] // 4
        together = 1 + CHUNK_BYTES * steps // (2 * cost + 1)
        if length := objective.sample_size:
            together = sampled_softmax.sharing_steps(self.settings.batch_size or len(examples))
        for number, first in enumerate(range(0, steps, together), 1):
            if number % RELEASE_CHUNKS == 0:
                examples.texts.release()
            bounds = edges[first : first + together + 1].tolist()
            group = examples[order[bounds[0] : bounds[-1]]]
            tokens, bags = tokenize(group.texts), []
            frozen = [average(group.texts, tokens).matrix for average in self.frozen]
            if self.terms:
                shares = self.settings.word_dropout, self.settings.vectors_alone
                bags.append(self.terms.vocabulary.bags(tokens).thinned(*shares, self._random))
            if self.columns:
                bags.append(self.columns.bags(group.texts))
            sampled = None
            if length:
                sampled = sampled_softmax.drawn(
                    group.targets, objective.priors, length, self._random
                )
            targets = (
                group.targets[:, sampled.labels].toarray() if sampled else group.dense_targets()
            )
            for start, stop in pairwise(bound - bounds[0] for bound in bounds):
                yield _Batch(
                    [own.part(start, stop) for own in bags],
                    [matrix[start:stop] for matrix in frozen],
                    targets[start:stop],
                    sampled,
                    group.weights[start:stop],
                )


def _diverged() -> TextnnError:
    return TextnnError(
        f"training diverged, so there is no model. Lower {Option('learning_rate')} or "
        f"{Option('embedding_rate')}"
    )
