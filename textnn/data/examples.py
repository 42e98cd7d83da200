"""Labelled texts, gathered from the reader's batches or from Python lists."""

import math
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, chain, count, islice
from typing import Any

import numpy as np
from scipy import sparse

from textnn.compiled import Floats, Keys, Longs
from textnn.errors import TextnnError
from textnn.files.reading import Batch
from textnn.progress import SILENT, Progress, counted
from textnn.text.texts import Texts, TextSpool
from textnn.text.tokens import tokenize

MAX_LABELS = 10_000


@dataclass(frozen=True)
class Examples:
    """Texts with their targets: a sparse 0/1 matrix of rows by labels, or a column of numbers."""

    task: str
    texts: Texts
    targets: Any
    labels: list[Any]
    weights: Floats
    lines: Longs
    files: np.ndarray  # each row's position in `sources`
    sources: list[str]
    text_columns: tuple[str, ...] = ()
    skipped: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        parts = ("texts", "targets", "weights", "lines", "files")
        return replace(self, **{name: getattr(self, name)[rows] for name in parts})

    def dense_targets(self) -> Floats:
        return self.targets if self.task == "regression" else self.targets.toarray()

    def classes(self) -> sparse.csr_array:
        """Return the targets as classes: numbers count as high or low."""
        if self.task != "regression":
            return self.targets
        high = self.targets > self.targets.mean()
        return sparse.csr_array(np.hstack([high, ~high]), dtype=np.float32)

    def first_classes(self) -> np.ndarray:
        """Return each row's first class, or -1."""
        classes = self.classes()
        firsts = np.append(classes.indices, -1)[classes.indptr[:-1]]
        return np.where(np.diff(classes.indptr) > 0, firsts, -1)

    @cached_property
    def fingerprints(self) -> Keys:
        """One key a row, equal where texts have the same tokens."""
        return np.concatenate([tokenize(chunk).fingerprints() for chunk in self.texts.chunks()])

    def place(self, row: int) -> str:
        return f"{self.sources[self.files[row]]}, line {self.lines[row]}"

    def relabelled(self, labels: Sequence[Any], fold_case: bool = False) -> "Examples":
        """Number the labels as in `labels`; any others follow."""
        if self.task == "regression":
            return self
        name = partial(label_key, fold_case=fold_case)
        columns = {name(label): column for column, label in enumerate(labels)}
        merged = list(labels)
        for label in self.labels:
            if name(label) not in columns:
                columns[name(label)] = len(merged)
                merged.append(label)
        moved = np.array([columns[name(label)] for label in self.labels], np.int32)
        targets = _indicator(moved[self.targets.indices], self.targets.indptr, len(merged))
        return replace(self, targets=targets, labels=merged)


def label_key(label: Any, fold_case: bool) -> str:
    """Labels that look the same are the same, however their accents are encoded."""
    text = unicodedata.normalize("NFC", str(label))
    return unicodedata.normalize("NFKC", text).casefold() if fold_case else text


def gather(
    batches: Iterable[Batch],
    task: str | None,
    keep_empty: bool = False,
    progress: Progress = SILENT,
) -> Examples:
    """Collect the rows, leaving out and reporting those with no label or no text."""
    spool, skipped, numbers = TextSpool(), _Skipped(), task == "regression"
    columns: defaultdict[Any, int] = defaultdict(count().__next__)
    sources: defaultdict[str, int] = defaultdict(count().__next__)
    values: array[Any] = array("f" if numbers else "i")
    weights, ends = array("f"), array("q", [0])
    lines, files, text_columns = array("q"), array("i"), None
    for batch in batches:
        batch = skipped.without(batch, batch.labels, "no label")
        if not keep_empty:
            batch = skipped.without(batch, list(map(str.strip, batch.texts)), "no text")
        if not batch.lines:
            continue
        text_columns = text_columns or batch.text_columns
        spool.add(batch.texts)
        lines.extend(batch.lines)
        files.extend([sources[batch.source]] * len(batch.texts))
        weights.extend(batch.weights or [1] * len(batch.texts))
        ends.extend(islice(accumulate(map(len, batch.labels), initial=ends[-1]), 1, None))
        labels = chain.from_iterable(batch.labels)
        values.extend(_numbers(batch) if numbers else map(columns.__getitem__, labels))
        if len(columns) > MAX_LABELS:
            raise TextnnError(
                f"{batch.source}: more than {MAX_LABELS:,} different labels by line {lines[-1]}, "
                "which is the limit. Check --label-column; for lists of labels give "
                "--label-separator, and for numbers --task regression"
            )
    skipped.report(progress)
    if not lines:
        raise TextnnError("no row has both a label and a text: check --label-column")
    if numbers:
        targets = np.array(values)[:, None]
    else:
        targets = _indicator(np.array(values), np.array(ends), len(columns))
        task = task or ("multiclass" if (np.diff(targets.indptr) == 1).all() else "multilabel")
    parts = np.array(weights), np.array(lines), np.array(files), list(sources)
    return Examples(
        str(task),
        spool.finish(),
        targets,
        list(columns),
        *parts,
        text_columns or (),
        skipped.counts,
    )


def _indicator(columns: np.ndarray, ends: np.ndarray, width: int) -> sparse.csr_array:
    ones = np.ones(len(columns), np.float32)
    matrix = sparse.csr_array((ones, columns, ends.copy()), (len(ends) - 1, width))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix


def _numbers(batch: Batch) -> Iterable[float]:
    for line, labels in zip(batch.lines, batch.labels, strict=True):
        try:
            (number,) = map(float, labels)
        except ValueError:
            number = math.nan
        if not abs(number) < 1e18:
            raise TextnnError(
                f"{batch.source}, line {line}: regression needs a number such as 3.5, "
                "below 1e18, not "
                f"{'|'.join(map(str, labels))!r}. Correct it, or choose another --label-column"
            )
        yield number


class _Skipped:
    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self._places: dict[str, list[tuple[str, int]]] = {}

    def without(self, batch: Batch, present: Sequence[Any], cause: str) -> Batch:
        if all(present):
            return batch
        lines = [line for line, value in zip(batch.lines, present, strict=True) if not value]
        self.counts[cause] = self.counts.get(cause, 0) + len(lines)
        places = self._places.setdefault(cause, [])
        places += [(batch.source, line) for line in lines[: 5 - len(places)]]
        return batch.select([row for row, value in enumerate(present) if value])

    def report(self, progress: Progress) -> None:
        for cause, places in self._places.items():
            source = places[0][0]
            lines = [str(line) for name, line in places if name == source]
            more = ", ..." if self.counts[cause] > len(lines) else ""
            progress.say(
                f"Skipped {counted(self.counts[cause], 'row')} with {cause}: "
                f"{source}, line {', '.join(lines)}{more}"
            )
