"""Splits rows for validation, so that no scored row has a relative among the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from textnn.data.examples import Examples
from textnn.data.groups import near_duplicates
from textnn.errors import TextnnError
from textnn.progress import Progress, counted, some
from textnn.text.texts import Texts, joined
from textnn.training.defaults import bulk, is_large

FOLDS = 5
MIN_SCORED_ROWS = 10
_ALL_FOLDS_UP_TO = 3000  # different texts
_WANTED_ROWS, _MOST_ROWS = 1000, 10_000
_MOST_SCORES = 1e7  # rows times labels
_FEW_REPEATS = 0.02  # of the rows: these cannot move a score far, so all of them count
_FEW_GROUPS = 200  # one share of fewer would hang on which they are
_DRAW, _PLACES = 1, 2  # random streams, apart from those that sample and shuffle the same rows
_MIN_GROUPS = 2  # a class needs one on each side


class Fold(NamedTuple):
    training: Examples
    trained: np.ndarray  # marks those rows among the user's; synthetic rows may follow them
    scored: Examples


@dataclass(frozen=True)
class Split:
    folds: list[Fold]
    scored: Examples  # the folds' scored rows, end to end
    share: float | None = None  # of a single fold
    is_complete: bool = False  # every row that can be scored is

    @classmethod
    def given(cls, examples: Examples, valid: Examples) -> Self:
        return cls([Fold(examples, np.ones(len(examples), bool), valid)], valid)

    def with_pseudo_labels(self, by_fold: list[Examples]) -> Self:
        """Give each fold its own pseudo-labelled rows to learn from."""
        pairs = zip(self.folds, by_fold, strict=True)
        folds = [fold._replace(training=fold.training.followed_by(rows)) for fold, rows in pairs]
        return replace(self, folds=folds)

    def within(self, trained: np.ndarray, scored: np.ndarray) -> Self:
        """Keep to the marked rows, among the user's for training and among the scored ones."""
        ends = np.cumsum([len(fold.scored) for fold in self.folds])
        folds = [
            Fold(
                fold.training.thinned(trained[fold.trained]),
                fold.trained & trained,
                fold.scored[kept],
            )
            for fold, kept in zip(self.folds, np.split(scored, ends[:-1]), strict=True)
        ]
        return replace(self, folds=folds, scored=self.scored[scored])


def worth_scoring(valid: Examples, trained: np.ndarray, progress: Progress) -> Examples:
    """Leave out a user's validation rows that are marked `trained`, or are hard on purpose."""
    if trained.all():
        raise TextnnError(
            "every text of --valid, or its near-duplicate, is in the training data: give other rows"
        )
    if trained.any():
        rows = counted(int(trained.sum()), "row")
        progress.say(
            f"Left out {rows} of --valid: they or near-duplicates are in the training data"
        )
    valid = valid[~trained]
    if valid.hard is None or valid.hard.all() or not valid.hard.any():
        return valid
    progress.say(f"Left out {counted(int(valid.hard.sum()), 'row')} of --valid marked least_sure")
    return valid[~valid.hard]


def near_copies(training: Texts, valid: Texts) -> np.ndarray:
    """Mark the validation texts that have a near-duplicate among the training texts."""
    known, new = np.split(near_duplicates(joined(training, valid)), [len(training)])
    return np.isin(new, known)


