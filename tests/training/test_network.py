"""Each option does what it says, and the stored model computes what Keras does."""

import re
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from conftest import ROOT, examples_of, sample

from textnn.devices.backend import keras
from textnn.model.model import dumps, loads
from textnn.support.options import TrainOptions
from textnn.support.progress import SILENT
from textnn.support.threads import side_by_side
from textnn.tasks import Calibration
from textnn.training.fitting import Plan, fit
from textnn.training.learner import Learner

TEXTS, LABELS = sample()
TEST_TEXTS, TEST_LABELS = sample("test.tsv")


def trained(**options):
    """Train, check the stored model against Keras, and return both."""
    learner = learner_for(**options)
    fitted = fit(Plan.of(learner, None), "cpu", SILENT)
    (run,), history = fitted.runs, fitted.history
    task, start = learner.objective.task, learner.objective.start
    model = loads(dumps(learner.model(run, task, Calibration())))
    network = run.weights.network
    own = [*network._weights, *network._seeds, *network._optimizer.variables]
    for variable, value in zip(own, run.weights.variables, strict=True):
        variable.assign(value)  # runs start from copies, so this changes none of them
    scores = keras.ops.convert_to_numpy(network.model(model.transform(TEST_TEXTS)))
    assert np.allclose(model.predict_proba(TEST_TEXTS), task.link(scores + start), atol=1e-5)
    # Folding n-grams into words and rounding to int8 change next to nothing.
    (in_training,) = run.scored(learner.examples.texts)
    assert np.allclose(model.predict_proba(TEXTS), task.link(in_training.scores + start), atol=0.02)
    return replace(model, about=replace(model.about, history=history)), network


def learner_for(**options):
    rows = [(label,) for label in LABELS]
    examples = examples_of(TEXTS, rows, options.get("task"))
    return Learner(examples, TrainOptions(**{"epochs": 5} | options), None)


def test_runs_that_share_a_network_learn_what_they_would_alone(plain):
    learner = learner_for()
    mine, other = (learner.run(learner.vocabulary(learner.examples), "cpu") for _ in range(2))
    assert mine.weights.network is other.weights.network
    for span in map(learner.span, range(1, 6)):
        jobs = (mine, learner.examples), (other, learner.examples[:100])
        side_by_side([partial(run.epoch, rows, span) for run, rows in jobs], lambda _: None)
    assert np.array_equal(
        mine.weights.mlp.arrays["output.kernel"], plain.mlp.arrays["output.kernel"]
    )


def accuracy(model):
    return np.mean(model.classes_[model.predict_proba(TEST_TEXTS).argmax(1)] == TEST_LABELS)


def last_loss(model):
    return model.about.history[-1]["loss"]


@pytest.fixture(scope="module")
def plain():
    return trained()[0]


@pytest.mark.parametrize(("hidden", "layers"), [((), [6]), ((16, 8), [16, 8, 6, 6])])
def test_hidden_layers(hidden, layers):
    model, _ = trained(hidden=hidden, width=24)
    kernels = sorted(item for item in model.mlp.arrays.items() if item[0].endswith("kernel"))
    assert sorted(kernel.shape[1] for _, kernel in kernels) == sorted(layers)
    assert model.averages[0].width == 24
    assert accuracy(model) > 0.6


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_activations(activation):
    model, network = trained(activation=activation)
    assert network.model.get_layer("hidden0").activation.__name__ == activation
    assert accuracy(model) > 0.6


def test_initializer():
    kernel = trained(initializer="orthogonal", learning_rate=0, width=64, hidden=(64,))[
        0
    ].mlp.arrays["hidden0.kernel"]
    assert np.allclose(kernel.T @ kernel, np.eye(64), atol=1e-4)


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("loss", ["hinge", "perceptron"])
def test_margin_losses(task, loss):
    model, _ = trained(task=task, loss=loss, epochs=10, adversarial=0, word_dropout=0, dropout=0)
    assert last_loss(model) < 0.02  # unlike smoothed log loss, these reach zero
    assert accuracy(model) > 0.4


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad", "adadelta", "rmsprop"])
def test_optimizers(optimizer):
    model, network = trained(optimizer=optimizer)
    assert type(network._optimizer).__name__.lower() == optimizer
    assert accuracy(model) > 0.6


@pytest.mark.parametrize(
    "slower",
    [
        {"embedding_rate": 0.003},
        {"epochs": 1},
        {"dropout": 0.95},
        {"word_dropout": 0.9},
        {"adversarial": 0.6},
        {"label_smoothing": 0.5},
    ],
)
def test_options_that_raise_the_training_loss(plain, slower):
    assert last_loss(trained(**slower)[0]) > 1.05 * last_loss(plain)


def test_rate_and_momentum_set_how_far_weights_move():
    def travel(**options):
        return np.abs(
            trained(optimizer="sgd", epochs=1, **options)[0].mlp.arrays["output.bias"]
        ).sum()

    slow = travel(learning_rate=1e-4, momentum=0)
    assert travel(learning_rate=1e-3, momentum=0) == pytest.approx(10 * slow, rel=0.1)
    assert travel(learning_rate=1e-4, momentum=0.9) > 2 * slow


@pytest.mark.parametrize(("decay", "left"), [("none", 1), ("linear", 0.25), ("cosine", 0.1464)])
def test_decay_and_full_batches(decay, left):
    _, network = trained(decay=decay, batch_size=0, epochs=4, learning_rate=0.01)
    assert network._optimizer.iterations.numpy() == 4
    assert float(network._optimizer.learning_rate) == pytest.approx(0.01 * left, rel=1e-3)


def test_batches_of_one_row():
    assert trained(batch_size=1, epochs=1)[1]._optimizer.iterations.numpy() == 360


@pytest.mark.parametrize("penalty", [{"l1": 1e-3}, {"l2": 1e-2}])
def test_penalties_shrink_the_weights(plain, penalty):
    sizes = [np.abs(m.mlp.arrays["hidden0.kernel"]).mean() for m in (trained(**penalty)[0], plain)]
    assert sizes[0] < sizes[1] / 2


@pytest.mark.parametrize(
    ("features", "sees_order", "sees_spelling"),
    [("words", False, False), ("pairs", True, False), ("chars", False, True)],
)
def test_features(features, sees_order, sees_spelling):
    model, _ = trained(features=features, epochs=1)
    ordered, swapped, misspelt = model.transform(["my order", "order my", "paswords"])
    assert (not np.allclose(ordered, swapped, atol=1e-6), misspelt.any()) == (
        sees_order,
        sees_spelling,
    )


def test_the_page_on_hidden_layers_is_true(cli):
    page = (ROOT / "docs/training.md").read_text()
    writing, *trainings = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    subprocess.run(writing, shell=True, check=True)
    all_right = []
    for commands in trainings:
        train, evaluate = (line.split()[1:] for line in commands.splitlines())
        cli(*train)
        all_right.append("accuracy          1.0000" in cli(*evaluate).stdout)
    assert all_right == [False, True, True]
