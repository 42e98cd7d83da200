"""Makes all of a model's promises, from the same held-out answers and with the same bound."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textnn.compiled import Floats
from textnn.evaluation.label_curves import LabelCurve, label_curves
from textnn.evaluation.scores import Judged
from textnn.evaluation.thresholds import CONFIDENCE, STRICT_CONFIDENCE
from textnn.model.categories import gaps
from textnn.model.label_promises import LEVELS, MEASURES, UNPROMISED, LabelPromises, stricter
from textnn.model.model import Model
from textnn.model.promises import CORPUS, NEW, NONE, REPEATED, STEPS, GapPromises, Promises

_SHARES = LEVELS / 1000
# Copies of one text pass a threshold together, so they are less evidence than independent rows. But
# that text will recur, so they count as more than one row. The design effect is therefore a row's
# mean number of copies, raised to this power.
_TOGETHER = 0.25
_SIDES = range(len(MEASURES))


@dataclass(frozen=True)
class HeldOutAnswers:
    """The answers to held-out rows, by kind of text."""

    new: Judged
    confidence: float = CONFIDENCE
    copies: Judged | None = None  # of training texts
    guessed: Sequence[Judged] = ()  # texts that were learned as a weak file's or a corpus's are


def promised(model: Model, held: HeldOutAnswers, original: Promises | None = None) -> Promises:
    """Return the model's promises. `original` has those of the model that it was shrunk from."""
    promises = _overall(held)
    hashes = {REPEATED: model.fingerprints, CORPUS: model.corpus_fingerprints}
    if original:
        promises = original.for_any_text(promises.steps[NEW])
    elif any(keys is None and kind in promises.steps for kind, keys in hashes.items()):
        promises = promises.for_any_text()
    by_gap = [held.new[marks] for marks in gaps(model, held.new.examples.texts)]
    return Promises(
        promises.steps,
        gaps=_for_gaps(by_gap, promises, held.confidence) if by_gap else None,
        labels=_for_labels(model, held, by_gap, promises, original),
    )


def _overall(held: HeldOutAnswers) -> Promises:
    steps = {NEW: held.new.steps(held.confidence)}
    if copies := held.copies:
        # Copies are easier than new texts. So where they are too few for a threshold of their own,
        # they use the one for new texts, unless their results contradict it.
        borrowed = np.where(copies.speaks_against(steps[NEW]), NONE, steps[NEW])
        own = copies.steps(STRICT_CONFIDENCE, _copies_effect(copies))
        steps[REPEATED] = np.maximum.accumulate(np.where(own == NONE, borrowed, own), -1)
    if held.guessed:
        steps[CORPUS] = np.max([one.steps(held.confidence) for one in held.guessed], 0)
    return Promises(steps)


def _copies_effect(copies: Judged) -> float:
    sizes = np.unique(copies.examples.fingerprints, return_counts=True)[1]
    return float(sizes @ sizes / sizes.sum()) ** _TOGETHER


def _for_gaps(by_gap: list[Judged], promises: Promises, confidence: float) -> GapPromises:
    none = np.full_like(promises.steps[NEW], NONE)
    steps = np.array([one.steps(confidence) if len(one.best) else none for one in by_gap])
    return GapPromises(np.array([len(one.best) for one in by_gap], np.uint32), steps[..., LEVELS])


def _for_labels(
    model: Model,
    held: HeldOutAnswers,
    by_gap: list[Judged],
    promises: Promises,
    original: Promises | None,
) -> LabelPromises | None:
    """A label has one threshold for all kinds of text, so that it can be used by itself."""
    new, confidence = held.new, held.confidence
    # --refit may have added labels, which moves the others.
    assert new.probabilities
    names, counts = new.examples.task.names(new.examples.labels), new.label_counts()
    own = [at for at in new.probabilities.columns.tolist() if counts[:, at].any()]
    homes = [model.column(names[at]) for at in own]
    curves = list(label_curves(new, own))
    usual = np.empty((len(MEASURES), len(own), len(LEVELS)), np.float32)
    for at, curve in enumerate(curves):
        usual[:, at] = curve.promised(_SHARES, confidence)
    for guessed in held.guessed:
        for at, curve in enumerate(label_curves(guessed, own)):
            usual[:, at] = _strictest(usual[:, at], curve.promised(_SHARES, confidence))
    if held.copies:
        effect = _copies_effect(held.copies)
        for at, curve in enumerate(label_curves(held.copies, own)):
            curve = replace(curve, design_effect=max(curve.design_effect, effect))
            needed = _where_contradicted(curve, usual[:, at], STRICT_CONFIDENCE)
            usual[:, at] = _strictest(usual[:, at], needed)
    if original and len(original.steps) > 1:  # a shrunk model's rows have no such kinds of text
        if not (before := original.labels):
            return None
        for at, home in enumerate(homes):
            earlier = np.array([before.thresholds[before.runs(side, home)] for side in _SIDES])
            usual[:, at] = _strictest(usual[:, at], earlier)

    shape = 1 + len(by_gap), len(MEASURES), len(model.labels), len(LEVELS)
    thresholds, expected = np.empty(shape, np.float32), np.zeros(shape, np.float32)
    thresholds[:] = UNPROMISED[:, None, None]
    for at, (home, curve) in enumerate(zip(homes, curves, strict=True)):
        thresholds[0, :, home] = usual[:, at]
        for side in _SIDES:
            other = np.nan_to_num(curve.figures(usual[side, at])[1 - side])
            expected[0, side, home] = other * (usual[side, at] != UNPROMISED[side])
    for kind, rows in enumerate(by_gap, 1):
        # With all of them right, would so many rows be enough?
        if (are_enough := _SHARES ** len(rows.best) <= 1 - confidence).any():
            for at, curve in enumerate(label_curves(rows, own)):
                needed = _where_contradicted(curve, usual[:, at], confidence)
                thresholds[kind, :, homes[at]] = np.where(are_enough, needed, UNPROMISED[:, None])

    all_counts, under = np.zeros((3, len(model.labels))), np.zeros(shape[2:], bool)
    all_counts[:, homes] = counts[:, own]
    under[homes] = new.clearly_under(promises.steps[NEW][..., LEVELS] / STEPS, _SHARES)[own]
    return LabelPromises.of(thresholds, expected, all_counts, under, confidence)


def _strictest(one: Floats, other: Floats) -> Floats:
    return np.array([stricter(side, one[side], other[side]) for side in _SIDES])


def _where_contradicted(curve: LabelCurve, usual: Floats, confidence: float) -> Floats:
    """Return these rows' own thresholds where they fall short at the usual ones.

    Elsewhere return the least strict thresholds, which leave the usual ones in force.
    """
    fall_short = np.array([curve.figures(usual[side])[side] < _SHARES for side in _SIDES])
    return np.where(fall_short, curve.promised(_SHARES, confidence), UNPROMISED[::-1, None])
