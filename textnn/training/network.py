"""The Keras MLP and its training step.

The step returns the gradient for the MLP's input, from which the embedding table learns.
`Model.fit` cannot do that: it prefetches batches made from an outdated table.
"""

from typing import Any

import numpy as np

from textnn.compiled import Floats
from textnn.model.mlp import MLP
from textnn.training import backend
from textnn.training.backend import keras
from textnn.training.defaults import Settings

ops = keras.ops


class Network:
    """One compiled step, which serves any number of training runs, one after another."""

    def __init__(self, settings: Settings, inputs: int, shift: Floats, device: str) -> None:
        """`shift` is added to the scores in training."""
        self.settings, self._shift, self._device = settings, shift, f"{device}:0"
        with keras.device(self._device):
            self.model = _build(settings, inputs, len(shift))
            self._weights = self.model.trainable_variables
            self._seeds = self.model.non_trainable_variables
            self._optimizer = _optimizer(settings)
            self._optimizer.build(self._weights)
            variables = [*self._weights, *self._seeds, *self._optimizer.variables]
            self._start = [(variable, variable.numpy()) for variable in variables]
            shapes = [(None, inputs), (None, len(shift)), (None,), ()]
            self._compiled = backend.compiled(self._step, shapes, variables)

    def reset(self) -> None:
        with keras.device(self._device):
            for variable, value in self._start:
                variable.assign(value)

    def step(
        self, inputs: Floats, targets: Floats, weights: Floats, rate: float
    ) -> tuple[float, Floats]:
        """Learn from a batch. Return its mean loss, and its summed loss's gradient for `inputs`."""
        with keras.device(self._device):
            loss, gradient = self._compiled(inputs, targets, weights, np.array(rate, np.float32))
        return float(loss), np.asarray(gradient) * np.float32(len(inputs))

    def export(self) -> MLP:
        """Copy the weights out of Keras."""
        arrays = {".".join(v.path.split("/")[-2:]): np.array(v.numpy()) for v in self._weights}
        return MLP(arrays, self.settings.activation)

    def _step(self, inputs: Any, targets: Any, row_weights: Any, rate: Any) -> tuple:
        weights, seeds = (
            [ops.convert_to_tensor(variable.value) for variable in variables]
            for variables in (self._weights, self._seeds)
        )

        def objective(values: list) -> tuple:
            scores, new_seeds, penalties = self.model.stateless_call(
                values[1:] or weights, seeds, values[0], training=True, return_losses=True
            )
            losses = _losses(self.settings, targets, scores + self._shift)
            return sum(penalties, ops.mean(losses * row_weights)), new_seeds

        if self.settings.adversarial and self.settings.features:
            (uphill,) = backend.with_gradients(objective, [inputs])[2]
            # Frozen vectors cannot adapt to a push, which would only drown them.
            learned = (np.arange(inputs.shape[1]) < self.settings.width).astype(np.float32)
            uphill, reach = uphill * learned, self.settings.adversarial * _lengths(inputs * learned)
            inputs = inputs + reach * uphill / (_lengths(uphill) + 1e-12)
        loss, new_seeds, gradients = backend.with_gradients(objective, [inputs, *weights])
        self._optimizer.learning_rate = rate
        self._optimizer.apply(gradients[1:], self._weights)
        for variable, seed in zip(self._seeds, new_seeds, strict=True):
            variable.assign(seed)
        return loss, gradients[0]


def _lengths(rows: Any) -> Any:
    return ops.sqrt(ops.sum(rows * rows, axis=1, keepdims=True))


def _build(settings: Settings, inputs: int, outputs: int) -> Any:
    seeds = iter(np.random.default_rng(settings.seed).integers(1, 2**30, 1000).tolist())
    penalised = settings.l1 or settings.l2

    def dense(name: str, units: int, **options: Any) -> Any:
        initializer = {"class_name": settings.initializer, "config": {"seed": next(seeds)}}
        return keras.layers.Dense(
            units,
            name=name,
            dtype="float32",
            kernel_initializer=keras.initializers.get(initializer),
            kernel_regularizer=keras.regularizers.L1L2(settings.l1, settings.l2)
            if penalised
            else None,
            **options,
        )

    averages = hidden = keras.Input((inputs,), dtype="float32")
    for depth, units in enumerate(settings.hidden):
        hidden = dense(f"hidden{depth}", units, activation=settings.activation)(hidden)
        hidden = keras.layers.Dropout(settings.dropout, seed=next(seeds), dtype="float32")(hidden)
    scores = dense("output", outputs)(hidden)
    if settings.hidden and settings.features:
        # The table starts at zero, where ReLU units pass it no gradient.
        scores = scores + dense("bypass", outputs, use_bias=False)(averages)
    return keras.Model(averages, scores)


def _optimizer(settings: Settings) -> Any:
    config = {"momentum": float(settings.momentum)} if settings.optimizer == "sgd" else {}
    return keras.optimizers.get({"class_name": settings.optimizer, "config": config})


def _losses(settings: Settings, targets: Any, scores: Any) -> Any:
    """Return each row's loss; in a multi-label task, summed over the labels."""
    smoothed = {"from_logits": True, "label_smoothing": float(settings.label_smoothing)}
    if settings.task == "regression":
        return keras.losses.mean_squared_error(targets, scores)
    if settings.task == "multiclass":
        if settings.loss == "log":
            return keras.losses.categorical_crossentropy(targets, scores, **smoothed)
        if settings.loss == "hinge":
            return keras.losses.categorical_hinge(targets, scores)
        return ops.max(scores, axis=1) - ops.sum(targets * scores, axis=1)
    labels, signs = scores.shape[1], 2 * targets - 1
    if settings.loss == "log":
        return labels * keras.losses.binary_crossentropy(targets, scores, **smoothed)
    if settings.loss == "hinge":
        return labels * keras.losses.hinge(signs, scores)
    return ops.sum(ops.maximum(-signs * scores, 0.0), axis=1)
