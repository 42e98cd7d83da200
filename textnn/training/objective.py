"""The training objective: the task with the data's priors, class weights and label smoothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from textnn.compiled import Floats
from textnn.data.examples import Examples
from textnn.model.mlp import MLP
from textnn.tasks import Calibration, Task
from textnn.training.rare_classes import Repeats
from textnn.training.recipe import Settings
from textnn.training.sampled_softmax import LabelSample, sample_size

_RULED_OUT = -100  # shifts a score so low that, with the target 0, it has no loss or gradient


class Objective:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        self.task, self._settings = examples.task.fitted(examples.targets), settings
        self.priors = self.task.shares(examples.means(examples.weights))
        self._balanced = settings.class_weight == "balanced"
        assumed = self.priors
        if self._balanced:
            assumed = self.task.shares(np.full_like(self.priors, 1 / len(self.priors)))
        self._floors = self.task.floors(assumed, settings.label_smoothing)
        self.start = self.task.start(
            self.priors if self.task.is_multilabel else assumed, self._floors
        )
        self.direction = self.task.direction(assumed)
        self.repeats = Repeats(examples, settings.epochs)
        self.rows = len(examples)
        self.texts_recur = examples.labelled.texts_recur
        self.sample_size = sample_size(examples, settings.batch_size)

    def for_loss(self, examples: Examples) -> Examples:
        """Apply class weights, give the weights a mean of 1, and scale the targets."""
        weights, targets = examples.weights, examples.targets
        visits: Any = 1
        if self._balanced:  # the weights alone decide, so they make up for repeats
            visits = self.repeats(examples)
            counts = targets.sum(axis=1)
            per_row = (targets @ (1 / np.maximum(self.priors, 1e-9))) / np.maximum(counts, 1)
            weights = weights * np.where(counts, per_row, 1).astype(np.float32) / visits
        weights = weights / max(float(np.mean(weights * visits) / np.mean(visits)), 1e-30)
        return replace(examples, weights=weights, targets=self.task.for_loss(targets))

    def step_targets(self, targets: Floats, sampled: LabelSample | None) -> tuple[Floats, Floats]:
        """Return the smoothed targets, and the shift that is added to the scores before the loss.

        In a sampled softmax, each negative label stands in for unsampled ones, so the log of its
        sampling probability is subtracted from its score. Without sampling, the shift is one row
        that applies to the whole batch, unless some targets are not known.
        """
        is_unknown = np.isnan(targets)
        labels, chances = sampled or (slice(None), np.float32(1))
        shift = self.start[None, labels]
        if sampled:
            shift = np.asarray(shift - np.log(chances) * (1 - targets), np.float32)
        if self._settings.loss == "log":
            targets = self.task.smoothed(targets, self._floors[labels], chances)
        if is_unknown.any():
            return np.nan_to_num(targets), np.where(is_unknown, np.float32(_RULED_OUT), shift)
        return targets, shift

    def losses(self, keras: Any, targets: Any, scores: Any) -> Any:
        return self.task.loss(keras, self._settings.loss, targets, scores)

    def final_task(self, validated: Task) -> Task:
        """Return the task fitted to these rows, or the validated one if that has a cutoff."""
        return self.task if validated.cutoff is None else validated

    def finished(self, mlp: MLP, calibration: Calibration, validated: Task) -> MLP:
        """Fold the fixed bias, `start`, and the calibration into the last layer."""
        scale, shift, _, saturation = self.task.carried_over(calibration, validated)
        return mlp.rescaled(scale, scale * self.start + shift * self.direction, saturation)
