"""One training run: the loop around the Keras step and the embedding table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, cos, isfinite, pi
from typing import TYPE_CHECKING

import numpy as np

from textnn.averages.base import Average, Averaged, side_by_side
from textnn.averages.learned import LearnedAverage
from textnn.averages.table import Bags, LearningTable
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
_DECAYS: dict[str, Callable[[float], float]] = {
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + cos(pi * done)) / 2,
    "none": lambda done: 1,
}


@dataclass(frozen=True)
class _Batch:
    bags: Bags | None
    frozen: list[Averaged]
    targets: Floats
    sampled: LabelSample | None  # the labels that the targets are of, unless all
    weights: Floats


class Run:
    """One model in training, with its own table and weights."""

    def __init__(
        self, network: "Network", terms: SpelledVocabulary | None, frozen: tuple[Average, ...]
    ) -> None:
        self.network, self.terms, self.frozen = network, terms, frozen
        self.settings, self.weights = network.settings, network.initial
        rows = len(terms.vocabulary.keys) if terms else 0
        self.table = LearningTable(rows, self.settings.width, self.settings.adagrad_start)
        self._learning = (LearnedAverage(terms.vocabulary, self.table),) if terms else ()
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
            learned = [average.of_bags(batch.bags) for average in self._learning if batch.bags]
            loss, gradient = self.network.step(
                side_by_side(learned + batch.frozen).matrix,
                batch.targets,
                batch.sampled,
                batch.weights,
                settings.learning_rate * decay,
            )
            if not isfinite(loss) or loss > _MAX_LOSS:
                raise _diverged()
            if batch.bags:
                for_table = np.array(gradient[:, : settings.width])
                self.table.step(batch.bags, for_table, settings.embedding_rate * decay)
            total += loss * len(batch.weights)
            advance(len(batch.weights))
        self.weights = self.network.saved()
        return total / len(examples)

    def scored(self, texts: Texts) -> list[Scored]:
        """Return the MLP's raw scores as the run stands, chunk by chunk."""
        averages = self._learning + self.frozen
        return [scored(averages, self.weights.mlp, chunk) for chunk in texts.chunks()]

    def averages(self) -> tuple[Average, ...]:
        """Return the averages as a model stores them."""
        parts = *self.weights.mlp.arrays.values(), self.table.values
        if not all(np.isfinite(part).all() for part in parts):
            raise _diverged()
        return (self.terms.folded(self.table), *self.frozen) if self.terms else self.frozen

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
            tokens, bags = tokenize(group.texts), None
            frozen = [average(group.texts, tokens) for average in self.frozen]
            if self.terms:
                shares = self.settings.word_dropout, self.settings.vectors_alone
                bags = self.terms.vocabulary.bags(tokens).thinned(*shares, self._random)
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
                    bags.part(start, stop) if bags else None,
                    [Averaged(matrix[start:stop], known[start:stop]) for matrix, known in frozen],
                    targets[start:stop],
                    sampled,
                    group.weights[start:stop],
                )


def _diverged() -> TextnnError:
    return TextnnError(
        f"training diverged, so there is no model. Lower {Option('learning_rate')} or "
        f"{Option('embedding_rate')}"
    )
