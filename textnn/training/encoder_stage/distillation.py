"""Distils static word vectors from an encoder, for a model that will not include the encoder."""

import numpy as np

from textnn.encoder.encoder import Encoder
from textnn.support.progress import Progress
from textnn.support.threads import cores
from textnn.text.texts import Texts
from textnn.text.tokens import composed, word_keys
from textnn.text.words import commonest_words
from textnn.training.word_vectors import MAX_SPARE_NUMBERS, Standing, Vectors
from textnn.vectors.formats import WordVectors

WIDTH = 256
MAX_TRAINING_WORDS = 30_000


def distilled_vectors(
    encoder: Encoder, texts: Texts, knows_language: bool, progress: Progress
) -> Vectors:
    """Encode each word alone, and keep the principal components."""
    own = commonest_words(texts, MAX_TRAINING_WORDS, spelled=True)
    words = encoder.words()[: MAX_SPARE_NUMBERS // WIDTH] + composed(own.words)
    keys, firsts = np.unique(word_keys(words), return_index=True)
    words = [words[at] for at in np.sort(firsts[keys != 0])]
    with progress.bar("encoding", len(words), " words") as advance:
        table = encoder.encode(words, cores(), advance)
    table -= table.mean(0)
    directions = np.linalg.eigh((table.T @ table).astype(float))[1][:, ::-1][:, :WIDTH]
    progress.say(f"Word vectors: {len(words):,} words drawn from {encoder.name}")
    vectors = WordVectors(words, table @ directions.astype(np.float32))
    standing = Standing.TRUSTED if knows_language else Standing.DOUBTED
    return Vectors(encoder.name, vectors, {"words": len(words)}, standing, "Try another --encoder")
