"""The encoder's own tokeniser, which is kept as its compressed JSON."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson


def packed(description: dict[str, Any]) -> np.ndarray:
    """Compress a tokenizer.json, without the padding and the length that it was saved with."""
    plain = orjson.dumps(description | {"padding": None, "truncation": None})
    return np.frombuffer(zlib.compress(plain, 2), np.uint8)


def splitter(tokeniser: np.ndarray) -> Callable[[str], list[int]]:
    """Return a function from a text to its token ids, between the start and end marks."""
    from tokenizers import Tokenizer

    loaded: Any = Tokenizer.from_str(zlib.decompress(tokeniser.data).decode())
    if hasattr(loaded, "compile"):  # from tokenizers 1.0
        loaded = loaded.compile()
    # One text at a time: for a batch, the library would start threads beside ours.
    return lambda text: loaded.encode(text).ids


def whole_words(tokeniser: np.ndarray) -> list[str]:
    """List the pieces that are words, in the order in which the vocabulary ranks them."""
    model = orjson.loads(zlib.decompress(tokeniser.data))["model"]
    vocabulary = model["vocab"]
    if isinstance(vocabulary, dict):
        ranked = sorted(vocabulary, key=vocabulary.__getitem__)
    else:  # pairs of a piece and its log-probability
        ranked = [piece for piece, _ in sorted(vocabulary, key=lambda pair: -pair[1])]
    if not model.get("continuing_subword_prefix"):  # SentencePiece marks the starts instead
        return [piece[1:] for piece in ranked if piece[:1] == "▁" and _is_word(piece[1:])]
    # WordPiece lists every single character first, however rare.
    return sorted(filter(_is_word, ranked), key=lambda word: len(word) == 1 and not word.isascii())


def _is_word(piece: str) -> bool:
    # Vowel signs, as in Hindi and Thai, are not alphanumeric, but may be in an identifier.
    return piece[:1].isalnum() and (piece.isalnum() or piece.isidentifier())
