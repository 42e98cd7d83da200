"""Inputs made from the sets, before any timing."""

import csv
import gzip
import json
import math
import random
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import regex

from benchmarks.datasets import rows

_SPACELESS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_TOKEN = regex.compile(rf"[^\W{_SPACELESS}]+|\S")


def tokenised(text: str) -> str:
    """Lower-cased words, punctuation marks and single Chinese, Japanese or Thai characters."""
    return " ".join(_TOKEN.findall(text.lower()))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def for_peers(train: Path, test: Path, train_out: Path, test_out: Path) -> None:
    """Tokenise a set: shuffled `__label__` lines to train on, bare texts to predict."""
    lines = [f"__label__{quote(label, safe='')} {tokenised(text)}" for label, text in rows(train)]
    random.Random(0).shuffle(lines)
    write_lines(train_out, lines)
    write_lines(test_out, (tokenised(text) for _, text in rows(test)))


def with_label_prefixes(table: Path, output: Path) -> None:
    """Write rows that are shuffled and tokenised already as `__label__` lines."""
    write_lines(output, (f"__label__{label} {text}" for label, text in rows(table)))


def join_corpus(sources: list[Path], raw: Path, tokens: Path, size: float) -> None:
    """Join the first `size` bytes of a corpus into one file, raw and tokenised."""
    lines = [line for source in sources for line in source.read_text("utf-8").split("\n")]
    kept = list(_limited(filter(None, lines), size=size))
    write_lines(raw, kept)
    write_lines(tokens, map(tokenised, kept))


def repeat_texts(table: Path, stem: Path, count: float, size: float) -> int:
    """Repeat a set's texts as STEM.txt, and tokenised as .tokens and in two halves, .0 and .1."""
    tokens = {text: tokenised(text) for _, text in rows(table) if text.strip()}
    texts = list(_limited(cycle(tokens), count, size))
    write_lines(stem.with_suffix(".txt"), texts)
    for ending, some in (".tokens", texts), (".0", texts[::2]), (".1", texts[1::2]):
        write_lines(stem.with_suffix(ending), map(tokens.__getitem__, some))
    return len(texts)


def as_tables(lines: Path, few: int) -> None:
    """Write lines again as .tsv, .csv, .jsonl and .jsonl.gz with ids, and the first as .few."""
    texts = lines.read_bytes().decode().split("\n")[:-1]
    write_lines(lines.with_suffix(".few"), texts[:few])
    numbered = (f"{number}\t{text}" for number, text in enumerate(texts))
    write_lines(lines.with_suffix(".tsv"), ["id\ttext", *numbered])
    with lines.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    records = ({"id": number, "text": text} for number, text in enumerate(texts))
    write_lines(lines.with_suffix(".jsonl"), map(json.dumps, records))
    packed = gzip.compress(lines.with_suffix(".jsonl").read_bytes(), compresslevel=6)
    lines.with_suffix(".jsonl.gz").write_bytes(packed)


def as_documents(lines: Path, output: Path) -> None:
    """Write lines again as records with ids, in Parquet or as gzipped JSON Lines."""
    texts = lines.read_bytes().decode().split("\n")[:-1]
    if output.suffix == ".parquet":
        import pyarrow.parquet

        table = pyarrow.table({"id": range(len(texts)), "text": texts})
        pyarrow.parquet.write_table(table, output, row_group_size=10_000)
        return
    with gzip.open(output, "wt", compresslevel=4, encoding="utf-8") as file:
        for number, text in enumerate(texts):
            print(json.dumps({"id": number, "text": text}, ensure_ascii=False), file=file)


def _limited(
    texts: Iterable[str], count: float = math.inf, size: float = math.inf
) -> Iterator[str]:
    for number, text in enumerate(texts):
        if number >= count or size <= 0:
            return
        size -= len(text.encode()) + 1
        yield text
