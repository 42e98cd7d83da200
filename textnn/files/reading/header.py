"""Which row of a table is its header. A row is dropped only on evidence that it is no data."""

import re
from collections import Counter
from collections.abc import Sequence

from textnn.files.reading.cells import NUMBER
from textnn.files.reading.names import (
    ANY_LABEL_NAME,
    ANY_TEXT_NAME,
    LABEL_NAMES,
    folded,
    is_id_name,
    is_known,
)
from textnn.files.reading.source import Source

SAMPLE_ROWS = 200
TITLE_ROWS = 20
_TITLE_LINES = 3  # over one column, where more rows are likelier texts
_SERIAL = re.compile(r"[A-Za-z#_-]{0,10}\d[\w-]{0,40}")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T]\d.{0,30})?")
_NAME = re.compile(r"[^\s.?!。？！，]{0,30}(?:[ .][^\s.?!]{1,20}){0,2}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[^\W\d_]+")
_NO_NUMBER = {"-", "n/a", "na", "nan", "none", "null", "unknown"}
# Words that head a column of prose, and one of classes. Either alone could be a text or a label.
_PROSE_WORDS = ANY_TEXT_NAME | (
    {"abstract", "answer", "article", "caption", "complaint", "data", "desc", "details", "doc"}
    | {"email", "example", "excerpt", "issue", "narrative", "news", "note", "notes", "paragraph"}
    | {"passage", "phrase", "post", "problem", "prompt", "remarks", "reply", "request", "response"}
    | {"reviews", "sentences", "snippet", "statement", "story", "summary", "ticket", "transcript"}
    | {"tweets", "txt", "utterances", "verbatim"}
)
_CLASS_WORDS = ANY_LABEL_NAME | (
    {"area", "author", "code", "department", "dept", "domain", "emotion", "flag", "genre", "group"}
    | {"kind", "lang", "language", "level", "output", "polarity", "priority", "product", "queue"}
    | {"rating", "reason", "section", "severity", "source", "status", "team", "type", "verdict"}
)


def is_name(cell: str) -> bool:
    """Whether the cell is short enough for a column's name, and no sentence."""
    return bool(_NAME.fullmatch(cell.strip()))


def find_header(
    source: Source, lines: Sequence[int], sample: list[list[str]], asked: set[str]
) -> int | None:
    """The header's place among the rows. Anything above it is a title."""
    if source.options.header == "no":
        return None
    filled = [sum(map(bool, row)) for row in sample]
    usual = Counter(filled).most_common(1)[0][0]
    if usual == 1 and (titles := _titles_over_one_column(lines, sample, asked)):
        return titles
    if (at := _named_row(sample, filled, usual, asked)) is not None:
        chosen = {folded(str(name)) for name in source.options.text_column}
        verdict = _names_hold(sample[at], sample[at + 1 :], asked, chosen)
    else:
        at = next((at for at, n in enumerate(filled[:TITLE_ROWS]) if n >= min(usual, 2)), 0)
        verdict = _differs_from_data(sample[at], sample[at + 1 :])
    if verdict or source.options.header:
        return at
    if verdict is None:
        cause = f"cannot tell whether {sample[at]} is a header. Say --header yes or --header no"
        raise source.error(lines[at], cause)
    return None


def is_plainly_header(row: list[str], asked: set[str]) -> bool:
    """Whether the row shows it alone, without the rows below."""
    return _names_columns(row, asked) and bool(_names_hold(row, [], asked, set()))


def _names_columns(row: list[str], asked: set[str]) -> bool:
    names = set(map(folded, row))
    if names & asked or names & ANY_LABEL_NAME or "text" in names:
        return True
    # "question" or "comment" could also be a label, beside its text.
    known = sum(map(is_known, row))
    return known > any(cell.count(" ") > 1 for cell in row) and all(map(is_name, row))


def _named_row(
    sample: list[list[str]], filled: list[int], usual: int, asked: set[str]
) -> int | None:
    """The first row with a usual name in it that is not a title."""
    for at, row in enumerate(sample[:TITLE_ROWS]):
        certain = _is_certain(row, asked)
        above = sample[:at]
        if at and not (max(filled[:at]) < filled[at] or (certain and not _recur(above, sample))):
            continue
        if _names_columns(row, asked) and (certain or not _recur([row], sample)):
            is_title = filled[at] == 1 < usual and any(
                _names_columns(below, asked) for below in sample[at + 1 : at + 5] if below != row
            )
            if not is_title:
                return at
    return None


def _titles_over_one_column(lines: Sequence[int], sample: list[list[str]], asked: set[str]) -> int:
    """How many. They are as wide as the rest, so a blank line or `#` must set them off."""
    for at, row in enumerate(sample[:TITLE_ROWS]):
        if folded("".join(row)) in asked | {"text"}:
            above = ["".join(title) for title in sample[:at]]
            if all(title.startswith("#") for title in above):
                return at
            after_blank = lines[at] > lines[at - 1] + above[-1].count("\n") + 1
            return at if after_blank and at <= _TITLE_LINES else 0
    return 0


