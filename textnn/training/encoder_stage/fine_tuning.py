"""Fine-tunes the encoder under a linear head, which is discarded afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, isfinite
from time import thread_time
from typing import Any, Self

import numpy as np

from textnn.averages.contextual import ContextualAverage, openings
from textnn.data.examples import Examples
from textnn.devices import backend
from textnn.devices.backend import ArraySpec, keras
from textnn.encoder.encoder import Encoder
from textnn.encoder.keras_graph import Transformer
from textnn.encoder.packing import Shape
from textnn.encoder.pieces import cut
from textnn.model.mlp import MLP
from textnn.support.progress import SILENT, Progress, counted
from textnn.support.threads import ahead, cores
from textnn.text.texts import Texts
from textnn.training.learner import Learner
from textnn.training.objective import Objective

ops = keras.ops
# These suit an encoder of the usual width. A wider one gets a lower rate, and smaller batches
# because it needs more memory.
_USUAL_WIDTH, _RATE, _MOST_BATCH_TOKENS = 384, 1e-4, 4096
_PRE_NORM_PACE = 2  # ModernBERT's authors fine-tune it at a higher rate than BERT's do
_BATCH_TEXTS, _LEAST_BATCH_TOKENS = 32, 512
_STEPS, _LEAST_PASSES, _MOST_PASSES = 500, 2, 6
_WARM_UP = 0.1  # of the steps
_HEAD_PACE = 10  # the linear head's learning rate, as a multiple of the encoder's
_WHOLE_TEXTS = 0.99  # the share of texts that fit a packed row; the longer ones are truncated
_OVERHEAD = 1.6  # a step's time, over that of its matrix products at full speed on every core


@dataclass(frozen=True)
class Schedule:
    """The batches of a whole run."""

    shape: Shape
    ids: list[np.ndarray]  # of each text
    rows: list[list[int]]  # the texts in each packed row, pass after pass
    passes: int

    @classmethod
    def of(cls, encoder: Encoder, strings: list[str], seed: int) -> Self:
        whole = list(encoder.token_ids(strings))
        lengths = np.array(list(map(len, whole)))
        length = min(32 * max(ceil(np.quantile(lengths, _WHOLE_TEXTS) / 32), 2), encoder.max_tokens)
        ids, lengths = (
            [np.array(cut(own, length), np.int32) for own in whole],
            lengths.clip(0, length),
        )
        most = _MOST_BATCH_TOKENS * min(_USUAL_WIDTH / encoder.width, 1)
        tokens = min(max(_BATCH_TEXTS * lengths.mean(), _LEAST_BATCH_TOKENS), most)
        shape, random = Shape(max(round(tokens / length), 1), length), np.random.default_rng(seed)
        passes = int(np.clip(ceil(_STEPS * tokens / lengths.sum()), _LEAST_PASSES, _MOST_PASSES))
        rows = []
        for _ in range(passes):
            order = random.permutation(len(ids))
            filled = [order[row].tolist() for row in shape.filled_rows(lengths[order])]
            rows += [filled[at] for at in random.permutation(len(filled))]
        return cls(shape, ids, rows, passes)

    @property
    def steps(self) -> int:
        return ceil(len(self.rows) / self.shape.rows)


def time_on_cpu(encoder: Encoder, texts: Texts) -> str:
    """Estimate the time of fine-tuning on these texts, from the speed of one matrix product."""
    schedule, width = Schedule.of(encoder, openings(texts, encoder), 0), encoder.width
    square, start = np.ones((1024, 1024), np.float32), thread_time()
    square @ square  # on one thread, since training holds BLAS to that
    products_a_second = cores() * len(square) ** 3 / (thread_time() - start + 1e-6)
    weights = sum(array.size for name, array in encoder.state()[1].items() if name[0].isdigit())
    a_token = 3 * (weights + encoder.facts.layers * width * 2 * schedule.shape.length)
    seconds = _OVERHEAD * a_token * schedule.shape.length * len(schedule.rows) / products_a_second
    if seconds >= 2 * 3600:
        return counted(round(seconds / 3600), "hour")
    return counted(ceil(seconds / 60), "minute")


def fine_tuned(second: Learner, rows: Examples, device: str, progress: Progress) -> Encoder | None:
    """Return the encoder fine-tuned on these rows, or None if training diverged.

    `second` is the learner of the MLP that reads the frozen encoder.
    """
    average = second.frozen
    assert isinstance(average, ContextualAverage)
    encoder, (head, objective) = average.encoder, _probe(second, rows, device)
    rows = second.for_loss(rows)
    schedule = Schedule.of(encoder, openings(rows.texts, encoder), second.settings.seed)
    shape, steps = schedule.shape, schedule.steps
    progress.say(
        f"Fine-tuning {encoder.name} on {counted(len(rows), 'row')}, {schedule.passes} times over"
    )
    transformer = Transformer(encoder.facts, encoder.unrounded(), encoder.end_mark, device)
    peak = _RATE * min(_USUAL_WIDTH / encoder.width, 1) ** 1.75
    peak *= _PRE_NORM_PACE if encoder.facts.pre_norm else 1

    def batches() -> Iterator[tuple[np.ndarray, ...]]:
        for packed, texts, slots in shape.batches(schedule.rows, schedule.ids):
            targets = np.zeros((shape.rows * shape.slots, len(objective.priors)), np.float32)
            weights, own = np.zeros(len(targets), np.float32), rows[texts]
            targets[slots] = own.dense_shares()
            weights[slots] = own.weights * steps / (schedule.passes * len(rows))
            targets, shift = objective.step_targets(targets, None)
            yield *transformer.inputs(packed), targets, shift + 0 * targets, weights

    with keras.device(f"{device}:0"), progress.bar("fine-tuning", steps, " steps") as advance:
        step, last_loss = _compiled(transformer, shape, average, head, objective, device), 0.0
        for done, batch in enumerate(ahead(batches(), 4)):
            share = (done + 0.5) / steps
            rate = peak * min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))
            loss = step(*batch, np.array(rate, np.float32))
            # Check the previous step's loss, since reading this one's would wait for the GPU.
            if not isfinite(last_loss):
                return None
            last_loss = loss if device == "gpu" else float(loss)
            advance(1)
    learned = dict(transformer.learned())
    is_sound = all(np.isfinite(array).all() for array in learned.values())
    return encoder.with_weights(learned.items()) if is_sound else None


def _probe(second: Learner, rows: Examples, device: str) -> tuple[MLP, Objective]:
    """Fit the linear head on the frozen encoder first. A random head would damage its features."""
    linear = second.changed(options=replace(second.options, hidden=(), learning_rate=0.01))
    run = linear.trained(linear.run(None, device), rows, linear.settings.epochs, SILENT)
    return run.weights.mlp, linear.objective


def _compiled(
    transformer: Transformer,
    shape: Shape,
    average: ContextualAverage,
    head: MLP,
    objective: Objective,
    device: str,
) -> Any:
    """Return the step, which takes a batch and a rate, and gives the loss."""
    own = {name: variable for name, variable in transformer.variables.items() if variable.trainable}
    linear = [
        backend.variable(head.arrays[f"output.{part}"] / _HEAD_PACE, device)
        for part in ("kernel", "bias")
    ]
    learning = [*own.values(), *linear]
    optimizer = keras.optimizers.AdamW(weight_decay=0.01, epsilon=1e-8, global_clipnorm=1.0)
    optimizer.build(learning)

    def step(*batch: Any) -> Any:
        *inputs, targets, shift, weights, rate = batch

        def loss_of(values: list) -> tuple:
            *layers, kernel, bias = values
            pooled = transformer.pooled(shape, dict(zip(own, layers, strict=True)), *inputs)
            scores = ops.matmul((pooled - average.centre) * average.gain, kernel) + bias
            losses = objective.losses(keras, targets, _HEAD_PACE * scores + shift)
            return ops.sum(losses * weights), None

        values = [ops.convert_to_tensor(variable.value) for variable in learning]
        loss, _, gradients = backend.with_gradients(loss_of, values)
        optimizer.learning_rate = rate
        optimizer.apply(gradients, learning)
        return loss

    slots = shape.rows * shape.slots
    by_label = ArraySpec((slots, len(objective.priors)))
    specs = [
        *transformer.specs(shape),
        by_label,
        by_label,
        ArraySpec((slots,)),
        ArraySpec(()),
    ]
    variables = [*transformer.variables.values(), *linear, *optimizer.variables]
    return partial(backend.compiled(step, specs, variables), variables)
