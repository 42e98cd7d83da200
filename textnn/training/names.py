"""Where classes have only a few rows, adds each label's name as a training text."""

import re

import numpy as np

from textnn.data.examples import Examples, indicator
from textnn.text.texts import Texts
from textnn.text.tokens import split
from textnn.training.sizes import has_few_rows

# Two copies beat one of twice the weight, since dropout removes different terms from each.
_COPIES = 2
_MOST_UNNAMED = 0.25  # the share of classes without a useful name at which no names are used
_CLAIM = 0.03  # times the number of classes: the weight of an unnamed class's empty text
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NEGATIONS = {"no", "non", "not"}
# A name made only of these words, numbers or single letters says nothing about its texts.
_EMPTY_WORDS = {
    *("other", "others", "misc", "miscellaneous", "none", "unknown", "general", "default", "rest"),
    *("fallback", "oos", "out", "of", "scope", "domain", "nan", "null", "true", "false"),
    *("yes", "no"),
    *("label", "class", "category", "cat", "topic", "intent", "type", "group", "cluster", "tag"),
}


def named_rows(examples: Examples) -> Examples | None:
    """Return rows of the labels' names, if rows are few and most names describe their class."""
    if not has_few_rows(examples) or len(examples.task.blocks) > 1:
        return None
    names = _descriptions(list(map(str, examples.labels)))
    # Adding rows for only some classes biases the model towards them. Among a few classes, that
    # costs more than the names gain. Among many, a class such as `other` gets a made-up word as its
    # name, and also an empty text, which slightly favours it for texts with no known terms.
    unnamed = [column for column, name in enumerate(names) if not name]
    if len(unnamed) >= _MOST_UNNAMED * len(names):
        return None
    texts = [name or f"qzxj{column}" for column, name in enumerate(names)] * _COPIES
    columns = np.array([*range(len(names))] * _COPIES + unnamed)
    weights = np.append(np.ones(len(texts)), [min(_CLAIM * len(names), 1)] * len(unnamed))
    targets = indicator(columns, np.arange(len(columns) + 1), len(names))
    return examples.synthetic_rows(Texts.of(texts + [""] * len(unnamed)), targets, weights)


def _descriptions(labels: list[str]) -> list[str]:
    """Turn each label into a text, which is empty if the label does not describe its class."""
    words = [list(filter(_is_word, split(_spaced(label)))) for label in labels]
    shared = set(words[0]).intersection(*words)
    letters = sorted(map("".join, words), key=len)
    if len(labels) == 2 and letters[0] in letters[1]:
        return ["", ""]  # one probably negates the other, as in "spam" and "kein Spam"
    return [
        " ".join(_spaced(label).split()) if _says_something(own, shared) else ""
        for label, own in zip(labels, words, strict=True)
    ]


def _spaced(label: str) -> str:
    return re.sub(r"[_:/|.>-]+", " ", _CAMEL_HUMP.sub(" ", label))


def _is_word(token: str) -> bool:
    is_code = any(map(str.isdigit, token)) or (token.isascii() and len(token) < 2)
    return token[0].isalpha() and not is_code


def _says_something(words: list[str], shared: set[str]) -> bool:
    is_denial = len(words) > 1 and words[0] in _NEGATIONS
    return bool(set(words) - shared - _EMPTY_WORDS) and not is_denial
