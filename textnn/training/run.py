"""One training run: the loop around the Keras step and the embedding table."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import ceil, cos, isfinite, pi
from typing import TYPE_CHECKING, Any

import numpy as np

from textnn.averages.base import Average
from textnn.averages.columns import ColumnAverage
from textnn.averages.learned import LearnedAverage
from textnn.averages.table import LearningTable, StoredTable
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.model.scoring import Scored, scored
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.threads import Team, cores
from textnn.text.texts import Texts
from textnn.training.batches import Batcher, Minibatch
from textnn.training.insisting import correction_visits
from textnn.training.recipe import Settings

if TYPE_CHECKING:
    from textnn.training.network import Weights

_MAX_LOSS = 1e6
_DECAYS: dict[str, Callable[[float], float]] = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + cos(pi * done)) / 2,
    "none": lambda done: 1,
}


class Run:
    """One model in training, with its own tables and weights."""

    def __init__(self, batcher: Batcher, weights: "Weights") -> None:
        self._batcher, self.weights, self.settings = batcher, weights, batcher.settings
        terms, columns, self.frozen = batcher.terms, batcher.columns, batcher.frozen
        self.terms = terms
        rows = len(terms.vocabulary.keys) if terms else 0
        self.table = LearningTable(rows, self.settings.width, self.settings.adagrad_start)
        self._learning: list[Average] = (
            [LearnedAverage(terms.vocabulary, self.table)] if terms else []
        )
        self._tables, self.columns = [self.table] if terms else [], columns
        if columns:
            self._tables.append(
                LearningTable(
                    columns.rows, columns_width(self.settings), self.settings.adagrad_start
                )
            )
            self._learning.append(ColumnAverage(columns, self._tables[-1]))
        self._random = np.random.default_rng(self.settings.seed)

    def epoch(
        self,
        examples: Examples,
        span: tuple[float, float],
        advance: Callable[[Any], object],
        threads: int | None = None,
    ) -> float:
        """Train for one epoch, over `span` of the learning-rate schedule. Return the mean loss.

        With `settings.lag`, the embedding tables work in parallel with the Keras step: they average
        the next batch before they apply this one's gradient. The number of threads never changes
        the result.
        """
        settings, total, threads = self.settings, 0.0, threads or cores()
        least = correction_visits(examples, self._batcher.objective, span, self.scored)
        order = self._batcher.order(examples, self._random, least)
        steps = ceil(len(order) / (settings.batch_size or len(order)))
        batches = self._batcher.batches(examples, order, steps, self._random, threads)
        started: deque[tuple[Minibatch, float, Callable[[], Any]]] = deque()
        # With a lag, the Keras step has a thread of its own.
        with Team(max(threads - settings.lag, 1)) as team, ThreadPoolExecutor(1) as stepper:
            for step, batch in enumerate(batches):
                decay = _DECAYS[settings.decay](span[0] + (span[1] - span[0]) * step / steps)
                rate, inputs = settings.learning_rate * decay, self._inputs(batch, team)
                work = partial(self.weights.step, inputs, *batch[2:], rate)
                started.append(
                    (batch, decay, stepper.submit(work).result if settings.lag else work)
                )
                while len(started) > (settings.lag if step + 1 < steps else 0):
                    done, decay, result = started.popleft()
                    loss, gradient = result()
                    total += self._learn(done, loss, gradient, decay, team)
                    advance(len(done.weights) * len(examples) / len(order))
        return total / len(order)

    def _inputs(self, batch: Minibatch, team: Team) -> Floats:
        tables = zip(self._tables, batch.bags, strict=True)
        parts = [table.average(bags, team) for table, bags in tables] + batch.frozen
        return np.hstack(parts) if parts[1:] else parts[0]

    def _learn(
        self, batch: Minibatch, loss: float, gradient: Floats, decay: float, team: Team
    ) -> float:
        """Pass the Keras step's gradient on to the tables. Return the batch's summed loss."""
        if not isfinite(loss) or loss > _MAX_LOSS:
            raise _diverged()
        for table, bags in zip(self._tables, batch.bags, strict=True):
            width = table.values.shape[1]
            own, gradient = np.ascontiguousarray(gradient[:, :width]), gradient[:, width:]
            table.step(bags, own, self.settings.embedding_rate * decay, team)
        return loss * len(batch.weights)

    def scored(self, texts: Texts) -> list[Scored]:
        """Return the MLP's raw scores under the current weights, chunk by chunk."""
        averages, mlp = [*self._learning, *self.frozen], self.weights.mlp
        return [scored(averages, mlp, chunk) for chunk in texts.chunks()]

    def averages(self) -> tuple[Average, ...]:
        """Return the averages as a model stores them."""
        parts = *self.weights.mlp.arrays.values(), *(table.values for table in self._tables)
        if not all(np.isfinite(part).all() for part in parts):
            raise _diverged()
        learned: list[Average] = [self.terms.folded(self.table)] if self.terms else []
        if self.columns:
            learned.append(ColumnAverage(self.columns, StoredTable.of(self._tables[-1].values)))
        return (*learned, *self.frozen)


def columns_width(settings: Settings) -> int:
    return max(settings.width, 32)  # interactions of columns need room, even with two classes


def _diverged() -> TextnnError:
    return TextnnError(
        f"training diverged, so there is no model. Lower {Option('learning_rate')} or "
        f"{Option('embedding_rate')}"
    )
