"""Nearest words and analogies, by gensim."""

from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.text.index import Index
from textnn.text.tokens import split, word_keys
from textnn.vectors.formats import read_vectors

MAX_NUMBERS = 100_000_000  # of a larger file, only the commonest words are searched


def nearest(path: str, plus: list[str], minus: list[str], count: int) -> list[tuple[str, float]]:
    """Return the words closest to the sum of `plus` less `minus`, with their cosines."""
    asked = [token for word in plus + minus for token in split(word)]
    vectors = read_vectors(path, MAX_NUMBERS, Index(word_keys(sorted(set(asked)))))
    index = Index(word_keys(vectors.words))

    def stored(words: list[str]) -> list[str]:
        tokens = [token for word in words for token in split(word) or [word]]
        rows = index.find(word_keys(tokens))
        if (rows < 0).any():
            raise TextnnError(
                f"{path} has no vector for {tokens[rows.argmin()]!r}: try a commoner word, "
                f"or embed with a lower {Option('min_count')}"
            )
        return [vectors.words[row] for row in rows]

    return vectors.keyed().most_similar(stored(plus), stored(minus), topn=count)
