"""The encoder's own tokeniser, which is kept as its compressed JSON."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orjson


def packed(description: dict[str, Any]) -> np.ndarray:
    """Compress a tokenizer.json, without the padding and the length that it was saved with."""
    plain = orjson.dumps(description | {"padding": None, "truncation": None})
    return np.frombuffer(zlib.compress(plain, 2), np.uint8)


def splitter(tokeniser: np.ndarray, threaded: bool) -> Callable[[list[str]], list[list[int]]]:
    """Return a function from texts to their token ids, between the start and end marks."""
    from tokenizers import Tokenizer

    loaded: Any = Tokenizer.from_str(zlib.decompress(tokeniser.data).decode())
    if hasattr(loaded, "compile"):  # from tokenizers 1.0
        loaded = loaded.compile()
    # `encode_batch` starts its own threads, which would compete with those that run the encoder.
    encode = loaded.encode_batch if threaded else partial(map, loaded.encode)
    return lambda texts: [encoding.ids for encoding in encode(texts)]


def cut(ids: list[int], limit: int) -> list[int]:
    return ids if len(ids) <= limit else ids[: limit - 1] + ids[-1:]


def joined(segments: list[list[int]], limit: int) -> list[int]:
    """Join segments under one start mark, each with its end mark. The longest are cut first."""
    start, end = segments[0][0], segments[0][-1]
    # A text may contain the end token literally. Drop it, so that it starts no new segment.
    inner = [[token for token in ids[1:] if token != end] for ids in segments]
    room = limit - 1 - len(inner)
    for done, tokens in enumerate(sorted(inner, key=len)):
        del tokens[max(room, 0) // (len(inner) - done) :]
        room -= len(tokens)
    return cut([start, *(token for tokens in inner for token in (*tokens, end))], limit)


def whole_words(tokeniser: np.ndarray) -> list[str]:
    """List the pieces that are words, in the order in which the vocabulary ranks them."""
    model = orjson.loads(zlib.decompress(tokeniser.data))["model"]
    vocabulary = model["vocab"]
    if isinstance(vocabulary, dict):
        ranked = sorted(vocabulary, key=vocabulary.__getitem__)
    else:  # pairs of a piece and its log-probability
        ranked = [piece for piece, _ in sorted(vocabulary, key=lambda pair: -pair[1])]
    # Without a prefix for continuing pieces, the vocabulary marks the starts of words.
    if not model.get("continuing_subword_prefix"):
        words = [piece[1:] for piece in ranked if piece[:1] == "▁"]
        # Byte-level BPE spells all but ASCII in a code of its own.
        words = words or [piece[1:] for piece in ranked if piece[:1] == "Ġ" and piece[1:].isascii()]
        return list(filter(_is_word, words))
    # WordPiece lists every single character first, however rare.
    return sorted(filter(_is_word, ranked), key=lambda word: len(word) == 1 and not word.isascii())


def _is_word(piece: str) -> bool:
    # Vowel signs, as in Hindi and Thai, are not alphanumeric, but may be in an identifier.
    return piece[:1].isalnum() and (piece.isalnum() or piece.isidentifier())
