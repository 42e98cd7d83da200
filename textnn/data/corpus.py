"""Unlabelled texts to learn from: a uniform sample, of bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from textnn.compiled import Keys
from textnn.data.examples import Examples
from textnn.data.groups import near_duplicates
from textnn.files.reading import Batch
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import counted
from textnn.text.texts import Texts, joined
from textnn.text.tokens import tokenize

_MAX_CHARACTERS = 10_000  # of each text
MAX_LABELS = 1000
LEAST_TEXTS = 20  # fewer are not worth learning from
_HIGHEST_HASH = 2**64 - 1


class Limits(NamedTuple):
    texts: int
    size: int  # in bytes


LIMITS = Limits(20_000, 5_000_000)
# The limits when the encoder runs on a GPU. They are not higher because the neighbour search stays
# on the CPU, and is quadratic.
GPU_LIMITS = Limits(50_000, 25_000_000)


class _Record(NamedTuple):
    text: str
    fingerprint: np.uint64
    values: np.ndarray | None
    cells: dict[str, Any] | None


@dataclass(frozen=True)
class Corpus:
    texts: Texts  # all different
    fingerprints: Keys  # of those texts, before truncation
    read: int  # how many there were, blank ones aside
    is_sample: bool
    cells: np.ndarray  # a dict of each record's columns, if they were kept
    text_columns: tuple[str, ...]

    @classmethod
    def sampled(
        cls, batches: Iterable[Batch], seed: int, limits: Limits, keep_cells: bool = False
    ) -> Self:
        """Keep the records with the lowest hashes, so that neither order nor repeats matter."""
        scramble = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + 1
        kept: dict[int, _Record] = {}
        bound, read, size, text_columns = _HIGHEST_HASH, 0, 0, tuple[str, ...]()
        for batch in batches:
            texts = Texts.of(batch.texts, batch.values)
            text_columns = text_columns or batch.text_columns
            for part in texts.slices():
                chunk = texts[part]
                keys = tokenize(chunk).fingerprints()
                hashes = chunk.with_values(keys) * scramble
                read += int(np.count_nonzero(hashes))
                for row in np.flatnonzero((hashes > 0) & (hashes <= bound)).tolist():
                    values = None if chunk.values is None else chunk.values[row].copy()
                    cells = batch.record(part.start + row) if keep_cells else None
                    record = _Record(chunk.string(row)[:_MAX_CHARACTERS], keys[row], values, cells)
                    size += len(kept.setdefault(int(hashes[row]), record).text)
            if size > 2 * limits.size or len(kept) > 2 * limits.texts:
                (kept, bound), size = _lowest(kept, bound, limits), limits.size
        if not kept:
            raise TextnnError(
                f"the corpus holds no text: check the file and {Option('text_column')}"
            )
        kept, bound = _lowest(kept, bound, limits)
        strings, fingerprints, rows, records = zip(*kept.values(), strict=True)
        sample = Texts.of(strings, None if rows[0] is None else np.array(rows))
        keys, is_sample = np.array(fingerprints, np.uint64), bound < _HIGHEST_HASH
        return cls(sample, keys, read, is_sample, np.array(records, object), text_columns)

    def __str__(self) -> str:
        sample = f", sampled to {len(self.texts):,}" if self.is_sample else ""
        return f"Corpus: {counted(self.read, 'text')}{sample}"

    def without(self, *labelled: Texts) -> Self:
        """Leave out near-duplicates of labelled texts, which would inflate the validation score."""
        groups = near_duplicates(joined(self.texts, *labelled))
        own, others = np.split(groups, [len(self.texts)])
        kept = ~np.isin(own, others)
        return replace(
            self,
            texts=self.texts[kept],
            fingerprints=self.fingerprints[kept],
            cells=self.cells[kept],
        )


def misfit(examples: Examples) -> str | None:
    """Say why a corpus cannot help these rows, if it cannot."""
    if not examples.task.has_labels:
        return "helps only with labels, and this is a regression"
    if len(examples.labels) > MAX_LABELS:
        return f"takes at most {MAX_LABELS:,} labels, and there are {len(examples.labels):,}"
    return None


def _lowest(
    texts: dict[int, _Record], bound: int, limits: Limits
) -> tuple[dict[int, _Record], int]:
    """Keep the lowest-hashed records that fit the limits. Also return the new bound on hashes."""
    hashes = sorted(texts)
    sample = Texts.of([texts[key].text for key in hashes[: limits.texts]])
    fit = int(sample.ends.searchsorted(limits.size, "right"))
    return {key: texts[key] for key in hashes[:fit]}, hashes[fit] - 1 if hashes[fit:] else bound
