"""How the weak labels go with the true ones, and so what a weak label is evidence of."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import logit, logsumexp

from textnn.compiled import Floats
from textnn.data.examples import Examples, indicator
from textnn.data.weak import WeakLabels
from textnn.tasks import Task

# Each weak answer gets this many made-up rows, which are right as often as all answers are.
_PSEUDO_ROWS = 10
_LEAST_DOUBT = 0.02  # that a stated probability leaves, since language models are too sure
# On validation splits, this did as well as a temperature fitted for each fold. A teacher that had
# only so many rows a class gets half of it.
_TEACHER_WEIGHT, _HALF_AT_ROWS = 1.3, 2

Evidence = Callable[[WeakLabels, Floats], Floats]  # given a teacher's scores too


def chosen(shares: sparse.csr_array, task: Task) -> sparse.csr_array:
    """Return the labels that these shares pick, as a 0/1 matrix."""
    if task.is_multilabel:
        return (shares >= 0.5).astype(np.float32)
    blocks = [shares[:, block] for block in task.blocks]
    return sparse.hstack([_likeliest(block) for block in blocks], "csr")


def _likeliest(shares: sparse.csr_array) -> sparse.csr_array:
    sizes = np.diff(shares.indptr)
    order = np.lexsort((-shares.data, np.arange(len(sizes)).repeat(sizes)))
    tops = shares.indices[order[shares.indptr[:-1][sizes > 0]]]
    return indicator(tops, np.append(0, np.cumsum(sizes > 0)), shares.shape[1])


class Correction:
    """Bayes' rule: the true labels that went with a weak answer, times what the text says.

    Stated probabilities count by how they differ from those that usually come with that answer.
    """

    def __init__(
        self, trusted: Examples, said: WeakLabels, is_paired: np.ndarray, sample: WeakLabels
    ) -> None:
        """`said` is of the trusted rows, and counts where they are paired. `sample` is typical."""
        self._task, kind = trusted.task, _any_labels if trusted.task.is_multilabel else _one_label
        said, paired = said.of(is_paired), trusted[is_paired]
        priors = self._task.shares(trusted.means())
        sizes = trusted.mentions.sum(axis=0)
        rows = np.concatenate([np.full_like(sizes[b], sizes[b].mean()) for b in self._task.blocks])
        self._weights = (_TEACHER_WEIGHT * rows / (rows + _HALF_AT_ROWS)).astype(np.float32)
        self._parts = [
            kind(paired, block, _part(said, at, block), _part(sample, at, block), priors[block])
            for at, block in enumerate(self._task.blocks)
        ]

    def __call__(self, given: WeakLabels, teacher: Floats) -> Floats:
        """Return the labels' probabilities. `teacher` has an MLP's scores, without the priors."""
        teacher = teacher * self._weights
        blocks = enumerate(zip(self._task.blocks, self._parts, strict=True))
        scores = [part(_part(given, at, b), teacher[:, b]) for at, (b, part) in blocks]
        return self._task.link(np.hstack(scores, dtype=np.float32) if scores[1:] else scores[0])


def _part(given: WeakLabels, target: int, block: slice) -> WeakLabels:
    return WeakLabels(given.shares[:, block], given.answered[:, target])


def _one_label(
    paired: Examples, block: slice, said: WeakLabels, sample: WeakLabels, priors: np.ndarray
) -> Evidence:
    labels, truth, answers = len(priors), paired.mentions[:, block], _likeliest(said.shares)
    counts = sparse.csr_array(answers.T @ truth)
    right = (counts.trace() + 1 / labels) / (counts.sum() + 1)
    wrong = _PSEUDO_ROWS * (1 - right) / (labels - 1)
    counts += sparse.eye_array(labels) * (_PSEUDO_ROWS * right - wrong)
    unanswered = truth[~said.answered].sum(axis=0) + _PSEUDO_ROWS * (priors + 1 / labels) / 2
    counts = sparse.vstack([counts, sparse.csr_array(unanswered[None] - wrong)], "csr", np.float32)
    by_top = _likeliest(sample.shares).T
    usual = sparse.csr_array((by_top @ sample.shares) / by_top.sum(axis=1).clip(1)[:, None])
    states_odds = bool((sample.shares.data < 1).any())

    def stated(shares: sparse.csr_array) -> Floats:
        left = (1 - shares.sum(axis=1)).clip(0) + _LEAST_DOUBT
        return shares.toarray() + (left / labels)[:, None]

    def evidence(given: WeakLabels, teacher: Floats) -> Floats:
        tops, rows = _likeliest(given.shares), np.full(len(teacher), labels)
        rows[given.answered] = tops.indices
        different, places = np.unique(rows, return_inverse=True)
        scores = np.log(counts[different].toarray() + np.float32(wrong))[places]
        if states_odds:
            scores += np.log(stated(given.shares) / stated(tops @ usual))
        if not priors.all():  # of a class that it never saw, the teacher says nothing either way
            teacher = np.where(priors > 0, teacher, logsumexp(teacher, 1, priors, keepdims=True))
        scores += teacher
        return scores

    return evidence


def _any_labels(
    paired: Examples, block: slice, said: WeakLabels, sample: WeakLabels, priors: np.ndarray
) -> Evidence:
    """Each label is a choice of its own: it was left out, given, or the row has no answer."""

    def by_answer(given: WeakLabels, values: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        picked = chosen(given.shares, paired.task)
        hits, sizes = picked.multiply(values).sum(axis=0), picked.sum(axis=0)
        sums = values[given.answered].sum(axis=0) - hits, hits, values[~given.answered].sum(axis=0)
        blank = np.full(len(sizes), (~given.answered).sum())
        return np.array(sums), np.array([given.answered.sum() - sizes, sizes, blank])

    positives, rows = by_answer(said, paired.mentions)
    if paired.is_partial:
        rows = by_answer(said, sparse.csr_array(1.0 - np.isnan(paired.dense_targets())))[0]
    overall = (positives.sum(1) + np.array([priors.mean(), 0.5, priors.mean()])) / (rows.sum(1) + 1)
    shares = (positives + _PSEUDO_ROWS * overall[:, None]) / (rows + _PSEUDO_ROWS)
    sums, sizes = by_answer(sample, sample.shares)
    usual = np.where(sizes > 0, sums / sizes.clip(1), np.array([[0], [1], [0]]))
    odds = (logit(shares) - _stated_odds(usual)).astype(np.float32)

    def evidence(given: WeakLabels, teacher: Floats) -> Floats:
        stated = given.shares.toarray()
        answers = np.where(given.answered[:, None], stated >= 0.5, 2)
        scores = np.take_along_axis(odds, answers, 0) + _stated_odds(stated)
        return scores + teacher * (priors > 0)

    return evidence


def _stated_odds(shares: np.ndarray) -> np.ndarray:
    return logit(shares * (1 - _LEAST_DOUBT) + _LEAST_DOUBT / 2)
