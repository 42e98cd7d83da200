"""Chooses, on held-out rows, the fast model's margin below which a text goes to the encoder."""

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from textnn.evaluation.scores import Judged
from textnn.model.scoring import Scored
from textnn.model.second import margins
from textnn.training.trial import Trial
from textnn.training.validation import Validation

MAX_COST = 0.002  # the most headline score to lose, compared with encoding every text
_EXPECTED_COST = 0.0015  # lower, to leave room for sampling noise on new rows
_SHARES = np.arange(1, 100) / 100
# At each of these, the promise may answer this much less of the texts than with every text encoded.
PRECISIONS, MAX_COVERAGE_COST = (0.8, 0.9, 0.95), 0.01
# So many held-out rows can show that an encoder is useless. Even then it stays if a promise answers
# this much more with it, which is beyond the usual noise.
_ROWS_TO_DISMISS, _CLEAR_COVERAGE_GAIN = 500, 0.05


@dataclass(frozen=True)
class Routing:
    margin: float | None  # None sends every text to the encoder
    share: float
    scores: dict[str, float]  # the headline score in each mode
    is_useless: bool  # enough rows show no gain from the encoder


def route(
    alone: Validation, fused: Validation, priors: np.ndarray, mode: str
) -> tuple[Routing, Validation]:
    """Choose the share of texts to send to the encoder. Also return the validation under `mode`.

    It is the smallest share that loses little of the promises' coverage, and little of the score,
    both as measured and as expected from the probabilities. The measured loss alone would depend on
    two or three rows. `alone` is the fast model's validation, on the same rows.
    """
    rows, is_new = fused.split.scored, fused.split.is_new
    fast, fast_task, task = alone.scored, alone.task, fused.task

    def judged(asked: np.ndarray) -> Judged:
        scores = np.where(asked[:, None], fused.scored.scores, fast.scores)
        outputs = Scored(scores, fast.empty, fast.known | asked).outputs(task, priors)
        return Judged.of(rows, [outputs], task)

    never, always = alone.answers, fused.answers
    margin, share, unsure = None, 1.0, always
    sureness, costs, candidates = margins(fast, fast_task), np.zeros(len(rows)), [0.0]
    if fast_task.has_labels:
        costs = _expected_costs(never, fused)
        candidates += np.quantile(sureness, _SHARES).clip(0).tolist()
    candidates = [one for one in candidates if costs[sureness >= one].sum() <= _EXPECTED_COST]
    least = _coverages(always[is_new], fused.confidence) - MAX_COVERAGE_COST

    def keeps_coverage(candidate: float) -> bool:
        return (_coverages(judged(sureness < candidate)[is_new], fused.confidence) >= least).all()

    # Every larger share must pass too. A share that passed by luck would make the promise too bold.
    for candidate in reversed([*takewhile(keeps_coverage, reversed(candidates))]):
        asked = sureness < candidate
        if always[is_new].headline() - (mixed := judged(asked))[is_new].headline() <= MAX_COST:
            margin, share, unsure = candidate, float(asked.mean()), mixed
            break
    modes = {"never": never, "unsure": unsure, "always": always}
    scores = {name: one[is_new].headline() for name, one in modes.items()}
    routing = Routing(margin, share, scores, _is_useless(alone, fused))
    return routing, replace(fused, answers=modes[mode])


def _is_useless(alone: Validation, fused: Validation) -> bool:
    if fused.split.is_new.sum() < _ROWS_TO_DISMISS or Trial(fused, alone).helps:
        return False
    gains = _coverages(fused.judged, fused.confidence) - _coverages(alone.judged, fused.confidence)
    return bool((gains < _CLEAR_COVERAGE_GAIN).all())


def _coverages(answers: Judged, confidence: float) -> np.ndarray:
    """Return the share of rows that a promise would answer, for each target and precision."""
    if not answers.examples.task.has_labels:
        return np.zeros(0)
    targets = answers.by_target.values() or [answers]
    curves = [replace(target.coverage(), confidence=confidence) for target in targets]
    return np.array(
        [curve.shares[curve.bounds >= one].max(initial=0) for curve in curves for one in PRECISIONS]
    )


def _expected_costs(fast: Judged, fused: Validation) -> np.ndarray:
    """Return the score that each row's fast answer is expected to lose, by the fused probabilities.

    A label with probability p adds 2 (p - c) / (labels given + labels true) to the F1, where c is
    the cutoff. With one label a row c cancels, and F1 is the accuracy.
    """
    worth = fused.task.link(fused.scored.scores) - (fused.task.cutoff or 0)
    changes = (fused.answers.predicted - fast.predicted)[:, : worth.shape[1]]
    labels = fused.answers.predicted.nnz + fast.examples.targets.nnz
    return 2 * changes.multiply(worth).sum(axis=1) / max(labels, 1)
