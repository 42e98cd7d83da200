"""The text column and the label column where nobody named them: by usual name, else by content."""

from collections import Counter

from textnn.files.reading import names
from textnn.files.reading.cells import NUMBER, are_classes, are_codes, are_flags
from textnn.files.reading.chats import Turns
from textnn.files.reading.head import Head
from textnn.files.reading.names import ANY_LABEL_NAME, folded, is_id_name, predicted
from textnn.files.reading.refusals import no_labels
from textnn.support.mentions import Option

_LABEL_STEPS = ANY_LABEL_NAME | {"annotation", "annotations", "cats", "choices"}


def guess_text(head: Head, free: list[str], labels: list[str]) -> str:
    """Guess the text column.

    In order: the column named text, a chat's user turns, the only column, and the column or nested
    path that looks most like prose.
    """

    def allowed(some: list[str]) -> list[str]:
        some = [name for name in some if not is_id_name(name) and not _is_label_path(name)]
        return [name for name in some if not any(head.overlaps(name, x) for x in labels)]

    free = [name for name in free if name not in predicted(free)]
    flat = [name for name in allowed(free) if not head.holds_records(name)]
    paths = allowed([path for name in free if name not in flat for path in head.paths_in(name)])
    named = [name for name in flat if folded(name) in names.TEXT_NAMES[0]]
    for found in named, allowed(_turns(head, free, "user")), flat * (len(head.names) == 1):
        if len(found) == 1:
            return found[0]
    for some in allowed(free), flat + paths:
        if (best := _most_like_text(head, some)) in flat + paths:
            return best
    raise head.unclear("cannot tell which column holds the text", "text_column")


def _most_like_text(head: Head, some: list[str]) -> str:
    """The one with a usual name, or else the one that is much the longest; "" if there is none."""
    worded = {name: cells for name in some if not are_codes(cells := head.values(name))}
    # A column that is the same in every row, such as a status or a prompt, is not their text.
    varied = {name: own for name, own in worded.items() if len(set(own)) > 1 or not own[1:]}
    worded = varied or {n: own for n, own in worded.items() if folded(n) in names.ANY_TEXT_NAME}
    prose = [name for name, own in worded.items() if len(" ".join(own).split()) >= 3 * len(own)]
    likely = [name for name, cells in worded.items() if not are_classes(cells)] or prose
    # A handful of values that recur are states, unless they have a text's name or no name at all.
    likely = likely or [
        name
        for name, cells in worded.items()
        if len(set(cells)) >= 10 or _last_step(name) in names.ANY_TEXT_NAME or not head.first.named
    ]
    if named := {n for n in [*likely, *prose] if _last_step(n) in names.ANY_TEXT_NAME}:
        return "" if len(named) > 1 else named.pop()
    # In bytes, since a Chinese character says about as much as three Latin letters.
    lengths = {name: len("".join(worded[name]).encode()) / len(worded[name]) for name in likely}
    best, *others = sorted(likely, key=lengths.__getitem__, reverse=True) or [""]
    return "" if any(n in prose or 1.5 * lengths[n] >= lengths[best] for n in others) else best


def named_label(head: Head, free: list[str], text: list[str]) -> list[str]:
    """The one column with a usual name, or else a chat's assistant, or nothing."""
    tiers = [[name for name in free if folded(name) in tier] for tier in names.LABEL_NAMES]
    answers = _turns(head, free, "assistant")
    tiers.append([path for path in answers if not any(head.overlaps(x, path) for x in text)])
    return next((found for found in tiers if len(found) == 1), [])


def guess_label(head: Head, free: list[str], text: list[str]) -> str:
    """Guess the label column: the only one left that is not the text or an id."""
    first = head.first
    if len(head.names) == 1 and not head.paths:
        raise no_labels(first.source, "".join(head.values(head.names[0])[:1]), first.lines[0])
    if ours := predicted(free):
        cause = f"{ours[0]!r} holds a model's predictions, and no column is named as the label"
        advice = f"To take the predictions for the truth, give {Option('label_column', ours[0])}"
        raise head.unclear(cause, "label_column", advice)
    free = [name for name in free if not is_id_name(name)]
    values = {n: head.values(n) for n in free if not any(head.overlaps(x, n) for x in text)}
    likely = [name for name, cells in values.items() if cells and not _are_ids(cells)]
    if len(likely) > 1:
        likely = [name for name in likely if len(set(values[name])) < len(values[name])]
    paths = [path for name in free if head.holds_records(name) for path in head.paths_in(name)]
    rivals = [path for path in paths if _is_label_path(path)]
    if len(likely) == 1 and all(path.startswith(f"{likely[0]}.") for path in rivals):
        return likely[0]
    cause = "cannot tell which column holds the label"
    raise head.unclear(cause, "label_column", _advice(values, rivals))


def _advice(values: dict[str, list[str]], paths: list[str]) -> str:
    if named := [path for path in paths if _last_step(path) in _LABEL_STEPS]:
        return f"Perhaps {Option('label_column', named[0])}"
    numbered = [name for name in values if names.label_stem(name) in ANY_LABEL_NAME]
    flags = [name for name, cells in values.items() if cells and are_flags(Counter(cells))]
    several = max(flags, numbered, key=len)
    return f"To read several, give {Option('label_column', *several)}" if several[1:] else ""


def _turns(head: Head, free: list[str], role: str) -> list[str]:
    paths = [path for name in free for path in head.paths_in(name) if path.endswith(f".{role}")]
    return [path for path in paths if Turns in map(type, head.cells(path))]


def _last_step(path: str) -> str:
    return folded(path.rpartition(".")[2])


def _is_label_path(path: str) -> bool:
    return not _LABEL_STEPS.isdisjoint(folded(path).split("."))


def _are_ids(cells: list[str]) -> bool:
    """Whether the cells are unique ids. Numbers must ascend, or they may be regression targets."""
    if len(cells) < 10 or len(set(cells)) < len(cells):
        return False
    if all(cell.isdecimal() and len(cell) < 30 for cell in cells):
        return cells == sorted(cells, key=int)
    return are_codes(cells) and not all(map(NUMBER.fullmatch, cells))
