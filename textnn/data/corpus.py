"""Unlabelled texts to learn from: an even sample, of bounded size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textnn.compiled import Keys
from textnn.data.examples import Examples
from textnn.data.groups import near_duplicates
from textnn.errors import TextnnError
from textnn.mentions import Option
from textnn.text.texts import Texts, joined
from textnn.text.tokens import tokenize

MAX_TEXTS, MAX_BYTES = 20_000, 5_000_000
_MAX_CHARACTERS = 10_000  # of each text
MAX_LABELS = 1000
LEAST_TEXTS = 20  # fewer are not worth learning from
_HIGHEST_HASH = 2**64 - 1


@dataclass(frozen=True)
class Corpus:
    texts: Texts  # all different
    fingerprints: Keys  # of those texts, before any was cut
    read: int  # how many there were, blank ones aside
    is_sample: bool

    @classmethod
    def sampled(cls, batches: Iterable[Sequence[str]], seed: int) -> Self:
        """Keep the texts with the lowest hashes, so that neither order nor repeats matter."""
        scramble = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + 1
        kept: dict[int, str] = {}
        bound, read, size = _HIGHEST_HASH, 0, 0
        for batch in batches:
            strings = list(batch)
            texts = Texts.of(strings)
            for part in texts.slices():
                hashes = tokenize(texts[part]).fingerprints() * scramble
                read += int(np.count_nonzero(hashes))
                for row in np.flatnonzero((hashes > 0) & (hashes <= bound)).tolist():
                    text = strings[part.start + row][:_MAX_CHARACTERS]
                    size += len(kept.setdefault(int(hashes[row]), text))
            if size > 2 * MAX_BYTES or len(kept) > 2 * MAX_TEXTS:
                (kept, bound), size = _lowest(kept, bound), MAX_BYTES
        if not kept:
            raise TextnnError(
                f"{Option('corpus')} holds no text: check the file and {Option('text_column')}"
            )
        kept, bound = _lowest(kept, bound)
        keys = np.array(list(kept), np.uint64) * np.uint64(pow(int(scramble), -1, 2**64))
        return cls(Texts.of(list(kept.values())), keys, read, bound < _HIGHEST_HASH)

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


def _lowest(texts: dict[int, str], bound: int) -> tuple[dict[int, str], int]:
    """Return those that fit the limits, in order, and the highest hash that may still join them."""
    hashes = sorted(texts)
    sample = Texts.of([texts[key] for key in hashes[:MAX_TEXTS]])
    fit = int(sample.ends.searchsorted(MAX_BYTES, "right"))
    return {key: texts[key] for key in hashes[:fit]}, hashes[fit] - 1 if hashes[fit:] else bound
