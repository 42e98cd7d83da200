"""Tells whether an encoder knows the language of some texts."""

import numpy as np

from textnn.encoder.encoder import Encoder
from textnn.support.progress import Progress
from textnn.text.splitting import UNSPACED_BIT
from textnn.text.texts import Texts
from textnn.text.tokens import composed, word_keys
from textnn.text.words import commonest_words

_MULTILINGUAL = 60_000  # no vocabulary of a single language has more whole words than this
_SAMPLE_BYTES, _MOST_WORDS = 200_000, 50_000
_SHORT = 3  # ASCII words up to this length are ignored, since any vocabulary may have them
# The least share of words, and of graphemes in scripts without spaces, that a vocabulary covers in
# its own language. The second is higher, since a vocabulary may list single characters of scripts
# that the encoder cannot read.
_OF_WORDS, _OF_CHARACTERS = 0.3, 0.8


def checked_language(encoder: Encoder, texts: Texts, progress: Progress) -> bool:
    if not (is_known := knows_language(encoder, texts)):
        progress.say(
            f"{encoder.name} hardly knows the language of these texts: try --encoder multilingual"
        )
    return is_known


def knows_language(encoder: Encoder, texts: Texts) -> bool:
    """Judge by how much of the text is in the encoder's vocabulary as whole words."""
    if len(vocabulary := encoder.words()) > _MULTILINGUAL:
        return True
    sample = texts[:: 1 + texts.size // _SAMPLE_BYTES]
    tally = commonest_words(sample, _MOST_WORDS, spelled=True)
    words = composed(tally.words)
    counted = [word[0].isalpha() and (len(word) > _SHORT or not word.isascii()) for word in words]
    is_known = np.isin(tally.keys, word_keys(vocabulary))
    expected = np.where(tally.keys & UNSPACED_BIT, _OF_CHARACTERS, _OF_WORDS)
    return bool((tally.counts * counted) @ (is_known - expected) >= 0)
