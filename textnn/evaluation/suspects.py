"""What an audit found: doubtful rows, conflicting duplicates, and classes with problems."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from textnn.data.examples import Examples
from textnn.support.progress import counted
from textnn.tasks import Task

COLUMNS = ("line", "label", "suggested", "doubt", "text", "conflicts_with", "file")
TINY_CLASS = 5
# Two classes are reported as alike from this share, and this number, of swapped rows. For scale,
# guessing at random between two classes swaps half of their rows.
_ALIKE_SHARE, _ALIKE_ROWS = 0.25, 4
_SHOWN = 10


@dataclass(frozen=True)
class Suspects:
    examples: Examples
    task: Task
    doubt: np.ndarray  # minus the log of the label's probability; for numbers, the error
    suggested: list[Any]  # a list of label numbers, or a number

    @cached_property
    def rows(self) -> np.ndarray:
        """Those on which the models disagree with the label, worst first."""
        if self.task.has_labels:
            differs = np.array([self._own(at) != sorted(s) for at, s in enumerate(self.suggested)])
        else:
            differs = self.doubt > 2 * np.sqrt(np.mean(self.doubt**2))
        (rows,) = differs.nonzero()
        return rows[np.argsort(-self.doubt[rows], kind="stable")]

    def records(self) -> Iterator[dict[str, Any]]:
        examples = self.examples
        rivals = {self._keys[rows[0]]: rows for rows in self._conflicts}
        for row in self.rows:
            own, twins = self._own(row), rivals.get(self._keys[row], [])
            others = (int(examples.lines[twin]) for twin in twins if self._own(twin) != own)
            values = (
                int(examples.lines[row]),
                self._named(own),
                self._named(self.suggested[row]),
                float(f"{self.doubt[row]:.4g}"),
                examples.texts.string(row),
                list(islice(others, _SHOWN)),
                examples.sources[examples.files[row]],
            )
            record = dict(zip(COLUMNS, values, strict=True))
            for name, cell in ({} if examples.cells is None else examples.cells[row]).items():
                while name in record:
                    name = f"input_{name}"
                record[name] = cell
            yield record

    def findings(self) -> Iterator[str]:
        examples = self.examples
        conflicts = [
            "; ".join(f"{examples.place(row)}: {self._named(self._own(row))}" for row in rows[:4])
            for rows in self._conflicts
        ]
        yield from _section("Duplicate texts with conflicting labels", conflicts)
        if not self.task.has_labels:
            return
        names, sizes = self.task.names(examples.labels), examples.targets.sum(axis=0).astype(int)
        tiny = [
            f"{names[at]}: {counted(sizes[at], 'row')}" for at in np.flatnonzero(sizes < TINY_CLASS)
        ]
        yield from _section(f"Classes with fewer than {TINY_CLASS} rows", tiny)
        if not (self.task.is_multilabel or self.task.target_names):
            yield from _section("Pairs of classes that are hard to tell apart", self._alike(sizes))

    def _own(self, row: int) -> Any:
        targets = self.examples.targets
        if not self.task.has_labels:
            return float(targets[row, 0])
        return targets.indices[targets.indptr[row] : targets.indptr[row + 1]].tolist()

    def _named(self, value: Any) -> Any:
        return self.task.written(value, self.examples.labels)

    @cached_property
    def _keys(self) -> np.ndarray:
        """Hash the text with the input columns, since those can justify a different label."""
        return self.examples.texts.with_values(self.examples.fingerprints)

    @cached_property
    def _conflicts(self) -> list[list[int]]:
        """For each text that has conflicting labels, list the first row with each label."""
        _, groups, copies = np.unique(self._keys, return_inverse=True, return_counts=True)
        seen: dict[int, dict[str, int]] = {}
        for row in np.flatnonzero(copies[groups] > 1).tolist():
            seen.setdefault(groups[row], {}).setdefault(str(self._own(row)), row)
        return [list(rows.values()) for rows in seen.values() if len(rows) > 1]

    def _alike(self, sizes: np.ndarray) -> list[str]:
        given, names = self.examples.first_classes(), self.examples.labels
        pairs = [sorted((given[row], *self.suggested[row])) for row in self.rows]
        found, swaps = np.unique([p for p in pairs if len(p) == 2], axis=0, return_counts=True)
        # Divide by the smaller class's size, so that a small class lost in a large one shows too.
        alike = [
            (count / (2 * min(sizes[a], sizes[b])), f"{names[a]} and {names[b]}: {count:,} swapped")
            for (a, b), count in zip(found, swaps, strict=True)
            if count >= _ALIKE_ROWS and min(sizes[a], sizes[b]) >= TINY_CLASS
        ]
        return [line for share, line in sorted(alike, reverse=True) if share >= _ALIKE_SHARE]


def _section(title: str, lines: list[str]) -> Iterator[str]:
    yield f"{title}: {len(lines):,}"
    yield from (f"  {line}" for line in lines[:_SHOWN])
    if lines[_SHOWN:]:
        yield "  ..."
