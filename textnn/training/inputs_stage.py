"""Fits the fast model with those of its word vectors and columns that help."""

from textnn.support.progress import SILENT, Progress, some
from textnn.support.threads import in_background
from textnn.training.fitting import Fit, Plan, fit
from textnn.training.learner import Learner
from textnn.training.trial import Trial
from textnn.training.word_vectors import Standing, Vectors


def has_vectors_on_trial(learner: Learner, vectors: Vectors | None) -> bool:
    return bool(vectors and vectors.standing is not Standing.NAMED and learner.settings.features)


def try_vectors(plan: Plan, vectors: Vectors | None, device: str, progress: Progress) -> Fit:
    """Fit the plan, and without its vectors too if those are on trial."""
    if not (vectors and has_vectors_on_trial(plan.learner, vectors)):
        return fit(plan, device, progress)
    beside = in_background(lambda: fit(plan.changed(frozen=None), device, SILENT))
    using, without = fit(plan, device, progress), beside.result()
    is_trusted, reason = vectors.standing is Standing.TRUSTED, "cannot be tested on so few rows"
    if using.validation and without.validation:
        trial = Trial(using.validation, without.validation)
        if not trial.harms if is_trusted else trial.helps:
            progress.say(
                f"Kept {vectors.name}, whose vectors pass validation: {trial.effect('them')}"
            )
            return using
        reason = f"do not clearly help: {trial.effect('them')}"
    elif is_trusted:
        return using
    progress.say(f"Left out {vectors.name}, whose vectors {reason}. {vectors.remedy}")
    return without


def try_columns(without: Fit, doubtful: tuple[int, ...], progress: Progress) -> Fit:
    """Add the columns that do not predict the label by themselves, if they help."""
    learner = without.plan.learner
    if not (doubtful and learner.examples.inputs):
        return without
    using = fit(without.plan.changed(columns=learner.columns + doubtful), without.device, progress)
    if not (using.validation and without.validation):  # too few rows to test them
        return using
    if (trial := Trial(using.validation, without.validation)).helps:
        return using
    names = some([learner.examples.inputs.names[at] for at in doubtful])
    effect = trial.effect("them" if doubtful[1:] else "it")
    progress.say(f"Gave no weight to {names}, for want of a clear gain: {effect}")
    return without
