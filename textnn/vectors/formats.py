"""Word vectors, to and from files and gensim's objects."""

import json
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from textnn.compiled import Floats
from textnn.files.opening import open_input
from textnn.files.paths import compression_of
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command
from textnn.text.index import Index
from textnn.text.tokens import word_keys
from textnn.vectors.entries import NOTE, Entries, parse

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_TEXT_ENDINGS = (".vec", ".txt")
_READ_WORDS = 20_000


@dataclass(frozen=True)
class WordVectors:
    """Words, commonest first, and a row of numbers for each."""

    words: list[str]
    table: Floats
    made: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, keyed: "KeyedVectors", max_numbers: int | None = None, wanted: Index | None = None
    ) -> "WordVectors":
        """Take from gensim's object the words that `read_vectors` takes from its saved file."""
        keys = [key for key in keyed.index_to_key if key is not None]
        if "count" in keyed.expandos:  # the order in which gensim saves them
            keys.sort(key=lambda key: -keyed.get_vecattr(key, "count"))
        entries = Entries(
            keyed.vector_size,
            ((str(key), key) for key in keys),
            lambda key: np.asarray(keyed[key], np.float32),
            getattr(keyed, "made", {}) | {"format": "KeyedVectors"},
        )
        try:
            return _select(entries, max_numbers, wanted)
        except ValueError as error:
            raise TextnnError(f"cannot use these word vectors: {error}") from error

    def keyed(self) -> "KeyedVectors":
        """Return gensim's object, with `made` as an attribute."""
        from gensim.models import KeyedVectors

        keyed = KeyedVectors(self.table.shape[1])
        keyed.add_vectors(self.words, self.table)
        keyed.made = dict(self.made)
        return keyed

    def write(self, stream: BinaryIO, path: str = "") -> None:
        """Write word2vec's text format if the path ends in .vec or .txt, or else its binary one."""
        stream.write(b"%d %d\n" % self.table.shape)
        rows = zip(self.words, np.ascontiguousarray(self.table, "<f4"), strict=True)
        if path.lower().removesuffix(compression_of(path)).endswith(_TEXT_ENDINGS):
            # There is no note, since many readers of text take every line for a word.
            stream.writelines(word.encode() + b" " + _spelled(row) + b"\n" for word, row in rows)
        else:
            stream.writelines(word.encode() + b" " + row.tobytes() + b"\n" for word, row in rows)
            stream.write(NOTE + json.dumps(self.made).encode() + b"\n")


def _spelled(row: Floats) -> bytes:
    """Each number in the fewest digits that read back exactly."""
    import orjson

    return orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", b" ")


def read_vectors(
    path: str, max_numbers: int | None = None, wanted: Index | None = None
) -> WordVectors:
    """Read the first words, up to `max_numbers` in all, and any later ones that are wanted.

    Of words that the tokeniser folds together the first counts; phrases are left out. `made`
    gains the file's `format` and its number of `words`.
    """
    with open_input(path) as opened:
        try:
            return _select(parse(opened.stream), max_numbers, wanted)
        except ValueError as error:
            raise TextnnError(
                f"{path}: cannot read word vectors: {error}. Give a whole word2vec, GloVe or .vec "
                f"file, or make one with {Command('embed')}"
            ) from error


def _select(entries: Entries, max_numbers: int | None, wanted: Index | None) -> WordVectors:
    words, rows, keys, seen = [], [], [], 0
    while piece := list(islice(entries.pairs, _READ_WORDS)):
        found = word_keys([word for word, _ in piece])
        keep = (seen + np.arange(len(piece))) * entries.width < (max_numbers or np.inf)
        if wanted:
            keep |= wanted.find(found) >= 0
        for at in np.flatnonzero(keep & (found != 0)).tolist():
            word, numbers = piece[at]
            if "\ufffd" not in word:  # word2vec cuts long words mid-character
                words.append(word)
                rows.append(entries.numbers(numbers))
                keys.append(found[at])
        seen += len(piece)
    if not words or not entries.width:
        raise ValueError("there are no usable words")
    firsts = np.sort(np.unique(np.array(keys, np.uint64), return_index=True)[1]).tolist()
    table = np.stack([rows[at] for at in firsts])
    if not np.isfinite(table).all():
        raise ValueError("some numbers are not finite")
    return WordVectors([words[at] for at in firsts], table, entries.made | {"words": seen})