def _is_certain(row: list[str], asked: set[str]) -> bool:
    return sum(is_known(cell) or folded(cell) in asked for cell in row) > 1


def _names_hold(
    row: list[str], body: list[list[str]], asked: set[str], chosen: set[str]
) -> bool | None:
    """Whether a row with a usual name is a header; None if the name could be a rare label."""
    names, columns = set(map(folded, row)), _columns(row, body)
    sure = chosen | LABEL_NAMES[0] | (asked - ANY_TEXT_NAME)
    if _is_certain(row, asked) or names & sure or any(map(is_id_name, filter(is_name, row))):
        return True
    prose = [
        cell
        for cell, cells in zip(row, columns, strict=True)
        if is_prose(cells) or not (cells or is_name(cell))
    ]
    if not prose or _stands_out(row, columns):
        return True
    are_titles = all(
        is_name(cell) and (" " not in cell or folded(cell.split()[-1]) in _PROSE_WORDS)
        for cell in prose
    )
    return True if names & ANY_LABEL_NAME and are_titles else None


def _differs_from_data(row: list[str], body: list[list[str]]) -> bool | None:
    """Whether a row without a usual name is a header all the same; None if it could be either."""
    columns = _columns(row, body)
    numbered = [cell for cell in row if cell] == list(map(str, range(sum(map(bool, row)))))
    if numbered and sum(map(bool, row)) > 1 and not all(map(are_numbers, columns)):
        return True  # pandas numbers unnamed columns
    if not body or row in body or _recur([row], body) or any(map(NUMBER.fullmatch, row)):
        return False
    if not all(map(is_name, row)):
        return False
    if _word_over_numbers(row, columns):
        return True
    has_classes = any(map(are_classes, columns))
    much_shorter = any(
        len(cells) >= (2 if len(row) > 1 else 4)
        and sum(len(other) <= 1.5 * len(cell) for other in cells) <= len(cells) / 5
        for cell, cells in zip(row, columns, strict=True)
        if cell and " " not in cell and len(set(cells)) > 1
    )
    # A rare label beside a one-word text looks just the same, so there must be a further sign.
    if has_classes and much_shorter and _stands_out(row, columns):
        return True
    return None if has_classes or much_shorter else False


def _stands_out(row: list[str], columns: list[list[str]]) -> bool:
    """Whether the row shows something that a row of data would not."""
    pairs = [(cell, cells) for cell, cells in zip(row, columns, strict=True) if cell and cells]
    if _word_over_numbers(row, columns):
        return True
    names_class = any(_words(cell) & _CLASS_WORDS for cell, cells in pairs if not is_prose(cells))
    prose_words = _PROSE_WORDS if names_class else ANY_TEXT_NAME
    if any(_words(cell) & prose_words for cell, cells in pairs if is_prose(cells)):
        return True
    stems = {cell.rstrip("0123456789") for cell, _ in pairs}
    is_series = len(stems) == 1 < len(pairs) and stems.isdisjoint(row)  # v1, v2
    if is_series or set(map(folded, row)) == {"x", "y"}:
        return True
    cases = {_letter_case(cell) for cell, _ in pairs}
    return len(cases) == 1 and any(
        are_classes(cells) and cases.isdisjoint(map(_letter_case, cells)) for _, cells in pairs
    )


def _words(cell: str) -> set[str]:
    """The parts of a name such as `reviewText` or `raw_input`."""
    return set(map(folded, _WORD.findall(cell))) if is_name(cell) and " " not in cell else set()


def _word_over_numbers(row: list[str], columns: list[list[str]]) -> bool:
    return any(
        are_numbers(cells) and not (_SERIAL.fullmatch(cell) or _DATE.fullmatch(cell))
        for cell, cells in zip(row, columns, strict=True)
        if cell and folded(cell) not in _NO_NUMBER and not NUMBER.fullmatch(cell)
    )


def _columns(row: list[str], body: list[list[str]]) -> list[list[str]]:
    """The filled cells under each of the row's."""
    return [[other[at] for other in body if any(other[at : at + 1])] for at in range(len(row))]


def _recur(rows: list[list[str]], sample: list[list[str]]) -> bool:
    """Whether a cell of these rows is found again in its column, as a label is."""
    cells = {(at, cell) for row in rows for at, cell in enumerate(row) if cell}
    return any(cells.intersection(enumerate(other)) for other in sample if other not in rows)


def are_numbers(cells: list[str]) -> bool:
    """Also true of dates, and of serial codes such as T-1001."""
    serial = len(set(cells)) == len(cells) > 3 and all(map(_SERIAL.fullmatch, cells))
    return serial or (bool(cells) and all(NUMBER.fullmatch(c) or _DATE.fullmatch(c) for c in cells))


def are_classes(cells: list[str]) -> bool:
    return 0 < len(set(cells)) <= len(cells) / 2


def is_prose(cells: list[str]) -> bool:
    """Several words a cell, or as long as that in a script without spaces."""
    return sum(" " in cell or len(cell.encode()) > 40 for cell in cells) > len(cells) / 2


def _letter_case(cell: str) -> tuple[bool, bool]:
    return cell[:1].isupper(), cell.isupper()
