"""Trains word2vec with gensim, streaming.

gensim's `corpus_file` path drops words past 10,000 in a batch, starts its workers at byte
offsets, and decays the rate too slowly with several workers. So it is fed segments of equal-sized
blocks of fixed-width word codes, already subsampled: every worker then reads exactly its share.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import IO, Any

import numpy as np

from textnn import __version__
from textnn.compiled import Bytes
from textnn.files.scratch import scratch_file, scratch_folder, scratch_space
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import EmbedOptions
from textnn.support.progress import SILENT, Progress
from textnn.support.threads import ahead, cores, shared_setting
from textnn.text import tokens
from textnn.text.index import Index, Tally
from textnn.text.texts import Texts
from textnn.vectors.formats import WordVectors

MIN_WORDS = 20
_BLOCK_WORDS = 10_000  # gensim's batch
_CODE_BYTES = 4
_FILLER = np.frombuffer(b"~~~~\n", np.uint8)  # a word that gensim does not know
_READ_BYTES = 1 << 21
_MAX_THREADS = 16  # beyond this, workers mostly overwrite each other's updates


def embed(
    batches: Iterable[Sequence[str]], options: EmbedOptions, progress: Progress = SILENT
) -> WordVectors:
    """Learn word vectors from batches of texts, which are read once."""
    with scratch_file() as spool:
        tally = Tally(options.max_words)
        total = _spool_keys(batches, tally, spool)
        options = _adapted(options, total)
        tally.prune(options.min_count or 1)
        if len(tally.words) < MIN_WORDS:
            raise TextnnError(
                f"the corpus has too few words: {len(tally.words)} different ones occur at least "
                f"{options.min_count} times, and {MIN_WORDS} are needed. Add text, lower "
                f"{Option('min_count')}, or skip embed: train works without vectors"
            )
        progress.say(
            f"{total:,} words, {len(tally.words):,} different ones kept; {options.algorithm}, "
            f"{options.epochs} epochs, {options.threads} threads"
        )
        table = _train(spool, tally, options, progress)
    if not np.isfinite(table).all():
        raise TextnnError(f"word2vec diverged: lower {Option('rate')}")
    made = {"textnn": __version__, "tokenizer": tokens.VERSION, "corpus_words": total}
    return WordVectors(tokens.composed(tally.words), table, made | {"options": asdict(options)})


def _spool_keys(batches: Iterable[Sequence[str]], tally: Tally, spool: IO[bytes]) -> int:
    """Count the words, and write their keys with a 0 after each text."""
    total = 0
    for found in ahead(tokens.tokenize(Texts.of(batch)) for batch in batches):
        firsts = tally.add(found.keys)
        tally.words += found.words(firsts)
        spool.write(np.insert(found.keys, found.offsets[1:], 0).data)
        total += len(found.keys)
    return total


def _adapted(options: EmbedOptions, words: int) -> EmbedOptions:
    """Fill in the settings left open. Small corpora need more passes and keep rarer words."""
    scale = max(words, 1) / 16e6
    defaults: dict[str, Any] = {
        "min_count": 5 if words > 2e6 else 2,
        "sample": round(float(np.clip(3e-5 / scale**0.5, 3e-5, 1e-3)), 6),
        "epochs": int(np.clip(round(3 / scale**0.5), 1, 100)),
        "rate": 0.1 if options.algorithm == "cbow" else 0.04,
        "threads": min(cores(), _MAX_THREADS) if options.seed is None else 1,
        "seed": 1,
    }
    return replace(options, **{k: v for k, v in defaults.items() if getattr(options, k) is None})


def _train(spool: IO[bytes], tally: Tally, options: Any, progress: Progress) -> np.ndarray:
    from gensim.models import Word2Vec

    digits = np.arange(len(tally.words))[:, None] >> np.arange(_CODE_BYTES) * 6 & 63
    codes = (digits + ord("0")).astype(np.uint8)
    names = codes.view(f"S{_CODE_BYTES}").ravel().astype(str).tolist()
    model = Word2Vec(
        vector_size=options.width,
        sg=options.algorithm == "skipgram",
        window=options.window,
        negative=options.negatives,
        workers=options.threads,
        seed=options.seed,
        min_count=1,
        sample=0,
    )
    model.build_vocab_from_freq(dict(zip(names, tally.counts.tolist(), strict=True)))
    total = int(tally.counts.sum()) * options.epochs
    # Each call costs gensim a pass over the vocabulary, so segments grow with it.
    least = max(2_000_000, 50 * len(names))
    segments = _segments(_sampled(spool, tally, codes, options), least, options.threads)
    with (
        scratch_folder() as folder,
        scratch_space(),
        progress.bar("word2vec", total, " words") as advance,
        _without_false_alarms(),
    ):
        path, done = folder / "segment", 0
        for blocks, covered in ahead(segments, 1):
            path.write_bytes(blocks.data)
            rate = options.rate * max(1 - done / total, 1e-3)
            fall = min(options.rate * covered / total, rate) * options.threads
            model.train(
                corpus_file=str(path),
                epochs=1,
                # One less, since gensim's workers stop only after exceeding this.
                total_words=len(blocks) * _BLOCK_WORDS - 1,
                start_alpha=rate,
                end_alpha=rate - fall or 1e-9,
            )
            done += covered
            advance(covered)
    return model.wv[names]


def _sampled(
    spool: IO[bytes], tally: Tally, codes: Bytes, options: Any
) -> Iterator[tuple[Bytes, int]]:
    """Yield the codes of the words that subsampling keeps, and how many words they stand for."""
    index, random = Index(tally.keys), np.random.default_rng(options.seed)
    rarity = options.sample * tally.counts.sum() / tally.counts if options.sample else 1.0
    chances = np.zeros(len(codes) + 1, np.float32)  # the last is for row -1, unknown words
    chances[:-1] = np.sqrt(rarity) + rarity
    spaced = np.pad(codes, ((0, 0), (0, 1)), constant_values=ord(" "))
    for _ in range(options.epochs):
        spool.seek(0)
        while data := spool.read(_READ_BYTES):
            keys = np.frombuffer(bytearray(data), np.uint64)
            rows = index.find(keys)
            (kept,) = (random.random(len(rows), np.float32) < chances[rows]).nonzero()
            words = spaced.take(rows[kept], axis=0)
            last_of_text = kept.searchsorted((keys == 0).nonzero()[0]) - 1
            words[last_of_text[last_of_text >= 0], -1] = ord("\n")
            yield words, int(np.count_nonzero(rows >= 0))


def _segments(
    sampled: Iterable[tuple[Bytes, int]], least: int, workers: int
) -> Iterator[tuple[Bytes, int]]:
    pending, size, covered = [], 0, 0
    for words, stood_for in sampled:
        pending.append(words)
        size, covered = size + len(words), covered + stood_for
        if size >= least:
            yield _blocks(pending, workers), covered
            pending, size, covered = [], 0, 0
    if size:
        yield _blocks(pending, workers), covered


def _blocks(pieces: list[Bytes], workers: int) -> Bytes:
    """Lay words out as whole batches, equally many for each worker."""
    missing = -sum(map(len, pieces)) % (_BLOCK_WORDS * workers)
    words = np.concatenate([*pieces, np.tile(_FILLER, (missing, 1))])
    blocks = words.reshape(-1, _BLOCK_WORDS, len(_FILLER))
    blocks[:, -1, -1] = ord("\n")
    # gensim ends a batch with the line that crosses its limit: let that line be filler.
    return np.concatenate([blocks, np.tile(_FILLER, (len(blocks), 1, 1))], axis=1)


@shared_setting
@contextmanager
def _without_false_alarms() -> Iterator[None]:
    """Silence the harmless exception that gensim prints whenever a dot product is exactly -1."""
    previous, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        yield
    finally:
        sys.unraisablehook = previous
