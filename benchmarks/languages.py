"""Generated texts in many scripts, whose words come as often as wordfreq says that they do.

No text occurs twice, and a model that is trained on a few thousand meets many new words.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from benchmarks.inputs import tokenised, write_lines

SCRIPTS = {
    "ru": "Cyrillic",
    "ar": "Arabic",
    "hi": "Devanagari",
    "zh": "Chinese",
    "ja": "Japanese",
    "ko": "Korean",
    "tr": "accented Latin",
}
_CLASSES, _TELLING = 6, 0.15  # the share of a text's words that go with its class
_STOPS = {"zh": "。，", "ja": "。、", "hi": "।,", "ar": ".،"}
_SENTENCE = 12  # words, on average


def write(folder: Path, language: str, words: int, training: int, size: float) -> None:
    """Write train.tsv, and `size` bytes of other texts as `inputs.repeat_texts` does."""
    folder.mkdir(parents=True, exist_ok=True)
    found = _texts(language, words)
    rows = (f"c{label}\t{text}" for label, text, _ in islice(found, training))
    write_lines(folder / "train.tsv", ["label\ttext", *rows])
    with ExitStack() as stack:
        raw, split, *halves = (
            stack.enter_context((folder / f"many.{ending}").open("wb"))
            for ending in ("txt", "tokens", "0", "1")
        )
        for number, (_, text, tokens) in enumerate(found):
            size -= raw.write(f"{text}\n".encode())
            for file in split, halves[number % 2]:
                file.write(f"{tokens}\n".encode())
            if size <= 0:
                return


def _texts(language: str, words: int) -> Iterator[tuple[int, str, str]]:
    """Yield labels, and their texts as written and as tokenised for the peers."""
    import numpy as np
    from wordfreq import get_frequency_dict

    listed, random = get_frequency_dict(language), np.random.default_rng(0)
    reach = np.cumsum(list(listed.values()))
    stop, comma = tuple(_STOPS.get(language, ".,"))
    space = "" if language in ("zh", "ja") else " "
    # A word may open a sentence, or come before a comma. Korean's list has parts of words.
    forms = [f"{word}{space}" for word in listed]
    forms += [f"{word}{stop}{space}" for word in listed] + [f"{word}{comma} " for word in listed]
    forms += [f"{word.capitalize()}{space}" for word in listed] + list(listed)
    written = np.array(forms, object)
    is_part = np.arange(len(forms)) >= 4 * len(listed)
    split = np.array(
        [tokenised(x) + " " * (not part) for x, part in zip(forms, is_part, strict=True)], object
    )
    while True:
        shape = 200_000 // words, words
        ranks = reach.searchsorted(random.random(shape) * reach[-1])
        labels = random.integers(_CLASSES, size=(len(ranks), 1))
        ranks += (random.random(shape) < _TELLING) * (labels - ranks % _CLASSES)
        kinds = random.integers(_SENTENCE, size=shape)
        kinds = np.where(kinds < 3, kinds, 4 * (language == "ko") * (kinds > _SENTENCE / 2))
        kinds[np.roll(kinds == 1, 1, 1)] = 3
        places = ranks.clip(max=len(listed) - 1) + kinds * len(listed)
        texts, tokens = (map("".join, own[places].tolist()) for own in (written, split))
        yield from zip(labels[:, 0].tolist(), texts, tokens, strict=True)
