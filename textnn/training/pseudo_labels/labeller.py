"""Pseudo-labels a corpus, separately for each fold and for the final model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textnn.averages.contextual import openings
from textnn.compiled import Floats
from textnn.data.corpus import Corpus
from textnn.data.examples import Examples, indicator
from textnn.model.model import Model
from textnn.support.progress import Progress
from textnn.support.threads import cores, in_order
from textnn.text.texts import Texts, joined
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.folds import MIN_SCORED_ROWS
from textnn.training.learner import Learner
from textnn.training.pseudo_labels.pool import Pool
from textnn.training.pseudo_labels.self_training import multilabel_scores, self_trained

# A text is on topic if its `Pool.nearness` reaches _NEAR, and far off topic if it is below _FAR.
_NEAR, _FAR = 1.0, 0.5
_POWER = 3  # sharpens the pseudo-labels, which label propagation has blurred
_LEAST_SHARE = 0.03  # sharpened probabilities under this share of the top one become 0
_WEIGHT = 1 / 3
_MOST_FAR = 0.3  # the most off-topic texts to train on, for each on-topic one
_MOST_SHARES = 20
_LEAST_VALIDATION_TEXTS = 20
_SCORES_AT_ONCE = 15_000_000  # texts times labels: bounds the threads' memory


class PseudoLabels(NamedTuple):
    """Pseudo-labelled rows, made from only one fold's training labels."""

    corpus: Examples
    held_out: Examples  # the fold's held-out texts, treated just as the corpus's are


