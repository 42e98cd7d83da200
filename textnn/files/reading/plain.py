"""One text a line, with or without fastText's `__label__` tokens."""

import re
from collections.abc import Iterable, Iterator

from textnn.files.reading.batch import Batch, View
from textnn.files.reading.decoding import Block, split_lines, undamaged
from textnn.files.reading.source import Source

# The look-behind follows the literal so that the search can skip ahead quickly.
LABEL_TOKEN = re.compile(r"__label__(?<!\S__label__)(\S*)\s*")


def read_plain(source: Source, blocks: Iterable[Block], labelled: bool) -> Iterator[Batch]:
    for first, text in blocks:
        raw = split_lines(text)
        lines, raw = undamaged(source, range(first, first + len(raw)), raw)
        batch = Batch(source.name, lines, raw, raw=raw, columns=["text"])
        if labelled or "__label__" in text:
            batch.format = "fasttext"
            batch.texts = [LABEL_TOKEN.sub("", t).strip() if "__label__" in t else t for t in raw]
        batch.rows = View(batch.texts, lambda text: [text])
        if labelled:
            found = map(LABEL_TOKEN.findall, raw)
            batch.labels = [tuple(dict.fromkeys(filter(None, labels))) for labels in found]
            batch = batch.select([index for index, line in enumerate(raw) if line.strip()])
        yield batch
