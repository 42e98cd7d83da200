"""What a model keeps of its validation."""

from textnn.evaluation import uncertainty
from textnn.evaluation.scores import Judged
from textnn.model.about import Validated
from textnn.model.model import Model
from textnn.model.promises import Promises
from textnn.progress import counted, some


def validated(judged: Judged, folds: int = 1) -> Validated:
    """Return the scores that these held-out answers show."""
    task, scores = judged.examples.task, judged.summary()
    interval = uncertainty.intervals(judged, scores).get(task.headline)
    return Validated(
        rows=len(judged.best),
        scores=scores,
        folds=folds,
        interval=interval and (float(interval[0]), float(interval[1])),
        baseline=uncertainty.baseline(judged)[1][task.headline],
        never_found=_never_found(judged) if task.has_labels else (),
    )


def promises(judged: Judged) -> Promises | None:
    return judged.coverage().promises() if judged.examples.task.has_labels else None


def _never_found(judged: Judged) -> tuple:
    """The commonest first."""
    targets = judged.examples.targets
    support, hits = targets.sum(axis=0), judged.predicted.multiply(targets).sum(axis=0)
    missed = sorted(((support > 0) & (hits == 0)).nonzero()[0], key=lambda at: -support[at])
    return tuple(judged.examples.labels[at] for at in missed)


def summary(model: Model) -> str:
    """Describe the validation in a line."""
    if not (found := model.about.validation):
        return "No validation score"
    name = model.task.headline
    line = f"Validation {name} {found.scores[name]:.4f} on {counted(found.rows, 'row')}"
    if found.folds > 1:
        line += f" in {found.folds} folds"
    context = ["95% interval {:.3f} to {:.3f}".format(*found.interval)] if found.interval else []
    if found.baseline is not None:
        kind = "majority" if model.task.has_labels else "mean"
        context.append(f"{kind} baseline {round(found.baseline, 3) + 0:.3f}")
    if context:
        line += f" ({', '.join(context)})"
    if missed := found.never_found:
        line += f". Never found: {some(missed)}" + (f" ({len(missed):,})" if missed[5:] else "")
    return line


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
