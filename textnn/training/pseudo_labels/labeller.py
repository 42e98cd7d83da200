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
from textnn.text.texts import joined
from textnn.threads import cores, in_order
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.folds import MIN_SCORED_ROWS
from textnn.training.learner import Learner
from textnn.training.pseudo_labels.pool import Pool
from textnn.training.pseudo_labels.self_training import self_trained

_NEAR, _FAR = 1.0, 0.5  # in Pool.nearness
_POWER = 3  # sharpens the pseudo-labels, which the neighbours have blurred
_LEAST_SHARE = 0.03  # of the likeliest label's
_WEIGHT = 1 / 3
_MOST_FAR = 0.3  # for each near text
_MOST_SHARES = 20
_LEAST_VALIDATION_TEXTS, _MOST_VALIDATION_TEXTS = 20, 1000
_SCORES_AT_ONCE = 15_000_000  # texts times labels: bounds the threads' memory


class PseudoLabeller:
    """The pool holds the user's rows, the labels' names, the corpus, and any validation texts."""

    def __init__(
        self, learner: Learner, corpus: Corpus, valid: Examples | None, encodings: Encodings | None
    ) -> None:
        self.examples, self.texts, self.seed = learner.examples, corpus.texts, learner.settings.seed
        self.labelled = learner.with_names(self.examples)
        self.corpus_rows = len(self.labelled) + np.arange(len(self.texts))
        texts = self.texts
        if valid:
            texts = joined(texts, valid.texts[:: 1 + len(valid) // _MOST_VALIDATION_TEXTS])
        blank = sparse.csr_array((len(texts), len(self.examples.labels)), dtype=np.float32)
        self.all = self.labelled.followed_by(self.examples.synthetic_rows(texts, blank))
        encoded = None
        if encodings:
            encoded = encodings.cache.rows(openings(self.all.texts, encodings.encoder))
        self.pool = Pool.of(self.all, learner.settings, encoded)
        self.everyone = np.ones(len(self.examples), bool)
        self.near = self._nearness(self.everyone) >= _NEAR

    def rows(
        self, teachers: Sequence[Model], trained: Sequence[np.ndarray], progress: Progress
    ) -> list[Examples]:
        """Return rows for each teacher, made without the labels that it did not see, and lastly
        rows that draw on all labels."""
        firsts = list(map(self._scores, teachers))
        jobs = list(zip(firsts, trained, strict=True))
        if not trained[0].all():
            jobs.append((np.mean(firsts, axis=0), self.everyone))
        found, threads = [], min(cores(), 1 + _SCORES_AT_ONCE // firsts[0].size)
        with progress.bar("pseudo-labelling", len(jobs), " teachers") as advance:
            for one in in_order(lambda job: self._probabilities(*job), jobs, threads):
                found.append(one)
                advance(1)
        by_fold = found[: len(teachers)]
        for_all = (found[-1] + np.mean(by_fold, axis=0)) / 2
        return list(map(self._soft_rows, [*by_fold, for_all], [*trained, self.everyone]))

    def _nearness(self, trained: np.ndarray) -> Floats:
        """Descriptions of classes, and texts chosen for being hard, do not show what is usual.
        With nothing else to go by, the whole corpus counts as near."""
        examples, valid = self.examples, np.arange(self.corpus_rows[-1] + 1, len(self.all))
        usual = self.everyone if examples.hard is None else ~examples.hard
        if len(valid) >= _LEAST_VALIDATION_TEXTS:
            return self.pool.nearness(np.flatnonzero(trained), valid)[self.corpus_rows]
        if usual.sum() >= max(MIN_SCORED_ROWS, 2 * len(examples.labels)) and usual[trained].any():
            return self.pool.nearness(np.flatnonzero(usual & trained))[self.corpus_rows]
        return np.ones(len(self.texts), np.float32)

    def _scores(self, teacher: Model) -> Floats:
        return np.concatenate([teacher.scored(chunk).scores for chunk in self.all.texts.chunks()])

    def _probabilities(self, first: Floats, trained: np.ndarray) -> Floats:
        (rows,) = np.append(trained, np.ones(len(self.labelled) - len(trained), bool)).nonzero()
        weights = self.labelled.weights[rows] / self.examples.weights.mean()
        places = rows, self.labelled.first_classes()[rows]
        known = sparse.coo_array((weights, places), self.all.targets.shape)
        return self_trained(self.pool, known, self.corpus_rows[self.near], first, self.seed)

    def _soft_rows(self, found: Floats, trained: np.ndarray) -> Examples:
        """A held-out text must not vouch for its neighbours, so each fold judges what is near."""
        nearness = self._nearness(trained)
        near = self.near & (nearness >= _NEAR)
        found = found[near[self.near]]
        soft = (found / found.max(1, keepdims=True)) ** _POWER
        soft[soft < _LEAST_SHARE] = 0
        soft /= soft.sum(1, keepdims=True)
        # Halfway between the corpus's mix of classes and an even one, since either may be wanted.
        weights = soft.sum(0)[soft.argmax(1)] ** -0.5
        weights *= len(weights) / max(weights.sum(), 1e-12)
        far = np.flatnonzero(nearness < _FAR)[: int(_MOST_FAR * len(soft))]
        targets = sparse.vstack([sparse.csr_array(soft), _unsure(len(far), soft.shape[1])], "csr")
        texts = self.texts[np.append(np.flatnonzero(near), far)]
        return self.examples.synthetic_rows(
            texts, targets, _WEIGHT * np.append(weights, np.ones(len(far)))
        )


def _unsure(rows: int, labels: int) -> sparse.csr_array:
    """Return targets that favour no label. Many labels take turns, to keep them sparse."""
    each = min(labels, _MOST_SHARES)
    return indicator(np.arange(rows * each) % labels, np.arange(rows + 1) * each, labels, 1 / each)
