"""One training run: the loop around the Keras step and the embedding table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, cos, isfinite, pi
from typing import TYPE_CHECKING

import numpy as np

from textnn.averages.features import FrozenVectors
from textnn.averages.table import Bags, LearningTable
from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.errors import TextnnError
from textnn.text.texts import CHUNK_BYTES, RELEASE_CHUNKS
from textnn.text.tokens import tokenize
from textnn.threads import ahead
from textnn.training.vocabulary import Learned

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
    means: Floats | None
    targets: Floats
    weights: Floats


class Run:
    """One model in training. It has the network to itself until the next run starts."""

    def __init__(
        self, network: "Network", learned: Learned | None, vectors: FrozenVectors | None
    ) -> None:
        self.network, self.learned, self.vectors = network, learned, vectors
        self.settings = network.settings
        network.reset()
        terms = len(learned.vocabulary.keys) if learned else 0
        self.table = LearningTable(terms, self.settings.width)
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
        for step, batch in enumerate(ahead(self._shuffled(examples, steps), 32)):
            decay = _DECAYS[settings.decay](span[0] + (span[1] - span[0]) * step / steps)
            loss, gradient = self.network.step(
                self._inputs(batch.bags, batch.means),
                batch.targets,
                batch.weights,
                settings.learning_rate * decay,
            )
            if not isfinite(loss) or loss > _MAX_LOSS:
                raise TextnnError(
                    "training diverged, so there is no model. "
                    "Lower --learning-rate or --embedding-rate"
                )
            if batch.bags:
                for_table = np.array(gradient[:, : settings.width])
                self.table.step(batch.bags, for_table, settings.embedding_rate * decay)
            total += loss * len(batch.weights)
            advance(len(batch.weights))
        return total / len(examples)

    def scores(self, examples: Examples) -> Floats:
        """Return the MLP's raw scores as the run stands."""
        mlp = self.network.export()
        parts = examples.texts.slices()
        return np.concatenate([mlp(self._inputs(*self._encode(examples, rows))) for rows in parts])

    def _encode(
        self, examples: Examples, rows: np.ndarray | slice
    ) -> tuple[Bags | None, Floats | None]:
        tokens = tokenize(examples.texts[rows])
        bags = self.learned.vocabulary.bags(tokens) if self.learned else None
        return bags, self.vectors.means(tokens)[0] if self.vectors else None

    def _inputs(self, bags: Bags | None, means: Floats | None) -> Floats:
        parts = (self.table.average(bags) if bags else None, means)
        return np.hstack([part for part in parts if part is not None])

    def _shuffled(self, examples: Examples, steps: int) -> Iterator[_Batch]:
        """Yield evenly sized batches. Features take ten times a text's size, so none are kept."""
        order = examples.texts.shuffled_rows(self._random)
        edges = np.arange(steps + 1) * len(examples) // steps
        cost = examples.texts.size + len(examples) * examples.targets.shape[1] // 4
        together = 1 + CHUNK_BYTES * steps // (2 * cost + 1)
        for number, first in enumerate(range(0, steps, together), 1):
            if number % RELEASE_CHUNKS == 0:
                examples.texts.release()
            bounds = edges[first : first + together + 1].tolist()
            group = examples[order[bounds[0] : bounds[-1]]]
            bags, means = self._encode(group, slice(None))
            if bags:
                shares = self.settings.word_dropout, self.settings.vectors_alone
                bags = bags.thinned(*shares, self._random)
            targets = group.dense_targets()
            for start, stop in pairwise(bound - bounds[0] for bound in bounds):
                yield _Batch(
                    bags.part(start, stop) if bags else None,
                    None if means is None else means[start:stop],
                    targets[start:stop],
                    group.weights[start:stop],
                )
