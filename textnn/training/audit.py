"""Scores each row with a model that trained on neither it, its near-duplicates nor its group."""

from dataclasses import replace
from typing import Any

import numpy as np

from textnn.data.examples import Examples
from textnn.evaluation.scores import Judged
from textnn.evaluation.suspects import Suspects
from textnn.model.model import Model
from textnn.support.errors import TextnnError
from textnn.support.options import TrainOptions
from textnn.support.progress import Progress
from textnn.support.threads import one_blas_thread
from textnn.training.columns import column_use
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.encoder_stage.fusion import with_encoder
from textnn.training.fitting import Plan, fit
from textnn.training.folds import FOLDS, Splitter
from textnn.training.inputs_stage import has_vectors_on_trial, try_columns, try_vectors
from textnn.training.learner import Learner
from textnn.training.sizes import is_large
from textnn.training.word_vectors import Vectors

_CALIBRATION_ROWS = 500  # of each fold


def suspects(
    examples: Examples,
    options: TrainOptions,
    vectors: Vectors | None,
    progress: Progress,
    encodings: Encodings | None = None,
) -> Suspects:
    folds = 3 if is_large(examples) else FOLDS
    splitter = Splitter(examples, options.seed)
    split, held = splitter.every_row(folds, _CALIBRATION_ROWS)
    if split is None or len(examples) < 2 * folds:
        raise TextnnError(
            f"an audit needs at least {2 * folds} rows with different texts, in several groups"
        )
    use = column_use(examples, options.seed)
    learner = Learner.of(examples, options, vectors, use.predictive)
    doubt = np.zeros(len(examples))
    suggested: list[Any] = [None] * len(examples)

    def work(device: str) -> None:
        if encodings:
            encodings.move_to(device)
        chosen = learner
        # The trials run on the split of `train`, so that both commands keep the same inputs.
        if has_vectors_on_trial(learner, vectors) or use.doubtful:
            usual = splitter.split(None)
            tried = try_vectors(Plan.of(learner, usual, not usual), vectors, device, progress)
            chosen = try_columns(tried, use.doubtful, progress).plan.learner
        chosen = chosen.changed(options=replace(options, early_stopping=False))
        fast = fit(Plan.of(chosen, split, with_final=False), device, progress)
        models = with_encoder(fast, encodings, progress).fold_models()
        for model, rows in zip(models, held, strict=True):
            for part in model.slices(examples.texts[rows]):
                doubt[rows[part]], answers = _judge(model, examples[rows[part]])
                for row, answer in zip(rows[part].tolist(), answers, strict=True):
                    suggested[row] = answer

    from textnn.devices.backend import on_device  # imports Keras, so check the input first

    with one_blas_thread():
        on_device(options.device, progress.say, work)
    return Suspects(examples, learner.objective.task, doubt, suggested)


def _judge(model: Model, examples: Examples) -> tuple[np.ndarray, list[Any]]:
    outputs, task = model.outputs(examples.texts), model.task
    predicted = Judged.of(examples, [outputs], task).predicted
    answers = predicted.tolil().rows if task.has_labels else predicted[:, 0]
    return task.doubts(outputs.values, examples.dense_targets()), answers.tolist()
