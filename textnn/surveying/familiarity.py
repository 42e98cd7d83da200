"""Which texts a model finds unfamiliar, and what share of some texts is unlike its training."""

import numpy as np

from textnn.compiled import Floats
from textnn.errors import TextnnError
from textnn.mentions import Command
from textnn.model.decisions import likeliest
from textnn.model.model import Model
from textnn.model.reference import Reference
from textnn.model.scoring import Scored
from textnn.surveying.shares import Z
from textnn.tasks import Task
from textnn.text.texts import Texts

FAMILIAR_SHARE = 0.8  # of the held-out rows reach the least lead
_PASSING = 0.3  # as often as others, texts of unseen classes reach it too
_MODELS_DIFFER = 0.01  # in the familiar rate, between the final model and the validated ones


def reference_of(model: Model) -> Reference:
    """Return what validation showed, or say how to get it."""
    if not model.task.has_labels:
        raise TextnnError(
            "a survey needs labels, and a regression model has none. Train a model on ranges of "
            f"the number, or average what {Command('predict')} gives, which leans towards the "
            "training mean"
        )
    if model.reference is None:
        remedy = model.how_to_validate()
        if model.about.validation and not model.about.shrunk_to:
            remedy = f"An older release made it: train it again with {Command('train')}"
        raise TextnnError(f"this model holds no validation to compare texts with. {remedy}")
    return model.reference


def unfamiliar(model: Model, texts: Texts, threads: int = 1) -> np.ndarray:
    """Mark the texts that fit the model's labels worse than four in five held-out rows did.

    That takes in most texts of unseen classes, and a fifth of ordinary ones.
    """
    least = reference_of(model).least_lead

    def work(model: Model, chunk: Texts) -> np.ndarray:
        scored = model.scored(chunk)
        return (leads(scored, model.task) < least) & ~scored.empty

    return np.concatenate([*model.map(work, texts, threads)])


def telling_block(task: Task) -> int:
    """Of several targets, the one with most labels shows best that a text fits none."""
    return (
        int(np.argmax([block.stop - block.start for block in task.blocks])) if task.columns else 0
    )


def leads(scored: Scored, task: Task) -> Floats:
    """How far each text's best score is above its mean score. With nothing known, it is -1."""
    scores = np.ascontiguousarray(scored.scores[:, task.blocks[telling_block(task)]])
    means = np.einsum("ij->i", scores) / np.float32(scores.shape[1])
    return np.where(scored.known, likeliest(scores)[1] - means, np.float32(-1))


def memberships(probabilities: np.ndarray, several: bool) -> np.ndarray:
    """Share each row among its labels, and a last column for having none."""
    none = np.prod(1 - probabilities, 1) if several else np.zeros(len(probabilities), np.float32)
    parts = np.column_stack([probabilities, none])
    return parts / parts.sum(1, keepdims=True)


def unfamiliar_share(
    reference: Reference, block: slice, mix: np.ndarray, familiar: int, texts: int
) -> tuple[float, float, float]:
    """Return the share and its 95% interval: by how much familiar texts fall short of what this
    mix of labels should give."""
    support, rates = (
        np.append(own[:-1][block], own[-1]).astype(float)
        for own in (reference.support, reference.familiar_rates)
    )
    mix = np.append(mix[:-1], mix[-1] * (support[-1] > 0)) + 1e-12  # else that is no excuse
    mix /= mix.sum()
    expected, found = float(mix @ rates), familiar / texts
    of_rates = mix**2 @ (rates * (1 - rates) / (support + 1)) + _MODELS_DIFFER**2
    # Wilson's interval, since a few texts are far from normal.
    centre, stretch = found + Z**2 / (2 * texts), 1 + Z**2 / texts
    half = Z * np.sqrt(found * (1 - found) / texts + (Z / (2 * texts)) ** 2)
    reach = Z * np.sqrt(of_rates)
    up, down = (np.hypot((centre + side * half) / stretch - found, reach) for side in (1, -1))
    # These texts may hold no repeats, and that must raise no alarm.
    ratios = np.array([found, (found + up) / (1 - reference.repeats_gain), found - down]) / expected
    share, low, high = ((1 - ratios) / (1 - _PASSING)).clip(0, 1).tolist()
    return share, low, high
