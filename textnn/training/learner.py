"""Holds the settings for a set of examples, and makes training runs and models with them."""

from typing import Any, Self

from textnn import __version__
from textnn.averages.base import Average
from textnn.averages.counting import SpelledVocabulary
from textnn.data.examples import Examples
from textnn.model.about import About
from textnn.model.model import Model
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress
from textnn.tasks import Calibration, Task
from textnn.training.batches import Batcher
from textnn.training.columns import column_vocabulary
from textnn.training.names import named_rows
from textnn.training.objective import Objective
from textnn.training.recipe import settings_for, weighs_vectors
from textnn.training.run import Run, columns_width
from textnn.training.vocabulary import learn_vocabulary
from textnn.training.word_vectors import Vectors

_NO_FACTS = About(textnn=__version__, rows=0, options={}, epochs=0)


class Learner:
    def __init__(
        self,
        examples: Examples,
        options: TrainOptions,
        frozen: Average | None = None,
        columns: tuple[int, ...] = (),
    ) -> None:
        """`frozen` is pretrained. `columns` are the positions of the input columns to use."""
        self.columns, self._column_vocabulary = columns, column_vocabulary(examples, columns)
        self.examples, self.options, self.frozen = examples, options, frozen
        self.settings = settings_for(options, examples, frozen is not None)
        self.objective = Objective(examples, self.settings)
        self._names = named_rows(examples.informative) if options.label_names else None

    @classmethod
    def of(
        cls,
        examples: Examples,
        options: TrainOptions,
        vectors: Vectors | None,
        columns: tuple[int, ...],
    ) -> Self:
        frozen = vectors.average(examples.texts, weighs_vectors(options)) if vectors else None
        return cls(examples, options, frozen, columns)

    def changed(self, **parts: Any) -> "Learner":
        """Return a learner with other examples, options, frozen average or columns."""
        own = {name: getattr(self, name) for name in ("examples", "options", "frozen", "columns")}
        return Learner(**own | parts)

    def with_names(self, rows: Examples) -> Examples:
        """Add the labels' names as training rows.

        A class that these rows lack simulates an unseen class, so its name is left out too.
        """
        if not self._names:
            return rows
        is_present = rows.informative.targets.sum(axis=0) > 0
        return rows.followed_by(self._names[is_present[self._names.first_classes()]])

    def for_loss(self, rows: Examples) -> Examples:
        return self.objective.for_loss(self.with_names(rows))

    def vocabulary(
        self, examples: Examples, labelled: Examples | None = None
    ) -> SpelledVocabulary | None:
        """Take the terms from `examples`, and measure their relevance on `labelled`."""
        if not self.settings.features:
            return None
        rows = self.with_names(examples)
        tied = rows if labelled is None or labelled is examples else self.with_names(labelled)
        return learn_vocabulary(rows, tied, self.objective.repeats(tied), self.settings)

    def run(self, terms: SpelledVocabulary | None, device: str) -> Run:
        """Start a run with this vocabulary."""
        from textnn.training.network import Design, Network, Weights  # imports Keras

        settings, objective = self.settings, self.objective
        inputs = [
            settings.width if settings.features else 0,
            columns_width(settings) if self.columns else 0,
            self.frozen.width if self.frozen else 0,
        ]
        network = Network.of(Design.of(settings, objective, inputs, device))
        weights = Weights(network, min(settings.batch_size or objective.rows, objective.rows))
        frozen = (self.frozen,) if self.frozen else ()
        batcher = Batcher(settings, objective, terms, self._column_vocabulary, frozen)
        return Run(batcher, weights)

    def span(self, epoch: int) -> tuple[float, float]:
        """Return the part of the learning-rate schedule, from 0 to 1, that an epoch covers."""
        return (epoch - 1) / self.settings.epochs, epoch / self.settings.epochs

    def trained(self, run: Run, rows: Examples, epochs: int, progress: Progress) -> Run:
        """Take a new run through the first `epochs` of the schedule."""
        rows = self.for_loss(rows)
        with progress.bar("training again", epochs * len(rows), " rows") as advance:
            for epoch in range(1, epochs + 1):
                run.epoch(rows, self.span(epoch), advance)
        return run

    def model(self, run: Run, task: Task, calibration: Calibration) -> Model:
        """Turn the run into a model. `facts.finished` adds its metadata later."""
        return Model(
            task=self.objective.final_task(task),
            labels=self.examples.labels,
            averages=run.averages(),
            mlp=self.objective.finished(run.weights.mlp, calibration, task),
            priors=self.objective.priors,
            promises=None,
            fingerprints=None,
            about=_NO_FACTS,
            inputs=self.examples.inputs,
        )
