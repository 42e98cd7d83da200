"""Splits rows for validation, so that the score measures performance on unseen texts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from textnn.data.descriptions import class_descriptions
from textnn.data.examples import Examples
from textnn.data.groups import near_duplicates
from textnn.files.reading.batch import MARKS
from textnn.support.mentions import Option
from textnn.support.progress import counted, some
from textnn.text.index import distinct
from textnn.training.sizes import bulk, is_large

FOLDS = 5
MIN_SCORED_ROWS = 10
_ALL_FOLDS_UP_TO = 3000  # different texts
_WANTED_ROWS, _MOST_ROWS = 1000, 10_000
_MOST_SCORES = 1e7  # rows times labels
# Near-duplicates under this share of the rows hardly affect a score, so all of them are scored.
_FEW_REPEATS = 0.02
# With so few groups, the score of a single holdout would depend on which of them it drew.
_FEW_GROUPS = 200
# These keep each random stream independent of the others over the same rows.
_DRAW, _PLACES, _REPEATS = 1, 2, 4
_MIN_GROUPS = 2  # a class needs one group to train on and one to hold out


class Fold(NamedTuple):
    training: Examples
    trained: np.ndarray  # a mask over the user's rows; `training` may add synthetic rows after them
    scored: Examples


class Relation(IntEnum):
    """Whether a held-out row is new to its fold, or repeats one of its training rows."""

    NEW = 0  # no training text is a near-duplicate of it
    NEW_CLASS = 1  # new, and no training row has its class
    COPY = 2
    NEAR_COPY = 3


@dataclass(frozen=True)
class Split:
    folds: list[Fold]
    scored: Examples  # the folds' held-out rows, concatenated
    relations: np.ndarray  # a Relation for each of those
    share: float | None = None  # the share of rows held out, if there is only one fold
    is_complete: bool = False  # full cross-validation, which scores every eligible row
    copy_share: float = 0.0  # the expected share of future texts that copy a training text
    # Whether the only fold's run goes on to become the final model, which is otherwise a new run.
    is_continued: bool = False
    refit: Examples | None = None  # more rows for the final model

    @classmethod
    def given(cls, examples: Examples, valid: Examples, relations: np.ndarray) -> Self:
        """Train on all the examples, and score other rows."""
        fold, copies = (
            Fold(examples, np.ones(len(examples), bool), valid),
            relations == Relation.COPY,
        )
        return cls([fold], valid, relations, copy_share=float(copies.mean()), is_continued=True)

    def with_refit(self, rows: Examples) -> Self:
        return replace(self, refit=rows, is_continued=False)

    @property
    def is_new(self) -> np.ndarray:
        """Mark the rows that the headline score counts."""
        return self.relations <= Relation.NEW_CLASS

    def with_pseudo_labels(self, by_fold: list[Examples]) -> Self:
        """Give each fold its own pseudo-labelled rows to learn from."""
        pairs = zip(self.folds, by_fold, strict=True)
        folds = [fold._replace(training=fold.training.followed_by(rows)) for fold, rows in pairs]
        return replace(self, folds=folds)

    def first_fold(self) -> Self:
        fold = self.folds[0]
        return replace(
            self, folds=[fold], scored=fold.scored, relations=self.relations[: len(fold.scored)]
        )

    def only_scoring(self, kept: np.ndarray) -> Self:
        """Score only the held-out rows that the mask `kept` selects."""
        ends = np.cumsum([len(fold.scored) for fold in self.folds])
        pairs = zip(self.folds, np.split(kept, ends[:-1]), strict=True)
        folds = [fold._replace(scored=fold.scored[marks]) for fold, marks in pairs]
        return replace(self, folds=folds, scored=self.scored[kept], relations=self.relations[kept])


class Splitter:
    """Makes folds that score one row per set of near-duplicates, as if the file were de-duplicated.

    A fold trains neither on the near-duplicates of its scored rows nor on other rows of their
    groups, if the user gave groups. The two relations are not chained, since one "thanks" from
    every customer would join all customers into one group.

    Where many texts repeat, a fold also holds out some rows whose near-duplicates it does train on.
    These "repeats" show how the model does on texts that it has seen before.
    """

    def __init__(
        self, examples: Examples, seed: int, holds_near_copies: bool = True, folds: int = FOLDS
    ) -> None:
        """A full cross-validation has so many `folds`."""
        self.examples, self.seed, self._folds = examples, seed, folds
        self.copies = near_duplicates(examples.texts)
        self.units = examples.units(self.copies)
        self._only_thin = self._in_thin_classes()
        sizes = np.bincount(self.copies)
        # A very common text is never scored as new, since its fold would train on no copy of it.
        commonplace = sizes[self.copies] > max(10 * sizes.mean(), len(examples) / 500)
        self._descriptions = class_descriptions(examples)
        typical = ~self._descriptions & (
            True if examples.never_scored is None else ~examples.never_scored
        )
        self._alone = self._sole_rows()
        eligible = typical & (~self._only_thin | self._alone) & ~commonplace
        self._repeats_matter = many_repeat(self.copies)
        alike = self.copies
        if not holds_near_copies:
            alike = np.unique(examples.fingerprints, return_inverse=True)[1]
        is_repeat = np.bincount(alike)[alike] > 1
        self._repeats = np.flatnonzero(typical & is_repeat & self._repeats_matter)
        self.chosen = self._one_of_each(eligible) if self._repeats_matter else eligible.nonzero()[0]

    def split(self, share: float | None, turn: int = 0) -> Split | None:
        """Hold out `share` of the rows, or if it is None, choose the folds by the data's size.

        Each value of `turn` gives a different split.
        """
        rows, folds = len(self.chosen), 1
        if share == 0 or rows < MIN_SCORED_ROWS:
            return None
        if share is None:
            share, folds = self._plan(rows)
        if is_complete := folds * share == 1:
            parts = self._places(self.chosen, self.seed + turn) // share
        else:
            places = (self._places(self.chosen, self.seed) - turn * folds * share) % 1
            parts = np.where(self._for_missing_classes(places, folds * share), 0, places // share)
        scored = [self.chosen[parts == part] for part in range(folds)]
        repeats = self._drawn_repeats(share, folds, turn)
        return self._assembled(scored, repeats, share if folds == 1 else None, is_complete)

    def every_row(self, folds: int, most: int) -> tuple[Split | None, list[np.ndarray]]:
        """Divide all the rows among folds, for an audit.

        Return a split whose folds score up to `most` rows each, and all the held-out rows of each
        fold.
        """
        firsts = self._one_of_each(np.ones(len(self.examples), bool))
        parts = np.empty(len(firsts), int)
        parts[self.copies[firsts]] = self._places(firsts, self.seed) * folds
        held = [np.flatnonzero(parts[self.copies] == part) for part in np.unique(parts)]
        found, samples = [], []
        for rows in held:
            own = np.intersect1d(rows, firsts)
            usable = own[~self._only_thin[own]] if not self._only_thin[own].all() else own
            samples.append(usable[:: 1 + len(usable) // most])
            trained = self._trained(own)
            found.append(Fold(self.examples[trained], trained, self.examples[samples[-1]]))
        if not all(len(fold.training) for fold in found):
            return None, held
        scored = self.examples[np.concatenate(samples)]
        return Split(found, scored, np.full(len(scored), Relation.NEW)), held

    def remarks(self, has_weak: bool) -> Iterator[str]:
        """Say which rows stay out of the score. Weak rows can teach a class that a fold lacks."""
        examples, different = self.examples, int(self.copies.max()) + 1
        if self._repeats_matter:
            yield (
                f"Near-duplicates count once in the score: {counted(len(examples), 'row')} hold "
                f"{counted(different, 'different text')}"
            )
        if not has_weak and (alone := int(self._alone[self.chosen].sum())):
            yield (
                f"Counted as mistakes, since they stand for the classes that these rows miss: "
                f"{counted(alone, 'row')} with a label that no other row has"
            )
        if (unscored := self._only_thin & ~self._alone & ~self._descriptions).any():
            labels = [examples.labels[at] for at in np.unique(examples.targets[unscored].indices)]
            yield (
                f"Trained on, but left out of the score and the calibration, having too few "
                f"different texts or groups: {some(labels)}"
            )
        if self._descriptions.any():
            rows = counted(int(self._descriptions.sum()), "row")
            yield f"Trained on, but left out of the score: {rows} that list the classes"
        if examples.never_scored is not None:
            rows = counted(int(examples.never_scored.sum()), "row")
            marked = f"marked {' or '.join(MARKS)}, or corrected"
            yield f"Trained on, but left out of the score: {rows} {marked}"

    def _plan(self, rows: int) -> tuple[float, int]:
        """Return a fold's share, and the number of folds."""
        large = is_large(self.examples)
        few_groups = np.count_nonzero(np.bincount(self.units[self.chosen])) <= _FEW_GROUPS
        if (rows <= _ALL_FOLDS_UP_TO or few_groups) and not large:
            return 1 / self._folds, self._folds
        least = np.interp(bulk(self.examples), (0.5, 1), (0.15, 0.08))
        share = float(np.clip(_WANTED_ROWS / rows, least, 1 / FOLDS))
        folds = 1 if large else ceil(round(_WANTED_ROWS / (share * rows), 6))
        return min(share, self._most_rows / rows), folds

    @property
    def _most_rows(self) -> float:
        return min(_MOST_ROWS, _MOST_SCORES / self.examples.targets.shape[1])

    def _drawn_repeats(self, share: float, folds: int, turn: int) -> list[np.ndarray]:
        """Draw for each fold a share of the repeated rows, but never all those of one text."""
        rows = self._repeats
        share = min(share, self._most_rows / max(folds * len(rows), 1))
        places = _stratified(self.copies[rows], np.random.default_rng([self.seed + turn, _REPEATS]))
        return [rows[places // share == part] for part in range(folds)]

    def _for_missing_classes(self, places: np.ndarray, share: float) -> np.ndarray:
        """Mark an extra group to hold out for each class that the held-out share lacks.

        That can happen when the user's groups are few.
        """
        added = np.zeros(len(places), bool)
        if self.examples.groups is None or self.examples.task.is_multilabel:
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
        if examples.never_scored is not None and examples.never_scored.all():
            return f"Every row is marked {' or '.join(MARKS)}"
        if self._descriptions.all():
            return "The rows only list the classes"
        if len(self.chosen) >= MIN_SCORED_ROWS and share:
            return f"{Option('holdout', share)} holds under {MIN_SCORED_ROWS} rows"
        kinds = "different texts" if examples.groups is None else "groups or different texts"
        return f"Too few {kinds} to hold some out"

    def _assembled(
        self,
        scored: list[np.ndarray],
        repeats: list[np.ndarray],
        share: float | None,
        is_complete: bool,
    ) -> Split | None:
        folds, rows, relations = [], [], []
        for new, drawn in zip(scored, repeats, strict=True):
            if not len(new) or not (trained := self._trained(new)).any():
                continue
            again = self._scored_repeats(new, drawn, trained)
            trained[again] = False
            rows.append(np.append(new, again))
            folds.append(Fold(self.examples[trained], trained, self.examples[rows[-1]]))
            relations.append(np.where(self._alone[new], Relation.NEW_CLASS, Relation.NEW))
            if len(again):
                keys = self.examples.fingerprints
                is_copy = np.isin(keys[again], keys[trained])
                relations.append(np.where(is_copy, Relation.COPY, Relation.NEAR_COPY))
        if sum(int((part == Relation.NEW).sum()) for part in relations) < MIN_SCORED_ROWS:
            return None
        held = self.examples[np.concatenate(rows)]
        split = Split(
            folds, held, np.concatenate(relations), share, is_complete, self._copy_share()
        )
        # Large data takes too long to train on twice.
        return replace(split, is_continued=bool(share) and is_large(self.examples))

    def _trained(self, scored: np.ndarray) -> np.ndarray:
        """Mark the rows that are neither near-duplicates of the scored rows nor in their groups."""
        copies, units = self.copies, self.units
        return ~(np.isin(copies, copies[scored]) | np.isin(units, units[scored]))

    def _scored_repeats(
        self, new: np.ndarray, drawn: np.ndarray, trained: np.ndarray
    ) -> np.ndarray:
        """Return the rows that a fold can score as repeats, given those drawn for it."""
        # Take repeats from the held-out groups, since one in a training group says nothing about
        # new groups.
        if self.examples.groups is not None:
            held = self._repeats[np.isin(self.units[self._repeats], self.units[new])]
            drawn = held[:: 1 + int(len(held) * FOLDS // self._most_rows)]
        else:
            drawn = drawn[trained[drawn]]
        rest = trained.copy()
        rest[drawn] = False
        return drawn[np.isin(self.copies[drawn], self.copies[rest])]

    def _copy_share(self) -> float:
        """Return the share of rows whose exact text recurs. With groups, only across groups."""
        if not self._repeats_matter:
            return 0.0
        texts = np.unique(self.examples.fingerprints, return_inverse=True)[1]
        writers = self.examples.units(np.arange(len(texts)))
        pairs = distinct(writers * len(texts) + texts)
        return float(np.mean(np.bincount(pairs % len(texts))[texts] > 1))

    def _in_thin_classes(self) -> np.ndarray:
        """Mark the rows whose labels all have too few texts or groups to both train and score."""
        examples, rows = self.examples, np.arange(len(self.examples))
        if not examples.task.has_labels:
            return np.zeros(len(rows), bool)
        thin = np.zeros(len(examples.labels), bool)
        for groups in [self.copies] if examples.groups is None else [self.copies, self.units]:
            members = sparse.csr_array((np.ones(len(rows), np.float32), (groups, rows)))
            thin |= ((members @ examples.targets) > 0).sum(axis=0) < _MIN_GROUPS
        if not examples.task.is_multilabel and (~thin).sum() < 2:  # a single class cannot be scored
            return np.ones(len(rows), bool)
        return (examples.targets @ thin > 0) & (examples.targets @ ~thin == 0)

    def _sole_rows(self) -> np.ndarray:
        """Mark the rows whose labels occur nowhere else.

        By the Good-Turing estimate, their share is about that of new texts with an unseen class.
        """
        targets = self.examples.targets
        if not self.examples.task.has_labels or self._only_thin.all():
            return np.zeros(len(self.examples), bool)
        return self._only_thin & (targets @ (targets.sum(axis=0) > 1) == 0)

    def _one_of_each(self, eligible: np.ndarray) -> np.ndarray:
        """Draw one eligible row from each set of near-duplicates."""
        rows = np.random.default_rng([self.seed, _DRAW]).permutation(np.flatnonzero(eligible))
        drawn = np.full(self.copies.max() + 1, -1)
        drawn[self.copies[rows]] = rows
        return np.sort(drawn[drawn >= 0])

    def _places(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """Give each row a random position from 0 to 1, stratified by class. A group shares one."""
        _, firsts, units = np.unique(self.units[rows], return_index=True, return_inverse=True)
        classes = self.examples.first_classes()[rows[firsts]] + 1
        return _stratified(classes, np.random.default_rng([seed, _PLACES]))[units]


def many_repeat(groups: np.ndarray) -> bool:
    """Whether enough rows share their group with another to move a score."""
    return len(distinct(groups)) < (1 - _FEW_REPEATS) * len(groups)


def _stratified(strata: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each item a random position from 0 to 1, evenly spaced within its stratum."""
    order = np.argsort(random.random(len(strata)))
    narrow = strata.astype(np.min_scalar_type(strata.max(initial=0)))  # sorts several times as fast
    order = order[np.argsort(narrow[order], kind="stable")]
    sizes = np.bincount(strata)
    ranks = np.empty(len(strata))
    ranks[order] = np.arange(len(strata)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return (ranks + random.random(len(sizes))[strata]) / sizes[strata]
