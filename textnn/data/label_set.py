"""Pools a row's label columns, lists and ballots: as one set of labels, or as votes for one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from textnn.data import votes
from textnn.data.cells import RowLabels
from textnn.data.examples import indicator
from textnn.data.label_column import LabelColumn, numbering
from textnn.data.shares import Shares, share_matrix, with_zeros
from textnn.tasks import MultiLabel

Named = Mapping[LabelColumn, Sequence[RowLabels]]  # by column, what each code names


class LabelSet:
    def __init__(self, named: Named, task: str | None, may_vote: bool) -> None:
        """With `may_vote`, several columns and lists are votes too, as ballots always are."""
        self._named, self._task, self._numbers = named, task, numbering()
        values = [value for column in named for value in column.values]
        denied = chain.from_iterable(value.denied or () for value in values)
        for label in chain(*chain(*named.values()), denied):
            self._numbers[label]
        self.labels = list(self._numbers)
        self._has_ballots = any(value.ballots for value in values)
        # Without `may_vote`, a cell that has no ballots is one person's answer.
        answers = (v.ballots or [() if may_vote else v.labels or ()] for v in values)
        is_one_each = task != MultiLabel.name and not any(own[1:] for own in chain(*answers))
        self.are_votes = is_one_each and (may_vote or (self._has_ballots and len(named) == 1))
        self._mentions = self._counted(named)

    def _counted(self, named: Mapping[LabelColumn, Iterable[Iterable[Any]]]) -> sparse.csr_array:
        """Count how often each row names each label."""

        def by_row(column: LabelColumn) -> sparse.csr_array:
            counts = [Counter(map(self._numbers.__getitem__, own)) for own in named[column]]
            return share_matrix(counts, len(self.labels))[column.codes]

        return reduce(add, map(by_row, named))

    def targets(self) -> tuple[sparse.csr_array, Shares | None]:
        """Return 1 for each label that a row names, and the shares if it has votes or a mapping.

        Every mapping is marked as partial.
        """
        mentions, columns = self._mentions, self._named
        voters = np.ones(mentions.shape[0], np.int32)
        if self.are_votes:
            voters = mentions.sum(axis=1).clip(1).astype(np.int32)
        elif self._has_ballots:
            voters = np.max([own.by_row(lambda v: len(v.ballots) or 1) for own in columns], 0)
        parts = mentions.data / voters.repeat(np.diff(mentions.indptr))
        matrix = indicator(mentions.indices.copy(), mentions.indptr, len(self.labels), parts)
        is_mapping = reduce(add, (own.by_row(lambda v: v.denied is not None) for own in columns))
        if voters.max() == 1 and not is_mapping.any():
            return matrix, None
        denied = self._counted({own: [v.denied or () for v in own.values] for own in columns})
        return matrix.ceil(), Shares(with_zeros(matrix, denied), is_mapping, voters)

    def misreading(self, valued: Sequence[LabelColumn]) -> str | None:
        """Describe any sign that the cells mean something else. `valued` columns hold no flags."""
        if self._has_ballots:
            return None
        if self.are_votes:
            return votes.counts_as_votes(self._mentions, self.labels)
        if not valued:
            # What a path gathers, such as the kinds of a text's entities, repeats by nature.
            if any("." in own.name for own in self._named):
                return None
            return votes.repeated_items(self._mentions, self.labels, self._task)
        once = self._counted({own: map(set, self._named[own]) for own in valued})
        return votes.repeated_values(once, self.labels)
