"""The Keras MLP and its training step.

The step returns the gradient for the MLP's input, from which the embedding table learns.
`Model.fit` cannot do that: it prefetches batches made from an outdated table.
"""

from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Floats
from textnn.model.mlp import MLP
from textnn.training import backend
from textnn.training.backend import keras
from textnn.training.defaults import Settings
from textnn.training.objective import Objective

ops = keras.ops


class Weights(NamedTuple):
    """A run's state outside its table: the MLP, its seeds and the optimiser's variables."""

    values: list[np.ndarray]
    mlp: MLP


class Network:
    """One compiled step. Any number of runs take turns with it, each bringing its own weights."""

    def __init__(self, settings: Settings, objective: Objective, inputs: int, device: str) -> None:
        self.settings, self._objective, self._device = settings, objective, f"{device}:0"
        outputs = len(objective.priors)
        with keras.device(self._device):
            self.model = _build(settings, inputs, outputs)
            self._weights = self.model.trainable_variables
            self._seeds = self.model.non_trainable_variables
            self._optimizer = _optimizer(settings)
            self._optimizer.build(self._weights)
            self._variables = [*self._weights, *self._seeds, *self._optimizer.variables]
            shapes = [(None, inputs), (None, outputs), (None,), ()]
            self._compiled = backend.compiled(self._step, shapes, self._variables)
        self.initial = self.saved()

    def saved(self) -> Weights:
        """Copy the weights out of Keras."""
        values = [np.array(variable.numpy()) for variable in self._variables]
        names = (".".join(variable.path.split("/")[-2:]) for variable in self._weights)
        mlp = MLP(dict(zip(names, values, strict=False)), self.settings.activation)
        self._held: Weights | None = Weights(values, mlp)
        return self._held

    def take(self, weights: Weights) -> None:
        """Put a run's weights into Keras, ahead of its steps."""
        if weights is not self._held:
            with keras.device(self._device):
                for variable, value in zip(self._variables, weights.values, strict=True):
                    variable.assign(value)
        self._held = None

    def step(
        self, inputs: Floats, targets: Floats, weights: Floats, rate: float
    ) -> tuple[float, Floats]:
        """Learn from a batch. Return its mean loss, and its summed loss's gradient for `inputs`."""
        with keras.device(self._device):
            loss, gradient = self._compiled(inputs, targets, weights, np.array(rate, np.float32))
        return float(loss), np.asarray(gradient) * np.float32(len(inputs))

    def _step(self, inputs: Any, targets: Any, row_weights: Any, rate: Any) -> tuple:
        weights, seeds = (
            [ops.convert_to_tensor(variable.value) for variable in variables]
            for variables in (self._weights, self._seeds)
        )

        def objective(values: list) -> tuple:
            scores, new_seeds, penalties = self.model.stateless_call(
                values[1:] or weights, seeds, values[0], training=True, return_losses=True
            )
            losses = self._objective.losses(keras, targets, scores)
            return sum(penalties, ops.mean(losses * row_weights)), new_seeds

        if self.settings.adversarial and self.settings.features:
            (uphill,) = backend.with_gradients(objective, [inputs])[2]
            # Frozen vectors cannot adapt to a push, which would only drown them.
            learned = (np.arange(inputs.shape[1]) < self.settings.width).astype(np.float32)
            own, uphill = inputs * learned, uphill * learned
            # What all texts share tells no class from another, so it earns no push.
            length = ops.minimum(_lengths(own), _lengths(own - ops.mean(own, axis=0)))
            reach = self.settings.adversarial * length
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
