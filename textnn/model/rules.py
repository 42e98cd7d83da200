"""Applies a `Rule` to a model: checks that they fit, finds the thresholds and picks the labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from textnn.compiled import Floats
from textnn.model.categories import gap_names, gaps
from textnn.model.label_promises import (
    LEVELS,
    MEASURES,
    UNPROMISED,
    LabelPromises,
    fewest_rows,
    level_of,
    stricter,
)
from textnn.model.promises import CORPUS, NEW, REPEATED, STEPS, Promises, among
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import Rule
from textnn.support.progress import counted, some
from textnn.tasks.decisions import Decisions, decide_among
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize

if TYPE_CHECKING:
    from textnn.model.model import Model

_NAMED_LABELS = 20
_PLAIN = Rule()


def settled(model: "Model", rule: Rule) -> Rule:
    """Check that a rule fits a model. Set k=1 if the model's thresholds are for top labels."""
    if rule == _PLAIN:
        return rule
    if conflict := rule.conflict():
        raise TextnnError(conflict)
    if not model.task.has_labels:
        raise TextnnError(f"a regression model has no labels for {Option(rule.given[0])}")
    if model.task.target_names and rule.k not in (None, 1):
        raise TextnnError(f"this model gives one label for each target: leave out {Option('k')}")
    _columns(model, rule.only + rule.score)
    if label_promises(model, rule) or rule.precision is None:
        return rule
    if _overall(model, rule.precision).top_label_only:
        return replace(rule, k=1)
    return rule


def score_columns(model: "Model", rule: Rule) -> list[int]:
    """Return the labels whose probabilities are shown whatever their rank."""
    if rule.all_scores:
        return sorted({*range(len(model.labels))} - {*model.ends})
    return _columns(model, rule.score)


def _columns(model: "Model", labels: Sequence[str]) -> list[int]:
    return list(dict.fromkeys(map(model.column, labels)))


def decided(model: "Model", texts: Texts, rule: Rule) -> Decisions:
    """Choose the labels to show for one chunk of texts, under a settled rule."""
    outputs, scores = model.outputs(texts), score_columns(model, rule)
    floors: Any = thresholds(model, texts, rule) if rule.promise else rule.threshold
    if rule.only:
        found = decide_among(outputs, _columns(model, rule.only), floors, best_first=True)
        if not scores:
            return found
        kept = outputs._replace(empty=found.counts == 0)
        return decide_among(kept, scores, None)._replace(unknown=found.unknown)
    if scores:
        return decide_among(outputs, scores, floors)
    found = model.task.decide(outputs, rule.k, floors)
    if model.ends:
        found.columns[np.isin(found.columns, model.ends)] = -1
    return found


def label_promise(model: "Model", column: int, measure: str, share: float) -> dict[str, float]:
    """Return a label's `threshold`, the share promised, and the other measure in validation."""
    promises, side = _by_label(model), MEASURES.index(measure)
    run = promises.runs(side, column)[level_of(share)]
    if promises.thresholds[run] == UNPROMISED[side]:
        raise TextnnError(_refusal(model, column, measure, share))
    return {
        "threshold": float(f"{promises.thresholds[run]:.6g}"),
        measure: share,
        _other(measure): float(f"{promises.expected[run]:.3g}"),
    }


def label_promises(model: "Model", rule: Rule) -> dict[str, dict[str, float]]:
    """Return the promise for each label of `only`, if the rule makes any."""
    if rule.promise is None:
        return {}
    columns = _columns(model, rule.only)
    return {model.names[at]: label_promise(model, at, *rule.promise) for at in columns}


def _other(measure: str) -> str:
    return MEASURES[1 - MEASURES.index(measure)]


def _refusal(model: "Model", column: int, measure: str, share: float) -> str:
    promises = _by_label(model)
    rows, name = int(promises.counts[0, column]), model.names[column]
    held = f"validation had {counted(rows, 'row')} of {name!r}"
    if needed := fewest_rows(LEVELS[level_of(share)] / 1000, promises.confidence):
        held += f". It takes about {needed:,} with no mistake, and more for each mistake"
    more = f"add rows of it, or hold out more with {Option('holdout')} or {Option('valid')}"
    if model.about.shrunk_to:
        more = f"shrink the original with more rows of it in {Option('valid')}"
    highest = promises.highest(MEASURES.index(measure), column)
    remedy = (
        f"Lower {Option(measure)} to {highest:g}, or {more}" if highest else f"To do so, {more}"
    )
    return f"this model cannot promise {share * 100:g}% {measure}: {held}. {remedy}"


