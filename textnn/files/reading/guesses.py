"""The text column and the label column where nobody named them: by usual name, else by content."""

import re
from collections.abc import Sequence
from shlex import quote

from textnn.files.reading.cells import NUMBER
from textnn.files.reading.header import are_classes
from textnn.files.reading.labels import are_flags
from textnn.files.reading.names import (
    ANY_LABEL_NAME,
    ANY_TEXT_NAME,
    LABEL_NAMES,
    TEXT_NAMES,
    folded,
    is_id_name,
    label_stem,
    predicted,
)
from textnn.files.reading.sample import Sample
from textnn.files.reading.unlabelled import no_labels

# Numbers, dates and times; ASCII codes with a digit; addresses.
_CODE = re.compile(r"[\d\W_TZ]*\d[\d\W_TZ]*|(?=[!-~]*[\d@])[!-~]+|https?://\S+")
_LABEL_STEPS = ANY_LABEL_NAME | {"annotation", "annotations", "cats", "choices"}


def label_flags(names: Sequence[str]) -> str:
    return " ".join(f"--label-column {quote(name)}" for name in names)


def guess_text(sample: Sample, free: list[str]) -> str:
    ours = predicted(free)
    free = [name for name in free if name in sample.columns and name not in ours]
    found = _text_column(sample, free)
    if found is None or sample.holds_records(found):
        found = _text_path(sample, free)
    if found is None:
        raise sample.unclear("cannot tell which column holds the text", "--text-column")
    return found


def _text_column(sample: Sample, free: list[str]) -> str | None:
    if len(named := [name for name in free if folded(name) in TEXT_NAMES[0]]) == 1:
        return named[0]
    free = [n for n in free if not is_id_name(n) and folded(n) not in ANY_LABEL_NAME]
    if len(sample.columns) == len(free) == 1:
        return free[0]
    return _most_like_text(sample, free, [name for name in free if folded(name) in TEXT_NAMES[1]])


def _text_path(sample: Sample, free: list[str]) -> str | None:
    """Look inside the columns that hold records."""
    if not (records := list(filter(sample.holds_records, free))):
        return None
    free = [n for name in free for n in (sample.paths_in(name) if name in records else [name])]
    free = [name for name in free if not is_id_name(name) and not _is_label_path(name)]
    named = [name for name in free if folded(name.rpartition(".")[2]) in ANY_TEXT_NAME]
    return _most_like_text(sample, free, named)


def _most_like_text(sample: Sample, free: list[str], usual: list[str]) -> str | None:
    values = {name: sample.values(name) for name in free}
    worded = {name: cells for name, cells in values.items() if not _are_codes(cells)}
    varied = {name: cells for name, cells in worded.items() if not are_classes(cells)}
    # Where the texts repeat too, length alone has to tell.
    prose = {name: cells for name, cells in worded.items() if _words(cells) >= 3}
    likely = varied or prose or worded
    named = [name for name in likely | prose if name in usual]
    ranked = named or sorted(likely, key=lambda name: -_length(likely[name]))
    if ranked and all(
        not named and name not in prose and 1.5 * _length(likely[name]) < _length(likely[ranked[0]])
        for name in ranked[1:]
    ):
        return ranked[0]
    return None


def guess_label(sample: Sample, free: list[str], conditions: Sequence[str]) -> str:
    """The columns in `conditions` choose rows, so only their name can make them the label."""
    for tier in LABEL_NAMES:
        if len(named := [name for name in free if folded(name) in tier]) == 1:
            return named[0]
    if len(sample.names) == 1:
        first = sample.first
        raise no_labels(first.source, first.lines[0], "".join(sample.values(sample.names[0])[:1]))
    if ours := predicted(free):
        cause = f"{ours[0]!r} holds a model's predictions, and no column is named as the label"
        advice = f"To take the predictions for the truth, give {label_flags(ours[:1])}"
        raise sample.unclear(cause, "--label-column", advice)
    free = [name for name in free if not is_id_name(name) and name not in conditions]
    values = {name: sample.values(name) for name in free}
    likely = [name for name, cells in values.items() if cells and not _are_ids(cells)]
    if len(likely) > 1:
        likely = [name for name in likely if len(set(values[name])) < len(values[name])]
    paths = [path for name in free if sample.holds_records(name) for path in sample.paths_in(name)]
    rivals = [path for path in paths if _is_label_path(path)]
    if len(likely) == 1 and all(path.startswith(f"{likely[0]}.") for path in rivals):
        return likely[0]
    cause = "cannot tell which column holds the label"
    raise sample.unclear(cause, "--label-column", _advice(values, rivals))


def _advice(values: dict[str, list[str]], paths: list[str]) -> str:
    if named := [path for path in paths if _is_label_path(path.rpartition(".")[2])]:
        return f"Perhaps {label_flags(named[:1])}"
    numbered = [name for name in values if label_stem(name) in ANY_LABEL_NAME]
    flags = [name for name, cells in values.items() if cells and are_flags(cells)]
    several = max(flags, numbered, key=len)
    return f"To read several, give {label_flags(several)}" if len(several) > 1 else ""


def _is_label_path(path: str) -> bool:
    return not _LABEL_STEPS.isdisjoint(folded(path).split("."))


def _length(cells: list[str]) -> float:
    # In bytes, since a Chinese character says about as much as three Latin letters.
    return sum(len(cell.encode()) for cell in cells) / len(cells)


def _words(cells: list[str]) -> float:
    return sum(cell.count(" ") + 1 for cell in cells) / len(cells)


def _are_codes(cells: list[str]) -> bool:
    return sum(len(c) < 300 and bool(_CODE.fullmatch(c)) for c in cells) >= 0.9 * len(cells)


def _are_ids(cells: list[str]) -> bool:
    """Codes that never repeat. Numbers count only in rising order: others may be targets."""
    if len(cells) < 10 or len(set(cells)) < len(cells):
        return False
    if all(cell.isdecimal() and len(cell) < 30 for cell in cells):
        return cells == sorted(cells, key=int)
    return _are_codes(cells) and not all(map(NUMBER.fullmatch, cells))
