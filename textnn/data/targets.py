"""Examples with several targets: one target at a time, and the hierarchies among them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textnn.data.examples import Examples, indicator
from textnn.tasks import MultiClass, MultiTarget
from textnn.tasks.multitarget import END, Hierarchy

_FEW_PAIRS = 0.7  # a hierarchy has at most this share of the label pairs expected by chance
_MOST_PATHS = 10_000
_MOST_PARENTS = 1.5  # for a child on average, since a name such as `other` may have several
_SHUFFLES = 3


def one_target(examples: Examples, target: int) -> tuple[Examples, np.ndarray]:
    """Return one target's labelled rows as a multi-class task, and their row numbers."""
    task = _task(examples)
    (own,) = (np.array(task.owners) == target).nonzero()
    targets, labels = examples.targets[:, own], [examples.labels[at] for at in own]
    (rows,) = np.diff(targets.indptr).nonzero()
    named = (task.target_names[target],)
    part = replace(examples, task=MultiClass(), targets=targets, labels=labels, label_columns=named)
    return part[rows], rows


def for_training(examples: Examples, check: Callable[[Examples], Examples]) -> Examples:
    """Check each target's labels, and find the hierarchies."""
    codes, labels = _checked(examples, lambda part, _: check(part))
    linked = np.eye(len(labels), dtype=bool)
    for one, other in combinations(range(len(labels)), 2):
        # Test with and without empty cells: they may mark paths that end early, or be missing data.
        pairs = codes[:, [one, other]] + 1
        linked[one, other] = _are_linked(pairs) or _are_linked(pairs[pairs.all(1)])
    count, parts = connected_components(linked, directed=False)
    groups = [np.flatnonzero(parts == part).tolist() for part in range(count)]
    groups = [group for group in groups if len(group) > 1]
    for target, rows in _early_ends(codes, groups, codes).items():
        codes[rows, target] = len(labels[target])
        labels[target] += [END] * bool(len(rows))
    return _assembled(examples, codes, labels, list(map(len, labels)), groups)


def for_scoring(
    examples: Examples,
    task: MultiTarget,
    labels: list[Any],
    check: Callable[[Examples, list[Any]], Examples],
) -> Examples:
    """Line each target up with a model's task and labels."""
    known = [labels[block] for block in task.blocks]
    codes, found = _checked(examples, lambda part, target: check(part, known[target]))
    groups = [targets for targets, _ in task.hierarchies]
    trained = np.full((sum(len(paths) for _, paths in task.hierarchies), len(known)), -1)
    first, is_end = 0, np.array(labels, object) == END
    for group, paths in task.hierarchies:
        trained[first : (first := first + len(paths)), list(group)] = np.where(
            is_end[np.array(paths)], -1, paths
        )
    for target, rows in _early_ends(codes, groups, trained).items():
        if END in known[target]:
            codes[rows, target] = known[target].index(END)
    return _assembled(replace(examples, task=task), codes, found, list(map(len, known)), groups)


def with_more(examples: Examples, more: Examples) -> Examples:
    """Append rows from `for_scoring`, and add their new labels and hierarchy paths to the task."""
    if not more.task.target_names:
        return examples.followed_by(more)
    task, widened = _task(more), sparse.csr_array(examples.targets, copy=True)
    widened.resize((len(examples), len(more.labels)))
    both = replace(examples, task=task, targets=widened, labels=more.labels).followed_by(more)
    codes, labels = _checked(both.labelled, lambda part, _: part)
    groups = [targets for targets, _ in task.hierarchies]
    laid_out = _assembled(both.labelled, codes, labels, list(map(len, labels)), groups)
    targets = both.targets[:, np.argsort(task.owners, kind="stable")]
    return replace(both, task=laid_out.task, targets=targets, labels=laid_out.labels)


def _task(examples: Examples) -> MultiTarget:
    assert isinstance(examples.task, MultiTarget)
    return examples.task


def _checked(
    examples: Examples, check: Callable[[Examples, int], Examples]
) -> tuple[np.ndarray, list[list[Any]]]:
    """Return each row's label number within each target, or -1, and each target's labels."""
    count = len(_task(examples).target_names)
    codes, labels = np.full((len(examples), count), -1), []
    for target in range(count):
        part, rows = one_target(examples, target)
        part = check(part, target)
        codes[rows, target] = part.first_classes()
        labels.append(list(part.labels))
    return codes, labels


def _are_linked(pairs: np.ndarray) -> bool:
    """Whether far fewer pairs of labels occur than would if the two were unrelated."""
    one, other = pairs[:, 0] * (pairs.max(initial=0) + 1), pairs[:, 1]
    random = np.random.default_rng(0)
    chance = np.mean([len(np.unique(one + random.permutation(other))) for _ in range(_SHUFFLES)])
    return bool(0 < len(np.unique(one + other)) <= _FEW_PAIRS * chance)


def _early_ends(
    codes: np.ndarray, groups: Sequence[Sequence[int]], trained: np.ndarray
) -> dict[int, np.ndarray]:
    """For each target in a hierarchy, find the rows whose path stops above it.

    A blank beside a filled child is only not known. The codes of `trained` show the levels.
    """
    found, is_given = {}, codes >= 0
    for group in groups:
        for target in group:
            children = [other for other in group if _is_parent(trained[:, [target, other]])]
            is_end = ~is_given[:, [target, *children]].any(1) & is_given[:, group].any(1)
            found[target] = np.flatnonzero(is_end)
    return found


def _is_parent(pairs: np.ndarray) -> bool:
    """Whether the second column has more labels than the first, and each has about one partner."""
    pairs = np.unique(pairs[(pairs >= 0).all(1)], axis=0)
    parents, children = (len(np.unique(column)) for column in pairs.T)
    return parents < children and len(pairs) <= _MOST_PARENTS * children


def _paths(rows: np.ndarray) -> list[list[int]]:
    """List the paths in these rows of label numbers, where -1 is not known.

    A child that is never seen with its parent may go with any, or it could never be the answer.
    """
    rows = np.unique(rows[(rows >= 0).any(1)], axis=0)
    whole = rows[is_whole := (rows >= 0).all(1)]
    paths = [whole]
    for row in rows[~is_whole]:
        if not ((whole == row) | (row < 0)).all(1).any():
            paths.append(np.unique(np.where(row < 0, whole, row), axis=0))
    return np.unique(np.concatenate(paths), axis=0).tolist()


def _assembled(
    examples: Examples,
    codes: np.ndarray,
    labels: list[list[Any]],
    known: list[int],
    groups: Sequence[Sequence[int]],
) -> Examples:
    """Put all targets' labels in one matrix: the first `known[t]` of each, and then the others."""
    places = [(at >= known[t], t, at) for t, own in enumerate(labels) for at in range(len(own))]
    order = sorted(range(len(places)), key=places.__getitem__)
    starts = np.cumsum([0, *map(len, labels[:-1])])
    numbers, is_given = np.argsort(order)[starts + codes], codes >= 0
    known_numbers = np.where(is_given, numbers, -1)
    hierarchies = [Hierarchy(group, _paths(known_numbers[:, group])) for group in groups]
    task = replace(
        _task(examples),
        owners=[places[at][1] for at in order],
        hierarchies=[one for one in hierarchies if 0 < len(one.paths) <= _MOST_PATHS],
    )
    targets = indicator(numbers[is_given], np.append(0, is_given.sum(1).cumsum()), len(order))
    flat = [label for own in labels for label in own]
    return replace(examples, task=task, targets=targets, labels=[flat[at] for at in order])
