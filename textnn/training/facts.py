"""Writes what a finished model says of itself: how it was made, and what validation showed."""

from dataclasses import replace

import numpy as np

from textnn import __version__
from textnn.evaluation.record import promises, validated
from textnn.model.about import About, CorpusUse, EncoderUse
from textnn.model.model import Model
from textnn.training.candidate import Candidate
from textnn.training.final_fit import Fitted
from textnn.training.job import Job

MAX_FINGERPRINTS = 1_000_000


def with_facts(fitted: Fitted, chosen: Candidate, job: Job, corpus_used: int, device: str) -> Model:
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
        corpus=CorpusUse(job.corpus.read, corpus_used) if job.corpus else None,
        epochs=fast.epoch if fast else learner.settings.epochs,
        temperature=1 / fast.calibration.scale if fast else 1.0,
        validation=validated(validation.judged, len(fast.split.folds))
        if fast and validation
        else None,
        history=fitted.history,
        labelling=job.labelling,
        matrix_columns=job.matrix_columns,
    )
    remembered = len(examples) <= MAX_FINGERPRINTS
    return replace(
        fitted.model,
        about=about,
        promises=promises(validation.judged) if validation else None,
        fingerprints=np.unique(examples.fingerprints) if remembered else None,
    )


def _encoder_use(chosen: Candidate, job: Job) -> EncoderUse | None:
    if job.encoder is None:
        return None
    named = job.encoder.name, job.encoder.revision, job.options.use_encoder
    if chosen.encoder is None:
        return EncoderUse(*named, share=0.0)
    if fusion := chosen.encoder.fusion:
        return EncoderUse(*named, fusion.routing.share, fusion.routing.scores)
    return EncoderUse(*named)
