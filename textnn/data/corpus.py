"""Unlabelled texts to learn from: an even sample, of bounded size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from textnn.compiled import Keys
from textnn.data.examples import Examples
from textnn.data.groups import near_duplicates
from textnn.errors import TextnnError
from textnn.mentions import Option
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
# With the encoder on a GPU. Finding each text's neighbours stays on the CPU, and is quadratic.
GPU_LIMITS = Limits(50_000, 25_000_000)


class _Record(NamedTuple):
    text: str
    fingerprint: np.uint64
    values: np.ndarray | None


@dataclass(frozen=True)
class Corpus:
    texts: Texts  # all different
    fingerprints: Keys  # of those texts, before any was cut
    read: int  # how many there were, blank ones aside
    is_sample: bool

    @classmethod
    def sampled(cls, batches: Iterable[Texts], seed: int, limits: Limits) -> Self:
        """Keep the records with the lowest hashes, so that neither order nor repeats matter."""
        scramble = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + 1
        kept: dict[int, _Record] = {}
        bound, read, size = _HIGHEST_HASH, 0, 0
        for texts in batches:
            for chunk in texts.chunks():
                keys = tokenize(chunk).fingerprints()
                hashes = chunk.with_values(keys) * scramble
                read += int(np.count_nonzero(hashes))
                for row in np.flatnonzero((hashes > 0) & (hashes <= bound)).tolist():
                    values = None if chunk.values is None else chunk.values[row].copy()
                    record = _Record(chunk.string(row)[:_MAX_CHARACTERS], keys[row], values)
                    size += len(kept.setdefault(int(hashes[row]), record).text)
            if size > 2 * limits.size or len(kept) > 2 * limits.texts:
                (kept, bound), size = _lowest(kept, bound, limits), limits.size
        if not kept:
            raise TextnnError(
                f"{Option('corpus')} holds no text: check the file and {Option('text_column')}"
            )
        kept, bound = _lowest(kept, bound, limits)
        strings, fingerprints, rows = zip(*kept.values(), strict=True)
        sample = Texts.of(strings, None if rows[0] is None else np.array(rows))
        return cls(sample, np.array(fingerprints, np.uint64), read, bound < _HIGHEST_HASH)

    def without(self, *labelled: Texts) -> Self:
        """Leave out copies and near-copies of labelled texts, which would flatter their score."""
        groups = near_duplicates(joined(self.texts, *labelled))
        own, others = np.split(groups, [len(self.texts)])
        kept = ~np.isin(own, others)
        return replace(self, texts=self.texts[kept], fingerprints=self.fingerprints[kept])


def misfit(examples: Examples) -> str | None:
    """Say why a corpus cannot go with these rows, if it cannot."""
    if examples.task.several or not examples.task.has_labels:
        return f"needs one label a row, and this task is {examples.task.name}"
    if len(examples.labels) > MAX_LABELS:
        return f"takes at most {MAX_LABELS:,} labels, and there are {len(examples.labels):,}"
    return None


def _lowest(
    texts: dict[int, _Record], bound: int, limits: Limits
) -> tuple[dict[int, _Record], int]:
    """Return those that fit the limits, in order, and the highest hash that may still join them."""
    hashes = sorted(texts)
    sample = Texts.of([texts[key].text for key in hashes[: limits.texts]])
    fit = int(sample.ends.searchsorted(limits.size, "right"))
    return {key: texts[key] for key in hashes[:fit]}, hashes[fit] - 1 if hashes[fit:] else bound
