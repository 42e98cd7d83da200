from dataclasses import replace
from typing import Any

import numpy as np

from textnn.api.inputs import pair
from textnn.files.reading import LabelOptions, ReadOptions
from textnn.model import shrinking
from textnn.model.model import Model, dumps
from textnn.model.scoring import Scored
from textnn.support.declare import sorted_out
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.options import parse_size
from textnn.support.progress import Progress
from textnn.support.threads import cores
from textnn.text.tokens import tokenize


@for_python
def shrink(
    model: Model, size: int | str, *, valid: Any = None, verbose: bool = False, **options: Any
) -> Model:
    """Return a model whose file takes at most `size`: bytes, or a text such as "1MB".

    `valid`, a pair (texts, labels) or a Path, measures its scores and thresholds afresh.
    """
    size = parse_size(size) if isinstance(size, str) else int(size)
    progress = Progress(quiet=not verbose)
    if valid is None:
        sorted_out(options, ReadOptions, LabelOptions)  # refuses a misspelt keyword
        small = shrinking.shrink(model, size)
    else:
        small = _measured(model, size, valid, options, progress)
    if model.second and not small.second:
        progress.say("Dropped the encoder, which does not fit: the fast model answers every text")
    return small


def _measured(
    model: Model, size: int, valid: Any, options: dict[str, Any], progress: Progress
) -> Model:
    from textnn.api.evaluate import scored_examples  # scikit-learn is slow to import
    from textnn.evaluation.promising import HeldOutAnswers, promised
    from textnn.evaluation.record import validated
    from textnn.evaluation.scores import Judged
    from textnn.surveying.drift import completed
    from textnn.surveying.familiarity import unknown_shares, vocabulary_of
    from textnn.surveying.fitting import fitted_reference
    from textnn.training.valid_rows import worth_scoring

    if model.about.shrunk_to:
        raise TextnnError(
            "this model is shrunk, and no longer knows which texts it was trained on: "
            f"shrink the original with {Option('valid')}"
        )
    rows = scored_examples(model, *pair(valid), options, progress)
    if not (rows.texts.size or rows.texts.have_values().any()):
        raise TextnnError(f"no row of {Option('valid')} has a text: check {Option('text_column')}")
    rows, reserved = rows[worth_scoring(rows, model.has_seen(rows.fingerprints), progress)], 0
    while True:  # the new scores and thresholds add to the file, so shrink again until it fits
        small = shrinking.shrink(model, size, reserved)
        scored = Scored.joined(small.map(Model.scored, rows.texts, cores()))
        judged = Judged.of(rows, [scored.outputs(small.task, small.priors)], small.task)
        small = replace(small, about=replace(small.about, validation=validated(judged)))
        if model.task.has_labels:
            small = replace(small, promises=promised(small, HeldOutAnswers(judged), model.promises))
            training = model.reference.training if model.reference else model.priors
            terms, chunks = vocabulary_of(small), map(tokenize, rows.texts.chunks())
            unknown = np.concatenate([unknown_shares(terms, tokens) for tokens in chunks])
            truth = completed(rows, scored, small).targets
            reference = fitted_reference(small, scored, truth, unknown, ~scored.empty, training)
            small = replace(small, reference=reference)
        if (excess := len(dumps(small)) - size) <= 0:
            return small
        reserved += excess + 256
