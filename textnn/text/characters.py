"""Builds characters.npz, the tokeniser's frozen view of Unicode 14.

Python's own tables differ by version, and a stored model must split text the same everywhere.
To rebuild, run `python -m textnn.text.characters` under Python 3.11, and raise the tokeniser's
version if the result differs.
"""

import unicodedata

import numpy as np

from textnn.text import tokens

UNICODE_VERSION = "14.0.0"

_PLAIN = str.maketrans(
    dict.fromkeys("‘’‚‛′ʼ´`‹›", "'")
    | dict.fromkeys("“”„‟″«»", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | {"İ": "i", "⁄": "/", "\u200b": " ", "\u0640": ""}  # zero-width space, Arabic stretching
)
_UNSPACED = [
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x9FFF),  # kana, Han
    (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
]
_VARIATION_SELECTORS = [(0xFE00, 0xFE0F), (0xE0100, 0xE01EF)]
_SKIN_TONES = [(0x1F3FB, 0x1F3FF)]
_FLAG_LETTERS = [(0x1F1E6, 0x1F1FF)]
_JOINER = "\u200d"


def _within(char: str, ranges: list[tuple[int, int]]) -> bool:
    return any(low <= ord(char) <= high for low, high in ranges)


def _folded(char: str) -> str:
    invisible = unicodedata.category(char) == "Cf" and char not in (_JOINER, "\u200b")
    if invisible or _within(char, _VARIATION_SELECTORS):
        return ""
    for _ in range(2):  # decomposing can reveal capitals, and folding can compose
        char = unicodedata.normalize("NFKD", char.translate(_PLAIN).casefold())
    return char.translate(_PLAIN)


def _kind(char: str) -> int:
    category = unicodedata.category(char)
    if char == _JOINER:
        return tokens.JOINER
    if char == "'":
        return tokens.APOSTROPHE
    if category[0] == "Z" or category in ("Cc", "Cs"):
        return tokens.SPACE
    if category[0] == "M" or _within(char, _SKIN_TONES):
        return tokens.MARK
    if category[0] == "L" and _within(char, _UNSPACED):
        return tokens.UNSPACED
    if category[0] in "LN":
        return tokens.LETTER
    return tokens.FLAG if _within(char, _FLAG_LETTERS) else tokens.SYMBOL


def build() -> dict[str, np.ndarray]:
    """Return the run-length coded entries, and the foldings that they point into."""
    if unicodedata.unidata_version != UNICODE_VERSION:
        raise RuntimeError(f"the table is defined by Unicode {UNICODE_VERSION}: use Python 3.11")
    entries = np.full(0x110000, tokens.SYMBOL, np.uint32)
    foldings = [0]
    for code in range(len(entries)):
        char = chr(code)
        if unicodedata.category(char) in ("Cn", "Co"):
            continue
        entries[code] = _kind(char) | unicodedata.combining(char) << tokens.ORDER_SHIFT
        if (folded := _folded(char)) != char:
            entries[code] |= len(foldings) << tokens.FOLDING_SHIFT
            foldings += [len(folded), *map(ord, folded)]
    starts = np.flatnonzero(np.diff(entries, prepend=~entries[0]))
    return {
        "entries": entries[starts],
        "runs": np.diff(starts, append=len(entries)).astype(np.int32),
        "foldings": np.array(foldings, np.uint32),
    }


if __name__ == "__main__":
    np.savez_compressed(tokens.TABLE_PATH, allow_pickle=False, **build())
