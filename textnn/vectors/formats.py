"""Word vector files: word2vec binary and text, GloVe, and fastText's .vec."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np

from textnn.compiled import Floats
from textnn.errors import TextnnError
from textnn.text.index import Index
from textnn.text.tokens import word_keys

# Readers of word2vec files stop after the last vector, so a note can follow it.
_NOTE = b"#textnn "
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_MAX_LINE_BYTES = 1 << 20
_READ_WORDS = 20_000


@dataclass(frozen=True)
class WordVectors:
    """Words, commonest first, and a row of numbers for each."""

    words: list[str]
    table: Floats
    made: dict[str, Any] = field(default_factory=dict)

    def write(self, stream: BinaryIO) -> None:
        """Write word2vec's binary format."""
        stream.write(b"%d %d\n" % self.table.shape)
        for word, row in zip(self.words, self.table.astype("<f4"), strict=True):
            stream.write(word.encode() + b" " + row.tobytes() + b"\n")
        stream.write(_NOTE + json.dumps(self.made).encode() + b"\n")


def read_vectors(
    path: str, max_numbers: int | None = None, wanted: Index | None = None
) -> WordVectors:
    """Read the first words, up to `max_numbers` in all, and any later ones that are wanted.

    Of words that the tokeniser folds together the first counts; phrases are left out. `made`
    gains the file's `format` and its number of `words`.
    """
    import smart_open

    words, rows, keys = [], [], []
    made: dict[str, Any] = {"words": 0}
    try:
        with smart_open.open(path, "rb") as stream:
            width, entries = _entries(stream, made)
            while piece := list(islice(entries, _READ_WORDS)):
                names = [name.decode(errors="replace") for name, _ in piece]
                found = word_keys(names)
                keep = (made["words"] + np.arange(len(piece))) * width < (max_numbers or np.inf)
                if wanted:
                    keep |= wanted.find(found) >= 0
                for at in np.flatnonzero(keep & (found != 0)).tolist():
                    if "\ufffd" not in names[at]:  # word2vec cuts long words mid-character
                        words.append(names[at])
                        rows.append(_numbers(piece[at][1], width, made["format"]))
                        keys.append(found[at])
                made["words"] += len(piece)
        firsts = np.sort(np.unique(np.array(keys, np.uint64), return_index=True)[1]).tolist()
        table = np.stack([rows[at] for at in firsts]) if rows else None
        if table is None or not np.isfinite(table).all():
            raise ValueError("it has no usable words, or numbers that are not finite")
    except (ValueError, EOFError) as error:
        raise TextnnError(
            f"{path}: cannot read word vectors: {error}. Give a word2vec, GloVe or .vec file, "
            "or make one with `textnn embed`"
        ) from error
    return WordVectors([words[at] for at in firsts], table, made)


def _entries(stream: BinaryIO, made: dict[str, Any]) -> tuple[int, Iterator[tuple[bytes, bytes]]]:
    """Return the vectors' width, and each word with its numbers still unparsed."""
    first = stream.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    if first.startswith(_FASTTEXT_MAGIC):
        raise ValueError("it is a fastText .bin model; use the .vec file that goes with it")
    header = first.split()
    if len(header) != 2 or not all(part.isdigit() for part in header):
        if not _is_text(first, len(header) - 1):
            raise ValueError("line 1 is neither a header nor a word with its numbers")
        made["format"] = "GloVe"
        return len(header) - 1, _text_entries(chain([first], stream), len(header) - 1, None)
    count, width = map(int, header)
    second = stream.readline(_MAX_LINE_BYTES)
    if _is_text(second, width):
        made["format"] = "word2vec text"
        return width, _text_entries(chain([second], stream), width, count)
    made["format"] = "word2vec binary"
    return width, _binary_entries(stream, second, width, count, made)


def _is_text(line: bytes, width: int) -> bool:
    try:
        return len([float(part) for part in line.split()[1:]]) == width > 0
    except ValueError:
        return False


def _text_entries(
    lines: Iterator[bytes], width: int, count: int | None
) -> Iterator[tuple[bytes, bytes]]:
    seen = 0
    for line in filter(None, map(bytes.strip, lines)):
        seen += 1
        word, numbers = line.split(maxsplit=1)
        if numbers.count(b" ") >= width:  # GloVe has words with spaces in them
            word = line.rsplit(maxsplit=width)[0]
        yield word, line[len(word) :]
    if count is not None and seen < count:
        raise ValueError(f"it is cut short after {seen:,} of {count:,} words")


def _binary_entries(
    stream: BinaryIO, buffer: bytes, width: int, count: int, made: dict[str, Any]
) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    for seen in range(count):
        while (space := buffer.find(b" ", at)) < 0 or space + 1 + 4 * width > len(buffer):
            more = stream.read(_MAX_LINE_BYTES)
            if not more or len(buffer) - at > _MAX_LINE_BYTES:
                raise ValueError(f"it is cut short or damaged after {seen:,} of {count:,} words")
            buffer, at = buffer[at:] + more, 0
        word, at = buffer[at:space].lstrip(), space + 1 + 4 * width
        yield word, buffer[space + 1 : at]
    rest = (buffer[at:] + stream.read(_MAX_LINE_BYTES)).lstrip()
    if rest.startswith(_NOTE):
        made.update(json.loads(rest.removeprefix(_NOTE)))


def _numbers(raw: bytes, width: int, format: str) -> Floats:
    binary = format == "word2vec binary"
    row = np.frombuffer(raw, "<f4") if binary else np.array(raw.split(), np.float32)
    if len(row) != width:
        raise ValueError(f"a word has {len(row)} numbers where the first has {width}")
    return row