class Splitter:
    """Of each set of near-duplicates one row is scored, as if the file had been de-duplicated.

    A fold leaves out of training its scored rows' near-duplicates and their user's groups. The two
    are not merged, since one "thanks" from every customer would join all customers.
    """

    def __init__(self, examples: Examples, seed: int) -> None:
        self.examples, self.seed = examples, seed
        self.copies = near_duplicates(examples.texts)
        self.units = examples.units(self.copies)
        self.thin, self._only_thin = self._thin_classes()
        sizes = np.bincount(self.copies)
        # A stock phrase that fills the data must not be missed in training.
        stock = sizes[self.copies] > max(10 * sizes.mean(), len(examples) / 500)
        eligible = ~self._only_thin & ~stock
        if examples.hard is not None:
            eligible &= ~examples.hard
        self._repeats_matter = len(sizes) < (1 - _FEW_REPEATS) * len(examples)
        self.chosen = self._one_of_each(eligible) if self._repeats_matter else eligible.nonzero()[0]

    def split(self, share: float | None, turn: int = 0) -> Split | None:
        """Hold out the share, or cross-validate as the data's size suggests. Each turn differs."""
        rows, folds = len(self.chosen), 1
        if share == 0 or rows < MIN_SCORED_ROWS:
            return None
        if share is None:
            share, folds = self._plan(rows)
        if folds == FOLDS:
            parts = self._places(self.chosen, self.seed + turn) // share
        else:
            places = (self._places(self.chosen, self.seed) - turn * folds * share) % 1
            parts = np.where(self._for_missing_classes(places, folds * share), 0, places // share)
        scored = [self.chosen[parts == part] for part in range(folds)]
        return self._assembled(scored, share if folds == 1 else None, folds == FOLDS)

    def every_row(self, folds: int, most: int) -> tuple[Split | None, list[np.ndarray]]:
        """Return folds that score up to `most` rows each, and all the rows that each may judge."""
        firsts = self._one_of_each(np.ones(len(self.examples), bool))
        parts = np.empty(len(firsts), int)
        parts[self.copies[firsts]] = self._places(firsts, self.seed) * folds
        held = [np.flatnonzero(parts[self.copies] == part) for part in np.unique(parts)]
        found, samples = [], []
        for rows in held:
            own = np.intersect1d(rows, firsts)
            usable = own[~self._only_thin[own]] if not self._only_thin[own].all() else own
            samples.append(usable[:: 1 + len(usable) // most])
            found.append(self._fold(own)._replace(scored=self.examples[samples[-1]]))
        if not all(len(fold.training) for fold in found):
            return None, held
        return Split(found, self.examples[np.concatenate(samples)]), held

    def remarks(self) -> Iterator[str]:
        """Say which rows stay out of the score."""
        examples, different = self.examples, int(self.copies.max()) + 1
        if self._repeats_matter:
            yield (
                f"Near-duplicates count once in the score: {counted(len(examples), 'row')} hold "
                f"{counted(different, 'different text')}"
            )
        if self._only_thin.any():
            yield (
                f"Trained on, but left out of the score and the calibration, having too few "
                f"different texts or groups: {some(self.thin)}"
            )
        if examples.hard is not None:
            rows = counted(int(examples.hard.sum()), "row")
            yield f"Trained on, but left out of the score: {rows} that --least-sure chose"

    def _plan(self, rows: int) -> tuple[float, int]:
        """Return a fold's share, and the number of folds."""
        large = is_large(self.examples)
        few_groups = np.count_nonzero(np.bincount(self.units[self.chosen])) <= _FEW_GROUPS
        if (rows <= _ALL_FOLDS_UP_TO or few_groups) and not large:
            return 1 / FOLDS, FOLDS
        least = np.interp(bulk(self.examples), (0.5, 1), (0.15, 0.08))
        share = float(np.clip(_WANTED_ROWS / rows, least, 1 / FOLDS))
        folds = 1 if large else ceil(round(_WANTED_ROWS / (share * rows), 6))
        most = min(_MOST_ROWS, _MOST_SCORES / self.examples.targets.shape[1])
        return min(share, most / rows), folds

    def _for_missing_classes(self, places: np.ndarray, share: float) -> np.ndarray:
        """Where a user's groups are few, a share may hold none of a class. Mark one for each."""
        added = np.zeros(len(places), bool)
        if self.examples.groups is None or self.examples.task.several:
            return added
        classes, units = self.examples.first_classes()[self.chosen], self.units[self.chosen]
        for missing in np.setdiff1d(classes, classes[places < share]):
            (rows,) = (classes == missing).nonzero()
            if not added[rows].any():
                added |= units == units[rows[places[rows].argmin()]]
        return added

    def obstacle(self, share: float | None) -> str:
        """Say why there is no split."""
        examples = self.examples
        if examples.hard is not None and examples.hard.all():
            return "Every row was chosen by --least-sure"
        if len(self.chosen) >= MIN_SCORED_ROWS and share:
            return f"--holdout {share:g} holds under {MIN_SCORED_ROWS} rows"
        kinds = "different texts" if examples.groups is None else "groups or different texts"
        return f"Too few {kinds} to hold some out"

    def _assembled(
        self, scored: list[np.ndarray], share: float | None, is_complete: bool
    ) -> Split | None:
        pairs = [(rows, self._fold(rows)) for rows in scored if len(rows)]
        pairs = [(rows, fold) for rows, fold in pairs if len(fold.training)]
        if sum(len(rows) for rows, _ in pairs) < MIN_SCORED_ROWS:
            return None
        rows, folds = zip(*pairs, strict=True)
        return Split(list(folds), self.examples[np.concatenate(rows)], share, is_complete)

    def _fold(self, scored: np.ndarray) -> Fold:
        held = np.isin(self.copies, self.copies[scored]) | np.isin(self.units, self.units[scored])
        return Fold(self.examples[~held], ~held, self.examples[scored])

    def _thin_classes(self) -> tuple[list[Any], np.ndarray]:
        """Return the labels that cannot be on both sides, and mark the rows with no other."""
        examples, rows = self.examples, np.arange(len(self.examples))
        if not examples.task.has_labels:
            return [], np.zeros(len(rows), bool)
        thin = np.zeros(len(examples.labels), bool)
        for groups in [self.copies] if examples.groups is None else [self.copies, self.units]:
            members = sparse.csr_array((np.ones(len(rows), np.float32), (groups, rows)))
            thin |= ((members @ examples.targets) > 0).sum(axis=0) < _MIN_GROUPS
        names = [examples.labels[at] for at in np.flatnonzero(thin)]
        if not examples.task.several and (~thin).sum() < 2:  # one class alone shows nothing
            return names, np.ones(len(rows), bool)
        return names, (examples.targets @ thin > 0) & (examples.targets @ ~thin == 0)

    def _one_of_each(self, eligible: np.ndarray) -> np.ndarray:
        """Draw one eligible row from each set of near-duplicates."""
        rows = np.random.default_rng([self.seed, _DRAW]).permutation(np.flatnonzero(eligible))
        drawn = np.full(self.copies.max() + 1, -1)
        drawn[self.copies[rows]] = rows
        return np.sort(drawn[drawn >= 0])

    def _places(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Give each row its unit's random place from 0 to 1, evenly spread within its class."""
        random = np.random.default_rng([seed, _PLACES])
        _, firsts, units = np.unique(self.units[rows], return_index=True, return_inverse=True)
        classes = self.examples.first_classes()[rows[firsts]] + 1
        order = np.lexsort((random.random(len(classes)), classes))
        sizes = np.bincount(classes)
        ranks = np.empty(len(classes))
        ranks[order] = np.arange(len(classes)) - (np.cumsum(sizes) - sizes)[classes[order]]
        return ((ranks + random.random(len(sizes))[classes]) / sizes[classes])[units]
