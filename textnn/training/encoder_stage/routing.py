"""Chooses, on held-out rows, the fast model's margin below which a text goes to the encoder."""

from dataclasses import dataclass, replace

import numpy as np

from textnn.evaluation.scores import Judged
from textnn.model.scoring import Scored
from textnn.model.second import margins
from textnn.tasks import Task
from textnn.training.validation import Validation

MAX_COST = 0.002  # the most headline score to lose, compared with encoding every text
_EXPECTED_COST = 0.0015  # lower, to leave room for sampling noise on new rows
_SHARES = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Routing:
    margin: float | None  # None sends every text to the encoder
    share: float
    scores: dict[str, float]  # the headline score in each mode


def route(
    fast: Scored, fast_task: Task, fused: Validation, priors: np.ndarray, mode: str
) -> tuple[Routing, Validation]:
    """Choose the share of texts to send to the encoder. Also return the validation under `mode`.

    It is the smallest share that loses little of the score, both as measured and as expected from
    the probabilities. The measured loss alone would depend on two or three rows.
    """
    rows, is_new = fused.split.scored, fused.split.is_new

    def judged(asked: np.ndarray, task: Task = fused.task) -> Judged:
        scores = np.where(asked[:, None], fused.scored.scores, fast.scores)
        outputs = Scored(scores, fast.empty, fast.known | asked).outputs(task, priors)
        return Judged.of(rows, [outputs], task)

    never, always = judged(np.zeros(len(rows), bool), fast_task), fused.answers
    margin, share, unsure = None, 1.0, always
    sureness, costs, candidates = margins(fast, fast_task), np.zeros(len(rows)), [0.0]
    if fast_task.has_labels:
        costs = _expected_costs(never, fused)
        candidates += np.quantile(sureness, _SHARES).clip(0).tolist()
    for candidate in candidates:
        asked = sureness < candidate
        if costs[~asked].sum() > _EXPECTED_COST:
            continue
        if always[is_new].headline() - (mixed := judged(asked))[is_new].headline() <= MAX_COST:
            margin, share, unsure = candidate, float(asked.mean()), mixed
            break
    modes = {"never": never, "unsure": unsure, "always": always}
    scores = {name: one[is_new].headline() for name, one in modes.items()}
    return Routing(margin, share, scores), replace(fused, answers=modes[mode])


def _expected_costs(fast: Judged, fused: Validation) -> np.ndarray:
    """Return the score that each row's fast answer is expected to lose, by the fused probabilities.

    A label with probability p adds 2 (p - c) / (labels given + labels true) to the F1, where c is
    the cutoff. With one label a row c cancels, and F1 is the accuracy.
    """
    worth = fused.task.link(fused.scored.scores) - (fused.task.cutoff or 0)
    changes = (fused.answers.predicted - fast.predicted)[:, : worth.shape[1]]
    labels = fused.answers.predicted.nnz + fast.examples.targets.nnz
    return 2 * changes.multiply(worth).sum(axis=1) / max(labels, 1)
