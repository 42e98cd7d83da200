"""Heuristics that spot a wrong or misread label column.

Each check returns a message with what it saw and the remedy, or None.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from textnn.data.cells import BRACKETS, split_at
from textnn.support.mentions import Option

Counts = dict[str, int]  # the rows of each label

_STRUCTURE = re.compile(r"""\{.*["':].*\}|\[.*["'({].*\]|[\w.]+\((?:['"\[{]|\w+=).*\)""")
_BARE_LIST = re.compile(r"\[[^][]*\]|\{[^{}]*\}")
_DECIMAL = re.compile(r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?(?: ?%)?")
_PUNCTUATION = re.compile(r"[^\w\s'\"()]+|_+| and ")
_WITHIN_NUMBERS = (".", "-", "/", ":")
_WITHIN_NAMES = (" ", "-", "_", ".")
_WITHIN_SOME_NAMES = ("/", "&", ":", ">", " and ")
_SPLITS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation", "eval"}
_LONGEST_CLASS_LIST, _LONGEST_DESCRIBED_LIST = 250, 1000
RARE = 3  # a label with at most this many rows may be a typo


def structure(labels: Collection[str]) -> str | None:
    if all(map(_BARE_LIST.fullmatch, labels)) and (lists := [x for x in labels if "," in x]):
        remedy = f"Split them with {Option('label_separator', ',')}"
        return f"labels such as {some(lists)} are lists. {remedy}"
    found = list(filter(_STRUCTURE.fullmatch, labels))
    if len(found) > len(labels) / 10:
        return (
            f"labels such as {some(found)} are records or lists that cannot be read. "
            "Write them as JSON"
        )
    return None


def data_splits(labels: Collection[str]) -> str | None:
    names = {name.lower() for name in labels}
    if not (_SPLITS.issuperset(names) and names & {"train", "training"}):
        return None
    return (
        f"the labels {some(labels)} name the parts of a data set. "
        f"Give only the training part's folder or files, or choose another {Option('label_column')}"
    )


def joined_lists(labels: Collection[str], suspects: Collection[str]) -> str | None:
    """Whether the suspects among the labels are other labels with a separator between them."""
    marks = Counter(chain.from_iterable(map(_PUNCTUATION.findall, suspects)))
    common = [mark for mark, _ in marks.most_common(20)]
    singly = [character for mark in common if mark != " and " for character in mark]
    pairs = [pair[::-1] for pair in BRACKETS]
    found = {mark: _joined_by(mark, labels, suspects) for mark in [*pairs, *common, *singly, " "]}
    separator = max(found, key=lambda mark: len(found[mark]))
    if not found[separator]:
        return None
    return (
        f"labels such as {some(found[separator])} look like joined lists. "
        f"Split them with {Option('label_separator', separator)}"
    )


def _joined_by(separator: str, labels: Collection[str], suspects: Collection[str]) -> list[str]:
    """Return the suspects that look like lists joined by this separator.

    The evidence is that their parts are mostly labels too, or that there are more combinations than
    different parts.
    """
    split = {name: split_at(separator, name) for name in sorted(suspects)}
    joined = {name: parts for name, parts in split.items() if len(parts) > 1 and all(parts)}
    if separator in _WITHIN_NUMBERS:
        joined = {name: parts for name, parts in joined.items() if not "".join(parts).isdecimal()}
    if not joined:
        return []
    alone = {parts[0] for name in labels if len(parts := split_at(separator, name)) == 1}
    made_of_labels = [name for name, parts in joined.items() if alone.issuperset(parts)]
    count, share = len(made_of_labels), len(made_of_labels) / len(joined)
    if separator in _WITHIN_NAMES:  # "art history" beside "art" and "history" is no list
        is_evident = (count >= 3 and share > 0.9) or (count >= 10 and share >= 0.5)
    else:
        is_evident = count >= (2 if separator in _WITHIN_SOME_NAMES else 1) and share >= 0.5
    if separator in ("|", ";", ",", "#", "><") and not is_evident:
        firsts = {parts[0] for parts in joined.values()}
        others = {part for parts in joined.values() for part in parts[1:]}
        different = len(firsts | others)
        is_evident = len(joined) >= 20 and (len(joined) > 1.5 * different or share > 0.1)
        # In a hierarchy, no name is both a parent and a child.
        is_evident |= len(joined) >= max(3, different) and bool(firsts & others)
    return (made_of_labels or list(joined)) if is_evident else []


def measurements(counts: Counts) -> str | None:
    """Detect labels that are continuous values, such as proportions or measurements.

    Grades such as 3.5 and codes such as 1.10 count as classes.
    """
    written = filter(_DECIMAL.fullmatch, counts)
    numbers = {name: float(name.rstrip("% ").replace(",", ".")) for name in written}
    fractions = [name for name, number in numbers.items() if not number.is_integer()]
    if len(fractions) < 2 or len(numbers) < 0.9 * len(counts):
        return None
    values = [numbers[name] for name in fractions]
    are_codes = len(set(values)) < len(values) or any(re.match(r"0\d", name) for name in numbers)
    digits = max(len(re.split("[.,]", name.rstrip("% "))[-1]) for name in fractions)
    are_shares = max(map(abs, numbers.values())) <= 1 and (len(fractions) >= 5 or digits > 2)
    fill_a_scale = len(fractions) < len(numbers) and max(values) - min(values) <= 10
    are_scattered = sum(counts[name] == 1 for name in numbers) > len(numbers) / 3
    are_many = len(fractions) >= 15 and (fill_a_scale or are_scattered or "%" in fractions[0])
    if are_codes or not (are_shares or are_many or digits > 5):
        return None
    return _numbers(fractions, len(counts))


def nearly_all_different(
    counts: Counts, text_length: float, may_describe: bool = False
) -> str | None:
    """Detect labels that are nearly all unique, as ids or texts are.

    A list of classes with one row each is fine, if it is short and they read like names.
    """
    single = [name for name, count in counts.items() if count == 1]
    if len(single) < max(20, 0.7 * sum(counts.values())):
        return None
    if all(map(_DECIMAL.fullmatch, single)):
        return _numbers(single, len(counts))
    are_codes = len({re.sub(r"[\da-f]*\d[\da-f]*", "", name) for name in single}) < len(single) / 2
    are_texts = sum(map(len, single)) / len(single) > max(text_length, 15) and not may_describe
    are_texts |= sum(name.count(" ") for name in single) >= 4 * len(single)
    longest = _LONGEST_DESCRIBED_LIST if may_describe else _LONGEST_CLASS_LIST
    if not (are_codes or are_texts or len(single) > longest):
        return None
    return (
        f"the {sum(counts.values()):,} rows have {len(counts):,} different labels, such as "
        f"{some(single)}. Choose other columns with {Option('label_column')} and "
        f"{Option('text_column')}"
    )


def _numbers(examples: Sequence[str], count: int) -> str:
    are_plain = not any("," in name or "%" in name for name in examples)
    return (
        f"the labels are {count:,} different numbers, such as {some(examples)}. "
        f"{'Predict' if are_plain else 'Write them like 3.5 and predict'} a number "
        f"with {Option('task', 'regression')}"
    )


def whole_files(texts: Sequence[str], rows_per_class: float) -> str | None:
    """Whether each of a class's few "texts" is a list of texts, one on each line."""
    fewest = 5 * rows_per_class**2  # the more rows a class has, the less likely they are files
    # A text with many blank lines is prose in paragraphs, not a list.
    lines = [text.count("\n") + 1 for text in texts if text.count("\n\n") <= text.count("\n") / 20]
    if sum(count >= fewest for count in lines) <= len(texts) / 2:
        return None
    return (
        f"each label has few texts, of up to {max(lines):,} lines. If each line is a text, give "
        "it a row of its own, or keep each label's files in a folder of its name and give "
        f"{Option('input_format', 'text')}"
    )


def likely_gaps(counts: Counts) -> str | None:
    """Detect a label such as "nan" or "NULL", which may just mark a missing value."""
    found = [name for name in counts if name in ("nan", "NaN", "NULL", "null")]
    if {"-1", "0", "1", "2"} <= counts.keys() and "-2" not in counts:  # Hugging Face's "no label"
        found.append("-1")
    if not found:
        return None
    return f"{some(found)} is learned as a class. If it marks rows with no label, empty those cells"


def likely_typos(counts: Counts) -> str | None:
    """Rare labels that are one letter away from a common one, or a full stop away from any."""
    common = {
        variant: name
        for name, count in sorted(counts.items(), key=lambda item: item[1])
        if count >= 10
        for variant in _one_letter_less(name)
    }
    found = []
    for name in (name for name, count in counts.items() if count <= RARE):
        near = [common[variant] for variant in _one_letter_less(name) if variant in common]
        usual = max((x for x in near if _is_slip(name, x)), key=counts.__getitem__, default=name)
        is_punctuated = name != unpunctuated(name) in counts
        usual = unpunctuated(name) if is_punctuated else usual
        if is_punctuated or counts[usual] >= 10 * counts[name]:
            found.append(f"{name!r} ({counts[name]}) beside {usual!r} ({counts[usual]:,})")
    if not found:
        return None
    return f"Labels that may be typos, with their rows: {', '.join(found[:5])}" + (
        f" and {len(found) - 5:,} more" if found[5:] else ""
    )


def unpunctuated(name: str) -> str:
    """Strip trailing punctuation, unless the label is nothing else."""
    return name.rstrip(" .,;:!。，") or name


def _one_letter_less(name: str) -> list[str]:
    """Two names share one of these if a letter was added, dropped, changed or moved."""
    letters = "".join(filter(str.isalnum, name))
    if not 4 <= len(letters) <= 100:
        return []
    return [letters, *(letters[:at] + letters[at + 1 :] for at in range(len(letters)))]


def _is_slip(name: str, usual: str) -> bool:
    """Rule out other numbers, and two changed letters."""
    if re.findall(r"\d+", name) != re.findall(r"\d+", usual):
        return False
    changed = sum(a != b for a, b in zip(name, usual, strict=False))
    return len(name) != len(usual) or changed == 1 or sorted(name) == sorted(usual)


def some(names: Iterable[str]) -> str:
    """A few labels, to show in a message."""
    return ", ".join(repr(name[:60]) for name in islice(names, 3))
