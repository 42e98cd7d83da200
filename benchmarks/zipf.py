"""Generated text whose vocabulary never stops growing, as a real collection's does."""

import gzip
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SYLLABLES = "".join(consonant + vowel for consonant in "bdgklmnrst" for vowel in "aeo").encode()
_BASE, _LONGEST = len(_SYLLABLES) // 2, 7


def generate(
    path: Path, seed: int, words: int, rows: float, size: float = math.inf, classes: int = 4
) -> int:
    """Write .txt, labelled .tsv or .jsonl.gz up to `rows` or `size`; count its unpacked bytes."""
    labelled, packed, written = path.suffix == ".tsv", path.suffix == ".gz", 0
    with gzip.open(path, "wb", compresslevel=1) if packed else path.open("wb") as file:
        file.write(b"label\ttext\n" if labelled else b"")
        for block in _blocks(seed, words, rows, classes, labelled):
            if packed:
                block = b'{"text": "%s"}\n' % block[:-1].replace(b"\n", b'"}\n{"text": "')
            written += file.write(block)
            if written >= size:
                break
    return written


def many_labels(path: Path, seed: int, labels: int, rows: int) -> None:
    """Write short texts of a catalogue: two rows for each label, and the rest by Zipf's law.

    A text has two of its label's three words, each of which six labels share, two of its family's
    five, and eight that say nothing. Every seed describes the same labels.
    """
    import numpy as np

    catalogue, random = np.random.default_rng(0), np.random.default_rng(seed)
    own = 1000 + catalogue.integers(labels // 2, size=(labels, 3))
    family = 1000 + catalogue.integers(labels // 2, size=(labels, 5))[np.arange(labels) // 20]
    common = (30 * random.pareto(0.4, rows - 2 * labels) % labels).astype(int)
    chosen = random.permutation(np.append(np.arange(2 * labels) // 2, common))
    telling = [random.permuted(words[chosen], axis=1)[:, :2] for words in (own, family)]
    idle = (30 * random.pareto(0.4, (rows, 8)) % _BASE**_LONGEST).astype(np.int64)
    cells = _spell(random.permuted(np.hstack([*telling, idle]), axis=1).ravel()).reshape(rows, -1)
    texts = (row.tobytes().translate(None, b"\0").strip() for row in cells)
    lines = (b"c%d\t%s\n" % row for row in zip(chosen, texts, strict=True))
    path.write_bytes(b"label\ttext\n" + b"".join(lines))


def _blocks(seed: int, words: int, rows: float, classes: int, labelled: bool) -> Iterator[bytes]:
    import numpy as np

    random = np.random.default_rng(seed)
    common = _spell(np.arange(200_000))
    while rows > 0:
        count = int(min(rows, 200_000 // words))
        rows -= count
        # Zipf-Mandelbrot with exponent 1.4: n words hold about n ** 0.7 distinct ones.
        ranks = (30 * random.pareto(0.4, (count, words)) % _BASE**_LONGEST).astype(np.int64)
        labels = random.integers(classes, size=(count, 1))
        telling = random.random(ranks.shape, np.float32) < 0.3
        ranks += telling * (labels - ranks % classes)
        cells, rare = common.take(ranks, axis=0, mode="clip"), ranks >= len(common)
        cells[rare] = _spell(ranks[rare])
        cells[:, -1, -1] = ord("\n")
        lines = cells.reshape(count, -1)
        if labelled:
            lines = np.hstack(
                [labels + ord("A"), np.full_like(labels, ord("\t")), lines],
                dtype=np.uint16,
                casting="unsafe",
            )
        yield lines.tobytes().translate(None, b"\0")


def _spell(ranks: Any) -> Any:
    """Give each rank a row of two-letter cells: its digits as syllables, zeros, then a space."""
    import numpy as np

    shifted = ranks[:, None] // _BASE ** np.arange(_LONGEST)
    cells: Any = np.full((len(ranks), _LONGEST + 1), ord(" "), np.uint16)
    used = (shifted > 0) | (np.arange(_LONGEST) == 0)
    cells[:, :-1] = np.frombuffer(_SYLLABLES, np.uint16)[shifted % _BASE] * used
    return cells
