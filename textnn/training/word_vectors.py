"""Pretrained word vectors: which of them a model keeps, and how well they cover its texts."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from textnn.averages.word_vectors import VectorAverage
from textnn.text.index import Index
from textnn.text.texts import Texts, joined
from textnn.text.tokens import word_keys
from textnn.text.words import commonest_words
from textnn.vectors.formats import WordVectors, read_vectors

MAX_SPARE_NUMBERS = 6_000_000  # the most floats to keep for words that the training texts lack
MIN_COVERAGE = 0.05
_MAX_TRAINING_WORDS = 250_000


class Standing(Enum):
    """What validation must show for a model to keep some vectors."""

    NAMED = auto()  # nothing, since the user asked for them
    TRUSTED = auto()  # no clear harm
    DOUBTED = auto()  # a clear gain


@dataclass(frozen=True)
class Vectors:
    name: str
    source: WordVectors | VectorAverage  # a ready average is used as it is
    facts: dict[str, Any]  # for `info`
    standing: Standing = Standing.NAMED
    remedy: str = "Name it with --vectors to use it anyway"

    def average(self, texts: Texts, weighted: bool) -> VectorAverage:
        if isinstance(self.source, VectorAverage):
            return self.source
        return VectorAverage.of(self.source.words, self.source.table, texts, weighted)


def for_texts(given: Any, texts: Texts, *more: Texts) -> tuple[WordVectors, float]:
    """Load the vectors of the texts' words and of the commonest other words.

    `given` is a path or gensim's KeyedVectors. Also return the share of the tokens in `texts` that
    the vectors cover.
    """
    words = commonest_words(texts, _MAX_TRAINING_WORDS)
    take = read_vectors if isinstance(given, str) else WordVectors.of
    wanted = commonest_words(joined(texts, *more), _MAX_TRAINING_WORDS) if more else words
    vectors = take(given, MAX_SPARE_NUMBERS, Index(wanted.keys))
    # Every language has punctuation, so it does not count towards the coverage.
    keys = word_keys([word for word in vectors.words if word[0].isalpha()])
    covered = words.counts[Index(keys).find(words.keys) >= 0].sum() / max(words.counts.sum(), 1)
    return vectors, round(float(covered), 4)
