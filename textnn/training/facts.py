"""Finishes a model with its metadata: how it was trained, and what validation showed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textnn import __version__
from textnn.data.examples import MAX_FINGERPRINTS
from textnn.evaluation.promising import HeldOutAnswers, promised
from textnn.evaluation.record import validated
from textnn.evaluation.scores import Judged
from textnn.model.about import About, CorpusUse, EncoderUse, Validated, WeakUse
from textnn.model.model import Model
from textnn.support.progress import Progress
from textnn.surveying.drift import as_final, probed
from textnn.surveying.familiarity import unknown_shares
from textnn.surveying.fitting import fitted_reference
from textnn.text.index import distinct
from textnn.text.tokens import tokenize
from textnn.training.encoder_stage.fusion import Candidate, Fusion
from textnn.training.fitting import Plan
from textnn.training.folds import Relation, Split
from textnn.training.job import TrainingJob
from textnn.training.students import Guesses, answers_once_learned
from textnn.training.validation import Validation

_FEW_COPIES = 0.02  # of the rows
_MIXED_ROWS = 100_000


class Guessed(NamedTuple):
    """What became of the weak file and the corpus. A set that was not kept has no guesses."""

    weak_use: WeakUse | None
    weak: Guesses | None
    corpus: Guesses | None


def finished(best: Candidate, job: TrainingJob, guessed: Guessed, progress: Progress) -> Model:
    """Make the final model, with its facts, its thresholds and what `survey` needs."""
    plan, validation = best.fast.plan, best.validation
    examples, probes = plan.final.examples.labelled, []
    guesses = [one for one in (guessed.weak, guessed.corpus) if one and validation]
    learned = [answers_once_learned(best, one, progress) for one in guesses]
    if plan.folds and examples.task.has_labels and not best.fast.stopped_early:
        probes = probed(best.fold_models(), [fold.training.texts for fold in plan.folds])
    model = replace(best.final_model(progress), about=_about(best, job, guessed))
    if len(examples) <= MAX_FINGERPRINTS:
        model = replace(model, fingerprints=distinct(examples.fingerprints))
    if not (validation and model.task.has_labels):
        return model
    if 0 < sum(len(one.fingerprints) for one in guesses) <= MAX_FINGERPRINTS:
        keys = np.concatenate([one.fingerprints for one in guesses])
        model = replace(model, corpus_fingerprints=distinct(keys))
    promises = promised(model, _held_out_answers(validation, learned))
    model, split = replace(model, promises=promises), validation.split
    training = model.task.shares(examples.means())
    held_out = as_final(validation.scored, split.scored, probes, model)
    unknown = _unknown_shares(plan, split)
    reference = fitted_reference(model, *held_out, unknown, split.is_new, training)
    return replace(model, reference=reference)


def _about(best: Candidate, job: TrainingJob, guessed: Guessed) -> About:
    fast, learner, split = best.fast, best.fast.plan.final, best.fast.plan.split
    examples, options = learner.examples.labelled, learner.settings.options()
    used = guessed.corpus.used if guessed.corpus else 0
    return About(
        textnn=__version__,
        rows=len(examples),
        text_columns=examples.text_columns,
        label_columns=examples.label_columns,
        options=options | {"device": fast.device} | ({"holdout": split.share} if split else {}),
        vectors=job.vectors.facts if job.vectors and learner.frozen else None,
        encoder=_encoder_use(best, job),
        corpus=CorpusUse(job.corpus.read, used) if job.corpus else None,
        weak=guessed.weak_use,
        epochs=fast.epoch,
        temperature=float(np.mean(1 / fast.validation.calibration.scale))
        if fast.validation
        else 1.0,
        validation=_validated(best.validation) if best.validation else None,
        history=fast.history,
        labelling=job.labelling,
        matrix_columns=job.matrix_columns,
    )


def _unknown_shares(plan: Plan, split: Split) -> np.ndarray:
    """Return the share of each held-out row's words that its fold's vocabulary lacks."""
    assert plan.split
    were_counted = plan.split.is_continued and not plan.folds[0].trained.all()
    return np.concatenate(
        [
            unknown_shares(terms.vocabulary if terms else None, tokenize(chunk), were_counted)
            for terms, fold in zip(plan.vocabularies, split.folds, strict=False)
            for chunk in fold.scored.texts.chunks()
        ]
    )


def _validated(validation: Validation) -> Validated:
    split, answers = validation.split, validation.answers
    found = validated(validation.judged, len(split.folds), answers[split.relations == Relation.NEW])
    if not (is_copy := _copies(validation)).any():
        return found
    # Weight copies and new texts by repeating their rows, which works for any metric.
    kinds = (is_copy, split.copy_share), (split.is_new, 1 - split.copy_share)
    rows = [np.resize(np.flatnonzero(marks), round(share * _MIXED_ROWS)) for marks, share in kinds]
    mixed = np.concatenate(rows)
    score = answers.examples.task.score(answers.examples.targets[mixed], answers.predicted[mixed])
    return replace(found, with_repeats=score)


def _copies(validation: Validation) -> np.ndarray:
    """Mark the held-out copies of training texts, unless such texts are few."""
    split = validation.split
    return (split.relations == Relation.COPY) & (split.copy_share > _FEW_COPIES)


def _held_out_answers(validation: Validation, guessed: list[Judged]) -> HeldOutAnswers:
    copies = validation.answers[is_copy] if (is_copy := _copies(validation)).any() else None
    return HeldOutAnswers(validation.judged, validation.confidence, copies, guessed)


def _encoder_use(best: Candidate, job: TrainingJob) -> EncoderUse | None:
    if job.encoder is None:
        return None
    if not isinstance(best, Fusion):  # as asked, or because the encoder was set aside
        return EncoderUse(job.encoder.name, job.encoder.revision, "never", share=0.0)
    named = job.encoder.name, job.encoder.revision, job.options.use_encoder
    if routing := best.routing:
        return EncoderUse(
            *named, routing.share, routing.scores, best.encodings is not job.encodings
        )
    return EncoderUse(*named)
