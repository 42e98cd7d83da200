"""Tests whether a corpus is on the labelled rows' topic, when they are too few to validate on."""

import numpy as np
from scipy import sparse

from textnn.data.descriptions import class_descriptions
from textnn.data.examples import Examples
from textnn.text.texts import Texts, joined
from textnn.text.tokens import tokenize

_DRAWS = 100
_FAR = 8.0  # standard deviations; rows from the corpus's own source seldom pass 5
_OWN_SHARE = 0.2  # the weight of the other rows, against the corpus, in a word's probability


def is_other_subject(examples: Examples, corpus: Texts, has_encoder: bool, seed: int) -> bool:
    """Compare the rows with equally small random draws from the corpus.

    Rows on another subject have more words that the corpus lacks, and share more words that are
    rare in it. Descriptions of classes share such words in any case, and with an encoder they need
    not use the corpus's words at all.
    """
    are_descriptions = class_descriptions(examples).all()
    if are_descriptions and has_encoder:
        return False
    words, rows = _words(joined(examples.texts, corpus)), len(examples)
    own, others = words[:rows].sum(axis=0), words[rows:]
    counts, random = others.sum(axis=0), np.random.default_rng(seed)
    draws = (
        others[random.choice(len(corpus), rows, replace=False)].sum(axis=0) for _ in range(_DRAWS)
    )
    usual = np.array([_oddness(drawn, counts - drawn) for drawn in draws])
    unseen, shared = (_oddness(own, counts) - usual.mean(0)) / np.maximum(usual.std(0), 0.005)
    return bool(unseen + shared * (not are_descriptions) > _FAR)


def _words(texts: Texts) -> sparse.csr_array:
    """Mark each text's words, leaving out numbers and punctuation."""
    keys, sizes, is_word = [], [], []
    for tokens in map(tokenize, texts.chunks()):
        keys.append(tokens.keys)
        sizes.append(np.diff(tokens.offsets))
        is_word.append(tokens.chars[tokens.char_offsets[:-1]] >= ord("a"))
    columns = np.unique(np.concatenate(keys), return_inverse=True)[1]
    rows = np.repeat(np.arange(len(texts)), np.concatenate(sizes))
    marks = sparse.coo_array((np.concatenate(is_word), (rows, columns)), (len(texts), len(columns)))
    return marks.tocsr()[:, : columns.max() + 1].astype(np.int32)


def _oddness(own: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """Return two measures of how some rows differ from the corpus, given the word counts of both.

    The first is the share of the rows' words that the corpus lacks. The second is a word's mean
    gain in log-likelihood when the other rows' counts are mixed into those of the corpus.
    """
    total, (used,) = max(own.sum(), 1), own.nonzero()
    own, in_corpus = own[used], corpus[used]
    ratios = (own - 1) / total / ((in_corpus + 0.5) / max(corpus.sum(), 1))
    gains = np.log(1 - _OWN_SHARE + _OWN_SHARE * ratios)
    return np.array([own @ (in_corpus == 0), own @ gains]) / total
