"""The Keras MLP and its training step.

The step returns the gradient for the MLP's input, from which the embedding table learns.
`Model.fit` cannot do that: it prefetches batches made from an outdated table.
"""

import re
from collections import deque
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np

from textnn.compiled import Floats
from textnn.devices import backend
from textnn.devices.backend import ArraySpec, keras
from textnn.model.mlp import MLP
from textnn.tasks import Task
from textnn.training.objective import Objective
from textnn.training.recipe import Settings
from textnn.training.sampled_softmax import Bank, LabelSample

ops = keras.ops
# This matches the paths of the weights and optimiser state that have a column for each label.
_BY_LABEL = re.compile("output|bypass")
_RECENT: deque["Network"] = deque(maxlen=4)
_BUILDING = Lock()


class Design(NamedTuple):
    """Everything that a compiled network depends on, and so its cache key."""

    device: str
    task: Task
    terms: int  # the width of the input from the table of terms,
    columns: int  # from the table of other columns,
    frozen: int  # and from pretrained vectors
    outputs: int  # fewer than the labels under sampled softmax
    labels: int
    # These are copied from the fields of `Settings` with the same names.
    hidden: tuple[int, ...]
    activation: str
    dropout: float
    l1: float
    l2: float
    initializer: str
    seed: int
    loss: str
    adversarial: float
    optimizer: str
    momentum: float

    @classmethod
    def of(cls, settings: Settings, objective: Objective, inputs: list[int], device: str) -> Self:
        labels = len(objective.priors)
        own: Any = device, objective.task, *inputs, objective.sample_size or labels, labels
        return cls(*own, *(getattr(settings, name) for name in cls._fields[len(own) :]))

    @property
    def inputs(self) -> int:
        return self.terms + self.columns + self.frozen


class Network:
    """One compiled step. Any number of runs use it at once, each with its own `Weights`."""

    @classmethod
    def of(cls, design: Design) -> "Network":
        """Compiling takes as long as training on a small file, so recent networks are kept."""
        with _BUILDING:
            network = next((known for known in _RECENT if known.design == design), None)
            if network is None:
                _RECENT.append(network := cls(design))
        return network

    def __init__(self, design: Design) -> None:
        self.design, inputs, outputs = design, design.inputs, design.outputs
        with backend.building(design.device):
            self.model = _build(design, outputs)
            self._weights = self.model.trainable_variables
            self._seeds = self.model.non_trainable_variables
            self._optimizer = _optimizer(design)
            self._optimizer.build(self._weights)
            variables = [*self._weights, *self._seeds, *self._optimizer.variables]
            shapes: list[Any] = [(None, inputs), (None, outputs), (None, outputs), (None,), ()]
            self.compiled = backend.compiled(self._step, [*map(ArraySpec, shapes)], variables)
            self.names = [".".join(variable.path.split("/")[-2:]) for variable in self._weights]
            self.banked = [
                at
                for at, variable in enumerate(variables)
                if outputs < design.labels and _BY_LABEL.search(variable.path)
            ]
            self.initial = [np.array(variable.numpy()) for variable in variables]
            if self.banked:
                for at in self.banked:  # the optimiser's initial state is the same for every label
                    first = self.initial[at][..., :1]
                    self.initial[at] = np.broadcast_to(first, (*first.shape[:-1], design.labels))
                whole = _build(design, design.labels).trainable_variables
                self.initial[: len(whole)] = [np.array(variable.numpy()) for variable in whole]

    def _step(self, inputs: Any, targets: Any, shift: Any, row_weights: Any, rate: Any) -> tuple:
        design = self.design
        weights, seeds = (
            [ops.convert_to_tensor(variable.value) for variable in variables]
            for variables in (self._weights, self._seeds)
        )

        def objective(values: list) -> tuple:
            scores, new_seeds, penalties = self.model.stateless_call(
                values[1:] or weights, seeds, values[0], training=True, return_losses=True
            )
            losses = design.task.loss(keras, design.loss, targets, scores + shift)
            return sum(penalties, ops.mean(losses * row_weights)), new_seeds

        if design.adversarial and design.terms:
            (uphill,) = backend.with_gradients(objective, [inputs])[2]
            # Perturb only the term embeddings. Frozen vectors cannot adapt, so a perturbation would
            # only drown their signal.
            learned = (np.arange(inputs.shape[1]) < design.terms).astype(np.float32)
            own, uphill = inputs * learned, uphill * learned
            # The batch's mean tells no class from another, so it must not enlarge the perturbation.
            length = ops.minimum(_lengths(own), _lengths(own - ops.mean(own, axis=0)))
            reach = design.adversarial * length
            inputs = inputs + reach * uphill / (_lengths(uphill) + 1e-12)
        loss, new_seeds, gradients = backend.with_gradients(objective, [inputs, *weights])
        self._optimizer.learning_rate = rate
        self._optimizer.apply(gradients[1:], self._weights)
        for variable, seed in zip(self._seeds, new_seeds, strict=True):
            variable.assign(seed)
        # Without tables the input's gradient goes unused, and the backend does not compute it.
        tabled = design.terms + design.columns
        return loss, gradients[0] if tabled else inputs[:, :0]