def remarks(model: "Model", rule: Rule) -> Iterator[str]:
    """Say what a user should know of a promise, before any text is answered."""
    if not (rule.promise and model.promises):
        return
    measure, share = rule.promise
    for name, promise in label_promises(model, rule).items():
        expected = promise[_other(measure)]
        yield (
            f"Keeping {name!r} from a probability of {promise['threshold']:g}, for "
            f"{share * 100:g}% {measure}. Expect a {_other(measure)} of "
            f"about {expected:.{int(expected < 0.1)}%}"
        )
    if rule.only:
        return
    yield from model.promises.caveats(share, model.task.target_names)
    if model.promises.by_label and (under := model.promises.by_label.labels_under(share)):
        yield (
            f"{share * 100:g}% precision holds over all answers together. In validation, those of "
            f"{some([model.names[at] for at in under], _NAMED_LABELS)} clearly fell short of it. "
            f"{Option('only')} makes a promise for one label"
        )


def unpromised(model: "Model", texts: Texts, rule: Rule) -> Counter[str]:
    """Count the records that the promise cannot cover for a gap in their categories.

    The keys are the columns, and "" for any of them.
    """
    if (floors := _gap_thresholds(model, rule)) is None:
        return Counter()
    assert rule.promise
    unsafe = floors < 0 if rule.promise[0] == "recall" else floors > 1
    marks = gaps(model, texts) & unsafe.reshape(len(floors), -1).any(1, keepdims=True)
    found = Counter({"": int(marks.any(0).sum())})
    for (column, _), rows in zip(gap_names(model), marks.sum(1).tolist(), strict=True):
        found[column] += rows
    return +found


def thresholds(model: "Model", texts: Texts, rule: Rule) -> Floats:
    """Return each text's threshold, or its row of them: by label of `only`, or by target."""
    assert rule.promise
    measure, share = rule.promise
    if rule.only:
        found = [promise["threshold"] for promise in label_promises(model, rule).values()]
        floors = np.full((len(texts), len(found)), found, np.float32)
    else:
        promises, kinds = _overall(model, share), {NEW: np.ones(len(texts), bool)}
        if len(promises.steps) > 1:
            keys = tokenize(texts).fingerprints()
            known = {CORPUS: model.corpus_fingerprints, REPEATED: model.fingerprints}
            kinds |= {kind: among(keys, known[kind]) for kind in known if kind in promises.steps}
        floors = promises.thresholds(share, kinds)
    if (by_gap := _gap_thresholds(model, rule)) is not None:
        for marks, own in zip(gaps(model, texts), by_gap, strict=True):
            floors[marks] = stricter(MEASURES.index(measure), floors[marks], own)
    return floors


def _gap_thresholds(model: "Model", rule: Rule) -> Floats | None:
    """Return the thresholds of the records with each category gap, if the model has such."""
    if not (rule.promise and model.promises and (by_gap := model.promises.by_gap)):
        return None
    side, level = MEASURES.index(rule.promise[0]), level_of(rule.promise[1])
    if not rule.only:
        return (by_gap.steps[..., level] / STEPS).astype(np.float32)
    labels, kinds = _by_label(model), range(1, 1 + len(by_gap.rows))
    columns = _columns(model, rule.only)
    runs = [[labels.runs(side, column, kind)[level] for column in columns] for kind in kinds]
    return labels.thresholds[np.array(runs)]


def _measured(model: "Model") -> Promises:
    if model.promises is None or model.about.validation is None:
        raise TextnnError(f"no threshold was measured for this model. {model.how_to_validate()}")
    return model.promises


def _by_label(model: "Model") -> LabelPromises:
    if (found := _measured(model).by_label) is None:
        raise TextnnError(
            f"this model is from textnn {model.about.textnn}, which measured no threshold for a "
            f"single label. Train it again, or give {Option('threshold')}"
        )
    return found


def _overall(model: "Model", precision: float) -> Promises:
    promises = _measured(model)
    if len(promises.unanswered(precision)) == len(promises.steps):
        assert model.about.validation
        raise TextnnError(
            f"this model's {model.about.validation.rows:,} validation rows cannot promise "
            f"{precision * 100:g}% precision, only {promises.highest * 100:g}%. "
            f"Lower {Option('precision')}, or train on more rows"
        )
    return promises
