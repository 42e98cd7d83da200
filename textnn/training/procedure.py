"""From examples to a model: validate, choose, then learn from every row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from textnn.data.examples import Examples
from textnn.evaluation.record import with_validation
from textnn.model.model import Model
from textnn.options import TrainOptions
from textnn.progress import Progress
from textnn.tasks import Calibration
from textnn.threads import in_background, one_blas_thread
from textnn.training.choice import Tried, best_of, candidates
from textnn.training.defaults import is_large
from textnn.training.encodings import Encodings
from textnn.training.folds import Split, Splitter
from textnn.training.fusion import SecondStage
from textnn.training.learner import Learner
from textnn.training.outcome import Outcome
from textnn.training.run import Run
from textnn.training.vocabulary import Learned
from textnn.training.word_vectors import Vectors, left_out

_CLOSING_SPAN = (0.75, 1.0)


class Given(NamedTuple):
    """Validation rows of the user's own."""

    scored: Examples
    refit: Examples | None = None  # the rows to learn from afterwards


@dataclass(frozen=True)
class _Prepared:
    split: Split | None
    remarks: list[str]
    vocabularies: list[Learned | None]  # one a fold
    closes: bool  # the fold's run becomes the model, after a pass over the rows that it missed


class Lessons(NamedTuple):
    """What a model learns from, and how."""

    examples: Examples
    options: TrainOptions
    vectors: Vectors | None = None
    valid: Given | None = None
    encodings: Encodings | None = None


class Procedure:
    """Examples with guessed rows bring their own `split`, since those must never be scored."""

    def __init__(self, lessons: Lessons, progress: Progress, split: Split | None = None) -> None:
        self.examples, self.options, vectors, self.valid, self.encodings = lessons
        self.progress, self._split = progress, split
        self.learners = candidates(self.examples, self.options, vectors)
        # Grouping and counting release the GIL, so they overlap the slow import of Keras.
        self._prepared = in_background(self._prepare)
        self._whole = in_background(self._whole_vocabulary)

    def run(self, work: Callable[[str], Model] | None = None) -> Model:
        """Give `work` the device to train on. By default it validates and finishes."""
        from textnn.training.backend import on_device

        work = work or (lambda device: self.finished(self.validated(device), device))
        with one_blas_thread():
            model = on_device(self.options.device, self.progress.say, work)
        return self.encodings.released(model) if self.encodings else model

    def validated(self, device: str) -> Outcome | None:
        prepared = self._prepared.result()
        for remark in prepared.remarks:
            self.progress.say(remark)
        if self.options.holdout == 0 and not self.valid and self.examples.guessed is None:
            self.progress.say("No rows held out: no validation score, and no calibration")
        if not (split := prepared.split):
            if len(self.learners) > 1 and (vectors := self.learners[0].vectors):
                self.progress.say(left_out(vectors.name, "cannot be tested on so few rows"))
            return None
        tried = best_of(self.learners, prepared.vocabularies, split, device, self.progress)
        if self.options.holdout == 0 and not self.valid:
            self.learners = [tried.learner]
            return None
        return Outcome(split, tried).fused(self.encodings, self.options, device, self.progress)

    def finished(self, outcome: Outcome | None, device: str) -> Model:
        if outcome is None:
            return self._unvalidated(self.learners[-1], device)
        split, validation = outcome.split, outcome.tried.validation
        learner, run = self._final(outcome.tried, self._prepared.result(), device)
        model = learner.model(run, validation.task, validation.calibration)
        options = {**model.about.options, "device": device, "holdout": split.share}
        about = replace(
            model.about, options=options, epochs=validation.epoch, history=validation.history
        )
        model = replace(model, about=about)
        if outcome.stage:
            model = outcome.stage.finished(model, learner.examples, outcome.fusion, device)
        return with_validation(model, outcome.judged, len(split.folds))

    def _prepare(self) -> _Prepared:
        learner, holdout = self.learners[0], self.options.holdout
        if self.valid:
            split = self._split or Split.given(self.examples, self.valid.scored)
            return _Prepared(split, [], [learner.vocabulary(self.examples)], closes=False)
        if self.examples.guessed is not None or (holdout == 0 and len(self.learners) == 1):
            folds = self._split.folds if self._split else ()
            vocabularies = [learner.vocabulary(fold.training) for fold in folds]
            return _Prepared(self._split, [], vocabularies, closes=False)
        splitter = Splitter(self.examples, self.options.seed)
        own = splitter.split(holdout or None)  # vectors on trial need a split in any case
        remarks = list(splitter.remarks()) if own and holdout != 0 else []
        if own is None and holdout != 0:
            remarks.append(f"{splitter.obstacle(holdout)}: no validation score, and no calibration")
        closes = own is not None and holdout != 0 and is_large(self.examples)
        vocabularies = [
            learner.vocabulary(self.examples if closes else fold.training, fold.training)
            for fold in (own.folds if own else ())
        ]
        return _Prepared(own, remarks, vocabularies, closes)

    def _whole_vocabulary(self) -> Learned | None:
        prepared = self._prepared.result()
        if self.valid or prepared.closes:
            return prepared.vocabularies[0]
        return self.learners[0].vocabulary(self.examples)

    def _final(self, tried: Tried, prepared: _Prepared, device: str) -> tuple[Learner, Run]:
        """Return a run that has learned from every row, for the best number of epochs."""
        learner, validation = tried.learner, tried.validation
        if self.valid and self.valid.refit:
            tried.runs.clear()
            settled = TrainOptions(**learner.settings.options())
            learner = Learner(self.examples.followed_by(self.valid.refit), settled, learner.vectors)
            (run,) = learner.runs([learner.vocabulary(learner.examples)], device)
        elif validation.is_latest and (self.valid or prepared.closes):
            if prepared.split and prepared.closes:
                self._close(learner, tried.runs[0], ~prepared.split.folds[0].trained)
            return learner, tried.runs[0]
        else:
            network = tried.runs[0].network
            tried.runs.clear()  # frees their tables
            run = Run(network, self._whole.result(), learner.frozen)
        learner.learn_all(run, validation.epoch, self.progress)
        return learner, run

    def _close(self, learner: Learner, run: Run, missed: np.ndarray) -> None:
        # Others mixed in keep the missed rows from counting for more than the rest.
        others = np.random.default_rng(self.options.seed).random(len(missed)) < 2 * missed.mean()
        rows = learner.objective.for_loss(self.examples[missed | others])
        run.epoch(rows, _CLOSING_SPAN, lambda _: None)

    def _unvalidated(self, learner: Learner, device: str) -> Model:
        (run,) = learner.runs([self._whole.result()], device)
        history = learner.learn_all(run, learner.settings.epochs, self.progress)
        model = learner.model(run, learner.objective.task, Calibration())
        options = {**model.about.options, "device": device}
        model = replace(model, about=replace(model.about, options=options, history=history))
        if self.encodings:
            stage = SecondStage(self.encodings, self.examples, self.options, self.progress)
            model = stage.finished(model, self.examples, None, device)
        return model