class Weights:
    """A run's state outside its tables: the MLP, its seeds and the optimiser's variables."""

    def __init__(self, network: Network, batch_rows: int) -> None:
        self.network, self._rows, design = network, batch_rows, network.design
        self.variables = [
            backend.variable(
                value[..., : design.outputs] if at in network.banked else value, design.device
            )
            for at, value in enumerate(network.initial)
        ]
        self._bank = Bank([(self.variables[at], network.initial[at]) for at in network.banked])

    @property
    def mlp(self) -> MLP:
        """A copy of the MLP with the current weights."""
        network = self.network
        arrays = {
            name: self._bank.whole(network.banked.index(at))
            if at in network.banked
            else np.array(self.variables[at].numpy())
            for at, name in enumerate(network.names)
        }
        return MLP(arrays, network.design.activation)

    def step(
        self,
        inputs: Floats,
        wanted: tuple[Floats, Floats],
        sampled: LabelSample | None,
        weights: Floats,
        rate: float,
    ) -> tuple[float, Floats]:
        """Train on a batch. Return the mean loss, and the summed loss's gradient for `inputs`.

        `wanted` comes from `Objective.step_targets`.
        """
        with keras.device(f"{self.network.design.device}:0"):
            if sampled:
                self._bank.lend(sampled)
            batch = *self._padded(inputs, *wanted, weights), np.array(rate, np.float32)
            loss, gradient = self.network.compiled(self.variables, *batch)
        return float(loss), np.asarray(gradient)[: len(inputs)] * np.float32(len(inputs))

    def _padded(self, *batch: Floats) -> tuple[Floats, ...]:
        """Pad a batch with zero-weight rows, if the backend would recompile for a new shape."""
        *arrays, weights = batch
        rows = self._rows = max(self._rows, len(weights))
        if not backend.COMPILES_EACH_SHAPE or rows == len(weights):
            return batch
        weights = np.pad(weights * (rows / len(weights)), (0, rows - len(weights)))
        inputs, targets, shift = (np.resize(array, (rows, array.shape[1])) for array in arrays)
        return inputs, targets, shift if len(arrays[-1]) > 1 else shift[:1], weights


def _lengths(rows: Any) -> Any:
    return ops.sqrt(ops.sum(rows * rows, axis=1, keepdims=True))


def _build(design: Design, outputs: int) -> Any:
    seeds = iter(np.random.default_rng(design.seed).integers(1, 2**30, 1000).tolist())
    penalised = design.l1 or design.l2

    def dense(name: str, units: int, **options: Any) -> Any:
        initializer = {"class_name": design.initializer, "config": {"seed": next(seeds)}}
        return keras.layers.Dense(
            units,
            name=name,
            dtype="float32",
            kernel_initializer=keras.initializers.get(initializer),
            kernel_regularizer=keras.regularizers.L1L2(design.l1, design.l2) if penalised else None,
            **options,
        )

    averages = hidden = keras.Input((design.inputs,), dtype="float32")
    for depth, units in enumerate(design.hidden):
        hidden = dense(f"hidden{depth}", units, activation=design.activation)(hidden)
        hidden = keras.layers.Dropout(design.dropout, seed=next(seeds), dtype="float32")(hidden)
    scores = dense("output", outputs)(hidden)
    if design.hidden and design.terms:
        # The table starts at zero, where ReLU units pass it no gradient.
        scores = scores + dense("bypass", outputs, use_bias=False)(averages)
    return keras.Model(averages, scores)


def _optimizer(design: Design) -> Any:
    config = {"momentum": float(design.momentum)} if design.optimizer == "sgd" else {}
    if design.outputs < design.labels and design.optimizer == "adam":
        config = {"beta_1": 0.5}  # a label's momentum must be spent before it leaves the sample
    return keras.optimizers.get({"class_name": design.optimizer, "config": config})
