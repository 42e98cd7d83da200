"""The tokeniser's frozen view of Unicode 14, and how characters.npz is built.

Python's own tables differ by version, and a stored model must split text the same everywhere.
To rebuild, run `python -m textnn.text.characters` under Python 3.11, and raise the tokeniser's
version if the result differs.
"""

import unicodedata
from pathlib import Path

import numpy as np

UNICODE_VERSION = "14.0.0"
TABLE_PATH = Path(__file__).with_name("characters.npz")

# A character's entry packs its kind, its combining order, and where its folding is, or 0 if it
# folds to itself. A folding is a count, and then so many characters.
SPACE, LETTER, MARK, SYMBOL, UNSPACED, APOSTROPHE, JOINER, FLAG = KINDS = range(8)
ORDER_SHIFT, FOLDING_SHIFT = 4, 12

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


def stored_table() -> tuple[np.ndarray, np.ndarray]:
    """Return every character's entry, and the foldings, with room to read past the last."""
    with np.load(TABLE_PATH) as stored:
        entries, foldings = np.repeat(stored["entries"], stored["runs"]), stored["foldings"]
    return entries, np.concatenate([[1], foldings[1:], [0] * 4]).astype(np.uint32)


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
        return JOINER
    if char == "'":
        return APOSTROPHE
    if category[0] == "Z" or category in ("Cc", "Cs"):
        return SPACE
    if category[0] == "M" or _within(char, _SKIN_TONES):
        return MARK
    if category[0] == "L" and _within(char, _UNSPACED):
        return UNSPACED
    if category[0] in "LN":
        return LETTER
    return FLAG if _within(char, _FLAG_LETTERS) else SYMBOL


def build() -> dict[str, np.ndarray]:
    """Return the run-length coded entries, and the foldings that they point into."""
    if unicodedata.unidata_version != UNICODE_VERSION:
        raise RuntimeError(f"the table is defined by Unicode {UNICODE_VERSION}: use Python 3.11")
    entries = np.full(0x110000, SYMBOL, np.uint32)
    foldings = [0]
    for code in range(len(entries)):
        char = chr(code)
        if unicodedata.category(char) in ("Cn", "Co"):
            continue
        entries[code] = _kind(char) | unicodedata.combining(char) << ORDER_SHIFT
        if (folded := _folded(char)) != char:
            entries[code] |= len(foldings) << FOLDING_SHIFT
            foldings += [len(folded), *map(ord, folded)]
    starts = np.flatnonzero(np.diff(entries, prepend=~entries[0]))
    return {
        "entries": entries[starts],
        "runs": np.diff(starts, append=len(entries)).astype(np.int32),
        "foldings": np.array(foldings, np.uint32),
    }


if __name__ == "__main__":
    np.savez_compressed(TABLE_PATH, allow_pickle=False, **build())
