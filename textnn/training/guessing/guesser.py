"""Turns a corpus into rows to learn from, given some of the labelled rows."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from textnn.averages.contextual import openings
from textnn.compiled import Floats
from textnn.data.corpus import Corpus
from textnn.data.examples import Examples, indicator
from textnn.model.model import Model
from textnn.progress import Progress
from textnn.threads import cores, in_order
from textnn.training.encodings import Encodings
from textnn.training.folds import MIN_SCORED_ROWS
from textnn.training.guessing.pool import Pool
from textnn.training.guessing.rounds import guesses
from textnn.training.learner import Learner

_NEAR, _FAR = 1.0, 0.5  # in Pool.nearness
_POWER = 3  # sharpens the guesses, which the neighbours have blurred
_LEAST_SHARE = 0.03  # of the likeliest label's
_WEIGHT = 1 / 3
_MOST_FAR = 0.3  # for each near text
_MOST_SHARES = 100


class Guesser:
    """The pool holds the user's rows, then the labels' names, then the corpus."""

    def __init__(self, learner: Learner, corpus: Corpus, encodings: Encodings | None) -> None:
        self.examples, self.texts, self.seed = learner.examples, corpus.texts, learner.settings.seed
        self.labelled = learner.with_names(self.examples)
        blank = sparse.csr_array((len(self.texts), len(self.examples.labels)), dtype=np.float32)
        self.all = self.labelled.followed_by(self.examples.made_up(self.texts, blank))
        encoded = None
        if encodings:
            encoded = encodings.encode(openings(self.all.texts, encodings.encoder))
        self.pool = Pool.of(self.all, learner.settings, encoded)
        nearness = np.ones(len(self.texts), np.float32)
        # Descriptions of classes, and texts chosen for being hard, do not show what is usual.
        usual = np.arange(len(self.examples))
        if self.examples.hard is not None:
            usual = usual[~self.examples.hard]
        if len(usual) >= max(MIN_SCORED_ROWS, 2 * len(self.examples.labels)):
            nearness = self.pool.nearness(usual)[len(self.labelled) :]
        self.near, self.far = nearness >= _NEAR, nearness < _FAR

    def guessed(
        self,
        teachers: Sequence[Model],
        trained: Sequence[np.ndarray],
        progress: Progress,
    ) -> list[Examples]:
        """Return rows for each teacher, that owe nothing to the labels which it did not see, and
        lastly rows that draw on all labels."""
        firsts = list(map(self._scores, teachers))
        jobs = list(zip(firsts, trained, strict=True))
        if not trained[0].all():
            jobs.append((np.mean(firsts, axis=0), np.ones(len(self.examples), bool)))
        found = []
        with progress.bar("guessing", len(jobs), " teachers") as advance:
            for one in in_order(lambda job: self._guesses(*job), jobs, cores()):
                found.append(one)
                advance(1)
        by_fold = found[: len(teachers)]
        return list(map(self._rows, [*by_fold, (found[-1] + np.mean(by_fold, axis=0)) / 2]))

    def _scores(self, teacher: Model) -> Floats:
        return np.concatenate([teacher.scored(chunk).scores for chunk in self.all.texts.chunks()])

    def _guesses(self, first: Floats, trained: np.ndarray) -> Floats:
        (rows,) = np.append(trained, np.ones(len(self.labelled) - len(trained), bool)).nonzero()
        marks = np.ones(len(rows), np.float32), (rows, self.labelled.first_classes()[rows])
        known = sparse.coo_array(marks, self.all.targets.shape)
        open_rows = len(self.labelled) + np.flatnonzero(self.near)
        return guesses(self.pool, known, open_rows, first, self.seed)

    def _rows(self, found: Floats) -> Examples:
        soft = (found / found.max(1, keepdims=True)) ** _POWER
        soft[soft < _LEAST_SHARE] = 0
        soft /= soft.sum(1, keepdims=True)
        # Halfway between the corpus's mix of classes and an even one, since either may be wanted.
        weights = soft.sum(0)[soft.argmax(1)] ** -0.5
        far = np.flatnonzero(self.far)[: int(_MOST_FAR * len(soft))]
        targets = sparse.vstack([sparse.csr_array(soft), _unsure(len(far), soft.shape[1])], "csr")
        weights = _WEIGHT * np.append(weights / weights.mean(), np.ones(len(far)))
        texts = self.texts[np.append(np.flatnonzero(self.near), far)]
        return self.examples.made_up(texts, targets, weights)


def _unsure(rows: int, labels: int) -> sparse.csr_array:
    """Return targets that favour no label. Very many labels take turns, to keep them sparse."""
    each = min(labels, _MOST_SHARES)
    return indicator(np.arange(rows * each) % labels, np.arange(rows + 1) * each, labels, 1 / each)