class PseudoLabeller:
    """The pool holds the user's rows, the labels' names, the corpus, and any validation texts."""

    def __init__(
        self, learner: Learner, corpus: Corpus, valid: Texts | None, encodings: Encodings | None
    ) -> None:
        self.examples, self.seed = learner.examples, learner.settings.seed
        self.labelled = learner.with_names(self.examples)
        texts = joined(corpus.texts, valid) if valid else corpus.texts
        blank = sparse.csr_array((len(texts), len(self.examples.labels)), dtype=np.float32)
        self.all = self.labelled.followed_by(self.examples.synthetic_rows(texts, blank))
        self.corpus_rows, self.valid_rows = np.split(
            np.arange(len(self.labelled), len(self.all)), [len(corpus.texts)]
        )
        encoded = None
        if encodings:
            encoded = encodings.cache.rows(openings(self.all.texts, encodings.encoder))
        self.pool = Pool.of(self.all, self.seed, learner.columns, encoded)
        self.everyone = np.ones(len(self.examples), bool)
        # The corpus's rows that are on topic.
        self.near = self.corpus_rows[self._nearness(self.everyone)[self.corpus_rows] >= _NEAR]

    def rows(
        self, teachers: Sequence[Model], trained: Sequence[np.ndarray], progress: Progress
    ) -> tuple[list[PseudoLabels], Examples]:
        """Return pseudo-labelled rows for each fold, and for the final model.

        A fold's rows use only the labels that its teacher trained on, which `trained` marks. The
        final model's rows use all labels.
        """
        firsts = list(map(self._scores, teachers))
        jobs = list(zip(firsts, trained, strict=True))
        if not trained[0].all():
            jobs.append((np.mean(firsts, axis=0), self.everyone))
        found, threads = [], min(cores(), 1 + _SCORES_AT_ONCE // firsts[0].size)
        with progress.bar("pseudo-labelling", len(jobs), " teachers") as advance:
            for one in in_order(lambda job: self._probabilities(*job), jobs, threads):
                found.append(one)
                advance(1)
        for_all = (found[-1] + np.mean(found[: len(teachers)], axis=0)) / 2
        by_fold = list(map(self._soft_rows, found, trained))
        return by_fold, self._soft_rows(for_all, self.everyone).corpus

    def _held_out(self, trained: np.ndarray) -> np.ndarray:
        return np.append(np.flatnonzero(~trained), self.valid_rows)

    def _nearness(self, trained: np.ndarray) -> Floats:
        """Measure how near each text is to the fold's labelled texts. See `Pool.nearness`.

        Class descriptions and texts chosen for being hard are not typical, so they cannot set the
        scale. Without enough typical texts, every text counts as on topic.
        """
        examples = self.examples
        usual = self.everyone if examples.never_scored is None else ~examples.never_scored
        if len(self.valid_rows) >= _LEAST_VALIDATION_TEXTS:
            return self.pool.nearness(np.flatnonzero(trained), self.valid_rows)
        if usual.sum() >= max(MIN_SCORED_ROWS, 2 * len(examples.labels)) and usual[trained].any():
            return self.pool.nearness(np.flatnonzero(usual & trained))
        return np.ones(len(self.all), np.float32)

    def _scores(self, teacher: Model) -> Floats:
        return np.concatenate([teacher.scored(chunk).scores for chunk in self.all.texts.chunks()])

    def _probabilities(self, first: Floats, trained: np.ndarray) -> Floats:
        """Return label probabilities for every text of the pool."""
        targets, open_rows = self.labelled.targets, np.append(self.near, self._held_out(trained))
        if self.examples.task.is_multilabel:
            return multilabel_scores(self.pool, targets, np.flatnonzero(trained), open_rows, first)
        names = self.labelled.first_classes()[len(trained) :]
        is_known = np.append(trained, np.isin(names, self.examples.first_classes()[trained]))
        weights = is_known * self.labelled.weights / self.examples.weights.mean()
        known = sparse.csr_array(targets.multiply(weights[:, None]))
        known.eliminate_zeros()
        known.resize(self.all.targets.shape)
        return np.hstack(
            [
                self_trained(self.pool, known[:, b].tocoo(), open_rows, first[:, b], self.seed)
                for b in self.examples.task.blocks
            ]
        )

    def _soft_rows(self, found: Floats, trained: np.ndarray) -> PseudoLabels:
        """Turn one fold's probabilities into weighted training rows.

        Which texts are on topic is decided again from the fold's training rows, so that its
        held-out texts do not leak into that choice.
        """
        nearness = self._nearness(trained)
        near, held = (
            rows[nearness[rows] >= _NEAR] for rows in (self.near, self._held_out(trained))
        )
        far = self.corpus_rows[nearness[self.corpus_rows] < _FAR][: int(_MOST_FAR * len(near))]
        guesses = found[np.append(near, held)]
        if self.examples.task.is_multilabel:  # an off-topic text gets no label
            soft, weights = (guesses >= 0.5).astype(np.float32), np.ones(len(guesses))
            unsure = sparse.csr_array((len(far), soft.shape[1]), dtype=np.float32)
        else:
            blocks = [guesses[:, block] for block in self.examples.task.blocks]
            parts, by_target = zip(*map(_sharpened, blocks), strict=True)
            soft, weights = np.hstack(parts), np.mean(by_target, 0)
            unsure = sparse.hstack([_unsure(len(far), block.shape[1]) for block in blocks])
        targets = sparse.vstack([unsure, sparse.csr_array(soft)], "csr")
        rows = self.examples.synthetic_rows(
            self.all.texts[np.concatenate([far, near, held])],
            targets,
            _WEIGHT * np.append(np.ones(len(far)), weights),
        )
        return PseudoLabels(rows[: len(rows) - len(held)], rows[len(rows) - len(held) :])


def _sharpened(probabilities: Floats) -> tuple[Floats, Floats]:
    """Return soft labels for one target, and the rows' weights."""
    soft = (probabilities / probabilities.max(1, keepdims=True)) ** _POWER
    soft[soft < _LEAST_SHARE] = 0
    soft /= soft.sum(1, keepdims=True)
    # Halfway between the corpus's mix of classes and an even one, since either may be wanted.
    weights = soft.sum(0)[soft.argmax(1)] ** -0.5
    return soft, weights * (len(weights) / max(weights.sum(), 1e-12))


def _unsure(rows: int, labels: int) -> sparse.csr_array:
    """Return uniform targets. With many labels, each row takes the next few, to stay sparse."""
    each = min(labels, _MOST_SHARES)
    return indicator(np.arange(rows * each) % labels, np.arange(rows + 1) * each, labels, 1 / each)
