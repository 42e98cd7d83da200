"""Learns from a corpus too: guesses for its texts become rows, which stay only if they help."""

from dataclasses import replace
from functools import partial

import numpy as np

from textnn.data.corpus import Corpus
from textnn.model.about import CorpusUse
from textnn.model.model import Model
from textnn.progress import Progress, counted
from textnn.training.choice import is_clear
from textnn.training.encodings import Encodings
from textnn.training.fusion import SecondStage
from textnn.training.outcome import Outcome
from textnn.training.procedure import Lessons, Procedure

LEAST_TEXTS = 20
_HELP_ERRORS = 1.0  # standard errors by which the corpus must lower the squared error


def train(lessons: Lessons, corpus: Corpus, helper: Encodings | None, progress: Progress) -> Model:
    """The encoder in `helper` has a part in the guesses, even if the model is not to hold it."""
    plain = Procedure(lessons, progress)
    return plain.run(partial(_train, plain, lessons, corpus, helper))


def _train(
    plain: Procedure, lessons: Lessons, corpus: Corpus, helper: Encodings | None, device: str
) -> Model:
    from textnn.training.guessing.guesser import Guesser  # imports scikit-learn

    progress, without = plain.progress, plain.validated(device)
    learner = without.tried.learner if without else plain.learners[-1]

    def set_aside(reason: str) -> Model:
        progress.say(f"Set the corpus aside, since {reason}")
        return _noting(plain.finished(without, device), corpus, 0)

    if helper:
        helper.wait(progress)
    guesser = Guesser(learner, corpus, lessons.valid.scored if lessons.valid else None, helper)
    if (near := int(guesser.near.sum())) < LEAST_TEXTS:
        return set_aside("almost none of it resembles the labelled texts")
    *by_fold, for_all = guesser.guessed(*_teachers(plain, without, helper, device), progress)
    lessons = lessons._replace(
        examples=lessons.examples.followed_by(for_all),
        vectors=learner.vectors and replace(learner.vectors, on_trial=False),
    )
    student = Procedure(lessons, progress, without.split.with_guesses(by_fold) if without else None)
    using, effect = student.validated(device), "no rows could show whether that helps"
    if using and without:
        after, before = using.judged.headline(), without.judged.headline()
        effect = f"accuracy {after:.4f} with it and {before:.4f} without"
        if after < before or not is_clear(without.errors - using.errors, _HELP_ERRORS):
            return set_aside(f"it does not clearly help: {effect}")
    progress.say(f"Learned from {counted(near, 'text')} of the corpus: {effect}")
    return _noting(student.finished(using, device), corpus, near)


def _teachers(
    plain: Procedure, outcome: Outcome | None, helper: Encodings | None, device: str
) -> tuple[list[Model], list[np.ndarray]]:
    """Return models of the labelled rows, and for each the marks of the rows that it saw."""
    options = replace(plain.options, use_encoder="always")
    if outcome is None:
        model = plain.finished(None, device)
        if helper and not model.second:
            stage = SecondStage(helper, plain.examples, options, plain.progress)
            model = stage.finished(model, plain.examples, None, device)
        models, trained = [model], [np.ones(len(plain.examples), bool)]
    else:
        if not outcome.fusion:
            outcome = outcome.fused(helper, options, device, plain.progress)
        models, trained = list(outcome.models()), [fold.trained for fold in outcome.split.folds]
    return [model.using_encoder("always" if helper else None) for model in models], trained


def _noting(model: Model, corpus: Corpus, used: int) -> Model:
    return replace(model, about=replace(model.about, corpus=CorpusUse(corpus.read, used)))
