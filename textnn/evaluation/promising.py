"""Makes all of a model's promises, from the same held-out answers and with the same bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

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
        by_gap=_for_gaps(by_gap, promises, held.confidence) if by_gap else None,
        by_label=_for_labels(model, held, by_gap, promises, original),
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
    new, confidence = held.new, held.confidence
    assert new.probabilities
    names, counts = new.examples.task.names(new.examples.labels), new.label_counts()
    scored = [at for at in new.probabilities.columns.tolist() if counts[:, at].any()]
    columns = [model.column(names[at]) for at in scored]  # --refit may have moved the labels
    # A shrunk model's own rows say nothing of the other kinds of text, so the original's must.
    inherits = original is not None and len(original.steps) > 1
    before = original.by_label if original and inherits else None
    if inherits and not before:
        return None

    shape = 1 + len(by_gap), len(MEASURES), len(model.labels), len(LEVELS)
    thresholds, expected = np.empty(shape, np.float32), np.zeros(shape, np.float32)
    thresholds[:] = UNPROMISED[:, None, None]
    for column, curves in zip(columns, _curves_by_kind(held, scored), strict=True):
        # One threshold serves all kinds of text, so that it can be used by itself.
        needed = [curve.promised(_SHARES, confidence) for curve in curves]
        needed += [before.for_any_record(column)] if before else []
        thresholds[0, :, column] = usual = reduce(_strictest, needed)
        for side in _SIDES:
            other = np.nan_to_num(curves[-1].figures(usual[side])[1 - side])
            expected[0, side, column] = other * (usual[side] != UNPROMISED[side])
    for kind, rows in enumerate(by_gap, 1):
        # With all of them right, would so many rows be enough?
        if (are_enough := _SHARES ** len(rows.best) <= 1 - confidence).any():
            for column, curve in zip(columns, label_curves(rows, scored), strict=True):
                own = _where_contradicted(curve, thresholds[0, :, column], confidence)
                thresholds[kind, :, column] = np.where(are_enough, own, UNPROMISED[:, None])

    all_counts, under = np.zeros((3, len(model.labels))), np.zeros(shape[2:], bool)
    all_counts[:, columns] = counts[:, scored]
    under[columns] = new.clearly_under(promises.steps[NEW][..., LEVELS] / STEPS, _SHARES)[scored]
    return LabelPromises.of(thresholds, expected, all_counts, under, confidence)


def _curves_by_kind(held: HeldOutAnswers, columns: list[int]) -> Iterator[tuple[LabelCurve, ...]]:
    """Yield the curves that each label's promise must hold on. The last has the usual mix of texts.

    Copies are pooled with new texts, since one label often has too few to be judged alone.
    """
    kinds = [label_curves(one, columns) for one in (*held.guessed, held.new)]
    if held.copies:
        pooled = partial(LabelCurve.with_copies, together=_copies_effect(held.copies))
        kinds.append(map(pooled, *(label_curves(one, columns) for one in (held.new, held.copies))))
    return zip(*kinds, strict=True)


def _strictest(one: Floats, other: Floats) -> Floats:
    return np.array([stricter(side, one[side], other[side]) for side in _SIDES])


def _where_contradicted(curve: LabelCurve, usual: Floats, confidence: float) -> Floats:
    """Return these rows' own thresholds where they fall short at the usual ones.

    Elsewhere return the least strict thresholds, which leave the usual ones in force.
    """
    fall_short = np.array([curve.figures(usual[side])[side] < _SHARES for side in _SIDES])
    return np.where(fall_short, curve.promised(_SHARES, confidence), UNPROMISED[::-1, None])
