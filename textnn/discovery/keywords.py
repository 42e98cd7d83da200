"""The words that set each group of texts apart, and a name made of them."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import rel_entr
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from textnn.text.splitting import UNSPACED_BIT
from textnn.text.texts import Texts
from textnn.text.tokens import composed, tokenize

_KEYWORDS, _NAME_WORDS = 8, 3
_MOST_TEXTS, _MOST_TOKENS = 400, 200  # of a group, and of a text
_LONGEST_RUN = 7  # graphemes that may be a word, in a script without spaces
# A longer run of graphemes replaces a shorter one that it contains, if it is in this share as many
# texts.
_NEARLY = 0.7


def keywords(texts: Texts, groups: list[np.ndarray]) -> list[list[str]]:
    """Rank a word by how much its presence tells the group from the other texts."""
    groups = [rows[:_MOST_TEXTS] for rows in groups]
    words, ends = [*_words(texts[np.concatenate(groups)])], np.cumsum(list(map(len, groups)))
    if not any(words):
        return [[] for _ in groups]
    counter = CountVectorizer(analyzer=list, binary=True)
    present = sparse.csr_array(counter.fit_transform(words))
    spellings, totals, found = counter.get_feature_names_out(), present.sum(axis=0), []
    for rows in np.split(np.arange(len(words)), ends[:-1]):
        counts = present[rows].sum(axis=0)
        (own,) = (counts > (len(rows) > 3)).nonzero()
        inside = counts[own] / (len(rows) + 1)
        outside = (totals[own] - counts[own] + 1) / (len(words) - len(rows) + 2)
        best = own[np.argsort(-rel_entr(inside, outside), kind="stable")[: 20 * _KEYWORDS]]
        found.append(_whole_words(dict(zip(spellings[best], counts[best], strict=True))))
    return found


def names(words: list[list[str]]) -> list[str]:
    """Name each group differently, since `train` merges those of one name."""
    taken: dict[str, None] = {}
    for number, own in enumerate(words, 1):
        options = ["_".join(own[:count]) for count in range(_NAME_WORDS, _KEYWORDS + 1)]
        taken[next((x for x in options if x and x not in taken), f"class_{number}")] = None
    return list(taken)


def _words(texts: Texts) -> Iterator[list[str]]:
    """Yield each text's words. Without spaces, any short run of graphemes may be one."""
    for tokens in map(tokenize, texts.chunks()):
        spelled = composed(tokens.words(np.arange(len(tokens.keys))))
        is_unspaced = (tokens.keys & UNSPACED_BIT).astype(bool).tolist()
        for start, end in zip(
            tokens.offsets[:-1].tolist(), tokens.offsets[1:].tolist(), strict=True
        ):
            found, run = [], list[str]()
            for at in range(start, min(end, start + _MOST_TOKENS)):
                run = [*run[1 - _LONGEST_RUN :], spelled[at]] if is_unspaced[at] else []
                found += ["".join(run[first:]) for first in range(len(run) - 1)]
                if not run and _is_telling(spelled[at]):
                    found.append(spelled[at])
            yield found


def _is_telling(word: str) -> bool:
    is_stub = word.isascii() and (len(word) < 2 or word.partition("'")[0] in ENGLISH_STOP_WORDS)
    return word[0].isalpha() and not is_stub


def _whole_words(ranked: dict[str, int]) -> list[str]:
    """Take the top words, skipping other forms and fragments of those already taken."""
    chosen: list[str] = []
    for word, count in ranked.items():
        if not word.isascii():
            longer = [x for x in ranked if word in x and ranked[x] >= _NEARLY * count]
            word = max(longer, key=len)
        if not any(_is_part(*sorted((word, other), key=len)) for other in chosen):
            chosen.append(word)
    return chosen[:_KEYWORDS]


def _is_part(short: str, long: str) -> bool:
    """In ASCII only a shared start counts: "card" is part of "cards", but not of "discard"."""
    return long.startswith(short) if long.isascii() else short in long
