"""Decides which row gives way where several have the same input."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from textnn.data.examples import MAX_FINGERPRINTS, Examples, Role
from textnn.support.mentions import Option
from textnn.support.progress import Progress, counted
from textnn.tasks import MultiTarget

_MOST_COPIES = 3  # with more, the text really recurs, and a picked row is only one more of them


def note_disagreements(examples: Examples, progress: Progress) -> None:
    if not examples.task.has_labels or len(examples) > MAX_FINGERPRINTS:
        return
    if len(rows := _disagreeing(examples)):
        progress.say(
            f"Kept {counted(len(rows), 'row')} with the input of an earlier row and another label, "
            f"such as {examples.place(rows[0])}. To replace labels, give {Option('corrections')}"
        )


def corrected(examples: Examples, progress: Progress) -> Examples:
    """Let each row's label replace those that its role outranks, and say what came of it.

    A label moves to the rows that it replaces, so they keep their weights and groups.
    """
    if examples.roles is None:
        return examples
    roles, kept = examples.roles.copy(), np.ones(len(examples), bool)
    moves: list[tuple[int, int]] = []  # a row, and the one whose label it takes
    for rows in _copies(examples.input_keys, roles != Role.TRUSTED):
        if len(rows) == 1:
            continue
        by_role = {role: rows[roles[rows] == role] for role in Role}
        trusted, picked, corrections = (
            by_role[r] for r in (Role.TRUSTED, Role.PICKED, Role.CORRECTION)
        )
        kept[by_role[Role.SUGGESTED]] = len(by_role[Role.SUGGESTED]) == len(rows)
        if len(corrections):
            losers = np.append(trusted, picked) if len(trusted) + len(picked) else corrections[:1]
            winners = np.setdiff1d(corrections, losers)
        else:
            losers, winners = trusted if len(trusted) <= _MOST_COPIES else trusted[:0], picked[-1:]
        kept[winners] = not len(losers)
        moves += [(loser, winner) for winner in winners for loser in losers]
    takers, givers = np.array(moves, int).reshape(-1, 2).T
    new = _with_labels_moved(examples, takers, givers)
    is_changed = np.asarray(abs(new.targets - examples.targets).sum(axis=1)) > 0
    if shares := examples.shares:  # to confirm what was asked says nothing of the other labels
        moved = is_changed[takers] | shares.is_partial[givers] | ~shares.is_partial[takers]
        new = new if moved.all() else _with_labels_moved(examples, takers[moved], givers[moved])
    # A label that was only confirmed stays in the score. It is mostly the model's mistakes that
    # people look at, so the score would be too high without them.
    is_confirmed = (roles[takers] == Role.TRUSTED) & ~is_changed[takers]
    roles[takers] = np.where(is_confirmed, Role.CONFIRMED, Role.CORRECTION)
    if len(takers) or Role.CORRECTION in roles:
        added = np.setdiff1d(np.flatnonzero(kept & (examples.roles == Role.CORRECTION)), takers)
        progress.say(
            f"Corrections replaced the label of {counted(int(is_changed.sum()), 'row')}, confirmed "
            f"{len(np.unique(takers)) - is_changed.sum():,} and added {len(added):,}"
        )
    return new[kept].with_roles(roles[kept]).with_used_labels()


def _copies(keys: np.ndarray, among: np.ndarray) -> Iterator[np.ndarray]:
    """For each input of the rows that `among` marks, yield all the rows that have it, in order."""
    (rows,) = np.isin(keys, keys[among]).nonzero()
    rows = rows[np.argsort(keys[rows], kind="stable")]
    yield from np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1)


def _with_labels_moved(examples: Examples, takers: np.ndarray, givers: np.ndarray) -> Examples:
    """Give each taker what its giver knows. Of two givers, the later stands."""

    def sources(is_known: np.ndarray) -> np.ndarray:
        found = np.arange(len(examples))
        for taker, giver in zip(takers[is_known[givers]], givers[is_known[givers]], strict=True):
            found[taker] = giver
        return found

    task, targets = examples.task, examples.targets
    if isinstance(task, MultiTarget):
        owners = np.array(task.owners)
        parts = [targets @ sparse.diags_array(owners == at, dtype="f4") for at in np.unique(owners)]
        return replace(examples, targets=sum(p[sources(p.sum(axis=1) > 0)] for p in parts))
    if examples.shares:
        return examples.with_shares(examples.shares.overwritten(takers, givers))
    return replace(examples, targets=targets[sources(np.ones(len(examples), bool))])


def _disagreeing(examples: Examples) -> np.ndarray:
    """Return the rows that contradict the first row with their input."""
    _, firsts, inverse = np.unique(examples.input_keys, return_index=True, return_inverse=True)
    (rows,) = (firsts[inverse] != np.arange(len(examples))).nonzero()
    own, earlier = examples[rows], examples[firsts[inverse[rows]]]
    if isinstance(examples.task, MultiTarget):
        by_target = np.eye(max(examples.task.owners) + 1)[list(examples.task.owners)]
        both = (own.targets @ by_target) * (earlier.targets @ by_target)
        return rows[both.sum(1) > own.targets.multiply(earlier.targets).sum(axis=1)]
    if examples.has_unasked:
        return rows[(abs(own.dense_targets() - earlier.dense_targets()) > 0).any(1)]
    return rows[abs(own.targets - earlier.targets).sum(axis=1) > 0]
