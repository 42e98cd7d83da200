"""Adds a finished model's metadata: how it was trained, and what validation showed."""

from dataclasses import replace

import numpy as np

from textnn import __version__
from textnn.data.examples import MAX_FINGERPRINTS
from textnn.evaluation.record import validated
from textnn.evaluation.scores import Judged
from textnn.evaluation.thresholds import CONFIDENCE, STRICT_CONFIDENCE
from textnn.model.about import About, CorpusUse, EncoderUse, Validated
from textnn.model.model import Model
from textnn.model.promises import CORPUS, NEW, NONE, REPEATED, Promises
from textnn.surveying.familiarity import unknown_shares
from textnn.surveying.fitting import fitted_reference
from textnn.text.index import distinct
from textnn.text.tokens import tokenize
from textnn.training.candidate import Candidate
from textnn.training.corpus_stage import CorpusResult
from textnn.training.drift import Probe, as_final
from textnn.training.final_fit import Fitted
from textnn.training.folds import Relation
from textnn.training.job import Job
from textnn.training.plan import Ending
from textnn.training.validation import Validation

_FEW_COPIES = 0.02  # of the rows
# Copies of one text pass a threshold together, so they are less evidence than independent rows. But
# that text will recur, so they count as more than one row. The design effect is therefore a row's
# mean number of copies, raised to this power.
_TOGETHER = 0.25
_MIXED_ROWS = 100_000


def with_facts(
    fitted: Fitted,
    chosen: Candidate,
    job: Job,
    corpus: CorpusResult,
    probes: list[Probe],
    device: str,
) -> Model:
    learner, fast, validation = fitted.learner, chosen.fast, chosen.validation
    examples, options = learner.examples.labelled, learner.settings.options() | {"device": device}
    about = About(
        textnn=__version__,
        rows=len(examples),
        text_columns=examples.text_columns,
        label_columns=examples.label_columns,
        options=options | ({"holdout": fast.split.share} if fast else {}),
        vectors=learner.vectors.facts if learner.vectors else None,
        encoder=_encoder_use(chosen, job),
        corpus=CorpusUse(job.corpus.read, corpus.used) if job.corpus else None,
        epochs=fast.epoch if fast else learner.settings.epochs,
        temperature=float(np.mean(1 / fast.calibration.scale)) if fast else 1.0,
        validation=_validated(validation) if validation else None,
        history=fitted.history,
        labelling=job.labelling,
        matrix_columns=job.matrix_columns,
    )
    model = replace(fitted.model, about=about)
    if len(examples) <= MAX_FINGERPRINTS:
        model = replace(model, fingerprints=distinct(examples.fingerprints))
    if not (validation and model.task.has_labels):
        return model
    promises = _promises(validation, corpus.answers, model.fingerprints is not None)
    if job.corpus and corpus.answers:
        model = replace(model, corpus_fingerprints=distinct(job.corpus.fingerprints))
    model = replace(model, promises=promises)
    training = model.task.shares(examples.targets.mean(axis=0))
    held_out = as_final(validation, probes, model)
    return replace(
        model,
        reference=fitted_reference(
            model, *held_out, _unknown_shares(chosen, validation), validation.split.is_new, training
        ),
    )


def _unknown_shares(chosen: Candidate, validation: Validation) -> np.ndarray:
    """Return the share of each held-out row's words that its fold's vocabulary lacks.

    Under `Ending.CLOSE`, that vocabulary was built from the held-out rows too.
    """
    were_counted = chosen.plan.ending is Ending.CLOSE
    return np.concatenate(
        [
            unknown_shares(terms.vocabulary if terms else None, tokenize(chunk), were_counted)
            for terms, fold in zip(chosen.fold_vocabularies, validation.split.folds, strict=True)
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


def _promises(validation: Validation, corpus: Judged | None, knows_copies: bool) -> Promises:
    confidence = STRICT_CONFIDENCE if validation.split.is_complete else CONFIDENCE
    steps = {NEW: validation.judged.steps(confidence)}
    if (is_copy := _copies(validation)).any():
        copies = validation.answers[is_copy]
        # Copies are easier than new texts. So where they are too few for a threshold of their own,
        # they use the one for new texts, unless their results contradict it.
        borrowed = np.where(copies.speaks_against(steps[NEW]), NONE, steps[NEW])
        sizes = np.unique(copies.examples.fingerprints, return_counts=True)[1]
        own = copies.steps(STRICT_CONFIDENCE, float(sizes @ sizes / sizes.sum()) ** _TOGETHER)
        steps[REPEATED] = np.maximum.accumulate(np.where(own == NONE, borrowed, own), -1)
        if not knows_copies:
            steps = dict(Promises(steps).for_any_text().steps)
    if corpus:
        steps[CORPUS] = corpus.steps(confidence)
    return Promises(steps)


def _encoder_use(chosen: Candidate, job: Job) -> EncoderUse | None:
    if job.encoder is None:
        return None
    named = job.encoder.name, job.encoder.revision, job.options.use_encoder
    if chosen.encoder is None:
        return EncoderUse(*named, share=0.0)
    if fusion := chosen.encoder.fusion:
        is_tuned = chosen.encoder.encodings is not job.encodings
        return EncoderUse(*named, fusion.routing.share, fusion.routing.scores, is_tuned)
    return EncoderUse(*named)
