"""What a model keeps of its validation."""

from collections.abc import Iterator
from typing import Any

from textnn.evaluation import uncertainty
from textnn.evaluation.scores import Judged, label_scores
from textnn.model.about import Validated
from textnn.model.model import Model
from textnn.support.progress import FEWEST_TO_JUDGE, counted, some

_RARE = 0.25  # a class is rare with at most this share of the mean class size
_SELDOM = 0.4  # a class is seldom found if its recall is at most this times the accuracy


def validated(judged: Judged, folds: int = 1, learnable: Judged | None = None) -> Validated:
    """Return the scores that these held-out answers show.

    `learnable` lacks the rows that were held out as the only ones of their class.
    """
    learnable = learnable or judged
    task, scores = judged.examples.task, judged.summary()
    interval = uncertainty.intervals(judged, scores).get(task.headline)
    return Validated(
        rows=len(judged.best),
        scores=scores,
        folds=folds,
        interval=interval and (float(interval[0]), float(interval[1])),
        baseline=uncertainty.baseline(judged)[1][task.headline],
        never_found=_never_found(learnable) if task.has_labels else (),
        seldom_found=_seldom_found(learnable, scores) if task.has_labels else None,
        by_target={name: one.headline() for name, one in judged.by_target.items()} or None,
    )


def _never_found(judged: Judged) -> tuple:
    """Return the labels that occur and are never predicted correctly, commonest first."""
    targets = judged.examples.targets
    support, hits = targets.sum(axis=0), judged.predicted.multiply(targets).sum(axis=0)
    missed = sorted(((support > 0) & (hits == 0)).nonzero()[0], key=lambda at: -support[at])
    task, labels = judged.examples.task, judged.examples.labels
    return tuple(map((task.names(labels) if task.target_names else labels).__getitem__, missed))


def _seldom_found(judged: Judged, scores: dict[str, float]) -> tuple[Any, float] | None:
    """Return the label and F1 of the worst rare class that is mostly missed, if there is one."""
    if judged.examples.task.is_multilabel:
        return None
    if parts := judged.by_target.items():
        found = {name: _seldom_found(one, {"accuracy": one.headline()}) for name, one in parts}
        named = [(f"{name}={own[0]}", own[1]) for name, own in found.items() if own]
        return min(named, key=lambda item: item[1], default=None)
    per_label = judged.per_label()
    usual = len(judged.best) / len(per_label)
    rare = {
        label: own["f1"]
        for label in judged.examples.labels
        if (own := per_label.get(str(label)))
        and FEWEST_TO_JUDGE <= own["support"] <= _RARE * usual
        and own["recall"] <= min(own["precision"], _SELDOM * scores["accuracy"])
    }
    return min(rare.items(), key=lambda item: item[1], default=None)


def per_label(model: Model) -> dict[str, dict[str, float]]:
    """Return each label's scores in validation."""
    promises = model.promises and model.promises.by_label
    return label_scores(model.names, promises.counts) if promises else {}


def summary(model: Model) -> str:
    """Describe the validation: its score, and under that a line for each thing to know."""
    if not (found := model.about.validation):
        return "No validation score"
    name = model.task.headline
    line = f"Validation {name} {found.scores[name]:.4f} on {counted(found.rows, 'row')}"
    if found.folds > 1:
        line += f" in {found.folds} folds"
    return "\n  ".join([line, *_details(model, found)])


def _details(model: Model, found: Validated) -> Iterator[str]:
    context = ["95% interval {:.3f} to {:.3f}".format(*found.interval)] if found.interval else []
    if found.baseline is not None:
        kind = "majority" if model.task.has_labels else "mean"
        context.append(f"{kind} baseline {round(found.baseline, 3) + 0:.3f}")
    if context:
        yield ", ".join(context)
    for target, score in (found.by_target or {}).items():
        yield f"{score:.4f} for {target}"
    if found.with_repeats is not None:
        yield f"That is on new texts; with repeats as they come, {found.with_repeats:.4f}"
    if missed := found.never_found:
        yield f"Never found: {some(missed)}" + (f" ({len(missed):,})" if missed[5:] else "")
    if found.seldom_found:
        label, f1 = found.seldom_found
        remedy = "add rows of it"
        if model.about.options["class_weight"] == "none":
            remedy = f"train with --class-weight balanced, or {remedy}"
        yield f"The rare class {label!r} has an F1 of only {f1:.2f}: {remedy}"


def encoder_summary(model: Model) -> str:
    """Say in a line how much the encoder is needed, and what it adds."""
    use = model.about.encoder
    assert use is not None
    if not use.scores:
        return f"Every text goes through {use.name}, since no rows could show which need it"
    scores = "{unsure:.4f}, against {always:.4f} for always and {never:.4f} for never"
    return (
        f"The fast model is unsure of {use.share:.0%} of the texts. Asking {use.name} about those "
        f"gives {model.task.headline} {scores.format(**use.scores)}"
    )
