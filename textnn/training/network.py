"""The Keras MLP and its training step.

The step returns the gradient for the MLP's input, from which the embedding table learns.
`Model.fit` cannot do that: it prefetches batches made from an outdated table.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from textnn.compiled import Floats
from textnn.devices import backend
from textnn.devices.backend import Spec, keras
from textnn.model.mlp import MLP
from textnn.training.defaults import Settings
from textnn.training.objective import Objective
from textnn.training.sampled_softmax import Bank, LabelSample

ops = keras.ops
_BY_LABEL = re.compile("output|bypass")  # in the paths of those layers' weights and optimiser state


class Weights(NamedTuple):
    """A run's state outside its table: the MLP, its seeds and the optimiser's variables."""

    values: list[np.ndarray]
    mlp: MLP


class Network:
    """One compiled step. Any number of runs take turns with it, each bringing its own weights."""

    def __init__(self, settings: Settings, objective: Objective, inputs: int, device: str) -> None:
        self.settings, self.objective, self._device = settings, objective, f"{device}:0"
        labels = len(objective.priors)
        outputs = objective.sample_size or labels
        self._rows = min(settings.batch_size or objective.rows, objective.rows)
        with backend.building(device):
            self.model = _build(settings, inputs, outputs)
            self._weights = self.model.trainable_variables
            self._seeds = self.model.non_trainable_variables
            self._optimizer = _optimizer(settings, outputs < labels)
            self._optimizer.build(self._weights)
            self._variables = [*self._weights, *self._seeds, *self._optimizer.variables]
            shapes: list[Any] = [(None, inputs), (None, outputs), (None, outputs), (None,), ()]
            self._compiled = backend.compiled(self._step, [*map(Spec, shapes)], self._variables)
            self._banked = [
                at
                for at, variable in enumerate(self._variables)
                if outputs < labels and _BY_LABEL.search(variable.path)
            ]
            values = [np.array(variable.numpy()) for variable in self._variables]
            if self._banked:
                for at in self._banked:  # the optimiser starts every label alike
                    values[at] = values[at][..., :1].repeat(labels, -1)
                whole = _build(settings, inputs, labels).trainable_variables
                values[: len(whole)] = [np.array(variable.numpy()) for variable in whole]
        self.initial = self._named(values)
        self._held: Weights | None = None

    def saved(self) -> Weights:
        """Copy the weights out of Keras."""
        values = [np.array(variable.numpy()) for variable in self._variables]
        for at, value in zip(self._banked, self._bank.values(), strict=True):
            values[at] = value
        self._held = self._named(values)
        return self._held

    def _named(self, values: list[np.ndarray]) -> Weights:
        names = (".".join(variable.path.split("/")[-2:]) for variable in self._weights)
        mlp = MLP(dict(zip(names, values, strict=False)), self.settings.activation)
        return Weights(values, mlp)

    def take(self, weights: Weights) -> None:
        """Put a run's weights into Keras, ahead of its steps."""
        if weights is not self._held:
            with keras.device(self._device):
                for at, variable in enumerate(self._variables):
                    if at not in self._banked:
                        variable.assign(weights.values[at])
            self._bank = Bank([(self._variables[at], weights.values[at]) for at in self._banked])
        self._held = None

    def step(
        self,
        inputs: Floats,
        targets: Floats,
        sampled: LabelSample | None,
        weights: Floats,
        rate: float,
    ) -> tuple[float, Floats]:
        """Learn from a batch. Return its mean loss, and its summed loss's gradient for `inputs`."""
        with keras.device(self._device):
            if sampled:
                self._bank.lend(sampled)
            wanted = self.objective.step_targets(targets, sampled)
            batch = self._padded(inputs, *wanted, weights)
            loss, gradient = self._compiled(*batch, np.array(rate, np.float32))
        return float(loss), np.asarray(gradient)[: len(inputs)] * np.float32(len(inputs))

    def _padded(self, *batch: Floats) -> tuple[Floats, ...]:
        """Where each shape is compiled anew, fill a batch up with copies that have no weight."""
        *arrays, weights = batch
        self._rows = max(self._rows, len(weights))
        if not backend.COMPILES_EACH_SHAPE or self._rows == len(weights):
            return batch
        weights = np.pad(weights * (self._rows / len(weights)), (0, self._rows - len(weights)))
        return *(np.resize(array, (self._rows, array.shape[1])) for array in arrays), weights

    def _step(self, inputs: Any, targets: Any, shift: Any, row_weights: Any, rate: Any) -> tuple:
        weights, seeds = (
            [ops.convert_to_tensor(variable.value) for variable in variables]
            for variables in (self._weights, self._seeds)
        )

        def objective(values: list) -> tuple:
            scores, new_seeds, penalties = self.model.stateless_call(
                values[1:] or weights, seeds, values[0], training=True, return_losses=True
            )
            losses = self.objective.losses(keras, targets, scores + shift)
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


def _optimizer(settings: Settings, is_sampled: bool) -> Any:
    config = {"momentum": float(settings.momentum)} if settings.optimizer == "sgd" else {}
    if is_sampled and settings.optimizer == "adam":
        config = {"beta_1": 0.5}  # a label's momentum must be spent before it leaves the sample
    return keras.optimizers.get({"class_name": settings.optimizer, "config": config})
