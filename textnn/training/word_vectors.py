"""Pretrained word vectors: which of them a model keeps, and how well they cover its texts."""

from dataclasses import dataclass
from typing import Any

from textnn.averages.base import Average
from textnn.averages.word_vectors import VectorAverage
from textnn.text.index import Index, Tally
from textnn.text.texts import Texts, joined
from textnn.text.tokens import tokenize, word_keys
from textnn.vectors.formats import WordVectors, read_vectors

MAX_SPARE_NUMBERS = 6_000_000  # the most floats to keep for words that the training texts lack
MIN_COVERAGE = 0.05
DOUBTED, TRUSTED = 0.5, -1.0  # values for `Vectors.margin`
_MAX_TRAINING_WORDS = 250_000


@dataclass(frozen=True)
class Vectors:
    name: str
    source: WordVectors | Average  # a ready average is used as it is
    facts: dict[str, Any]  # for `info`
    # Unless this is None, the vectors are kept only if they lower the validation error by this many
    # standard errors. With a negative margin, they are kept unless they clearly hurt.
    margin: float | None = None
    remedy: str = "Name it with --vectors to use it anyway"

    def left_out(self, reason: str) -> str:
        return f"Left out {self.name}, whose vectors {reason}. {self.remedy}"

    def average(self, texts: Texts, weighted: bool) -> Average:
        if isinstance(self.source, Average):
            return self.source
        return VectorAverage.of(self.source.words, self.source.table, texts, weighted)


def commonest_words(texts: Texts, most: int, spelled: bool = False) -> Tally:
    words = Tally(most)
    for tokens in map(tokenize, texts.chunks()):
        firsts = words.add(tokens.keys)
        if spelled:
            words.words += tokens.words(firsts)
    words.prune()
    return words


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
