"""One text a line, with or without fastText's `__label__` tokens."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from textnn.files.reading.batch import Batch, LabelNames
from textnn.files.reading.decoding import Block, undamaged
from textnn.files.reading.source import Source

# The look-behind follows the literal so that the search can skip ahead quickly.
LABEL_TOKEN = re.compile(r"__label__(?<!\S__label__)(\S*)\s*")


def read_plain(source: Source, blocks: Iterable[Block], labelled: bool) -> Iterator[Batch]:
    """Unlabelled lines stay bytes, since making strings takes as long as a small model's work."""
    as_written = bool(source.wanted.labels and source.wanted.labels.labels_as_written)
    for block in blocks:
        has_tokens = labelled or _may_hold_tokens(block)
        written = block.strings() if has_tokens else block.encoded()
        lines, raw = undamaged(source, block.numbers, written)
        texts = raw
        if has_tokens:
            texts = [LABEL_TOKEN.sub("", t).strip() if "__label__" in t else t for t in raw]
        batch = Batch(source.name, lines, texts, raw=raw, cells={"text": raw})
        if labelled:
            found = [tuple(LABEL_TOKEN.findall(line)) for line in raw]
            labels = {
                own: LabelNames(tokens_as_labels(own, as_written)) or None for own in set(found)
            }
            batch = replace(batch, format="fasttext", cells={"text": texts})
            batch = batch.given("labels", list(map(labels.__getitem__, found)))
            batch = batch.select([index for index, line in enumerate(raw) if line.strip()])
        yield batch


def tokens_as_labels(tokens: Sequence[str], as_written: bool = False) -> tuple[str, ...]:
    """What follows each `__label__`, less the commas that people put between such tokens."""
    if not as_written:
        tokens = [part.strip(" ,;|") for token in tokens for part in token.split("__label__")]
    return tuple(dict.fromkeys(filter(None, tokens)))


def _may_hold_tokens(block: Block) -> bool:
    """Whether the block holds `__label__`. Two quick tests for underscores rule out most blocks."""
    if b"_" not in block.data:
        return False
    marks = np.frombuffer(block.data, np.uint8) == ord("_")
    return (marks[:-8] & marks[8:]).any() and b"__label__" in block.data
