"""Finds a table's header. A row is taken for one only on evidence that it is not data."""

import re
from collections import Counter
from collections.abc import Sequence

from textnn.files.reading import names
from textnn.files.reading.cells import are_classes, are_codes, is_code, is_prose
from textnn.files.reading.names import folded, is_heading, is_known, is_name
from textnn.files.reading.source import HEAD_ROWS, Source
from textnn.support.mentions import Option

TITLE_ROWS = 20
_NUMBERED = re.compile(r"(\D*)(?:0 \1[1]|1 \1[2])(?: \1\d+)*")  # v1 v2, or pandas' 0 1
_NO_VALUE = {"-", "?", "n/a", "na", "nan", "none", "null", "unknown"}


def find_header(source: Source, lines: Sequence[int], rows: list[list[str]]) -> range:
    """The header's places among a table's first filled rows. Anything above it is a title."""
    if source.options.header == "no":
        return range(0)
    at = _below_titles(lines, rows, source.asked)
    verdict = source.options.header or is_header(rows[at], rows[at + 1 :], source.asked)
    yes, no = Option("header", "yes"), Option("header", "no")
    if verdict is None:
        shown = [cell[:60] for cell in rows[at]]
        raise source.error(lines[at], f"cannot tell whether {shown} is a header. Say {yes} or {no}")
    for last, row in enumerate(rows[at + 1 : at + 3], at + 1):
        if row[0].startswith('{"ImportId":'):  # Qualtrics ends its three header rows so
            return range(at, last + 1)
    if verdict is True and rows[at + 10 :]:
        header, row, *below = rows[at : at + HEAD_ROWS]
        places = range(min(len(header), len(row)))
        coded = [n for n in places if all(is_code("".join(x[n : n + 1])) for x in below[1:])]
        if _is_subheading(header, row, coded):
            if {n for n, cell in enumerate(row) if cell} <= set(coded):  # units, and no text
                return range(at, at + 2)
            cause = f"{[cell[:30] for cell in row[:9]]} looks like a second row of the header"
            raise source.error(lines[at + 1], f"{cause}. Delete it, or for a record, say {yes}")
    return range(at, at + 1 if verdict else at)


def _is_subheading(header: list[str], row: list[str], places: list[int]) -> bool:
    """Whether the row has no number, date or id in the places where every row below it has one."""
    coded = {at: folded(row[at]) for at in places}
    if row == header or any(is_code(cell) or cell in _NO_VALUE for cell in coded.values()):
        return False
    restates = any(
        cell and cell.replace(" ", "") == folded(header[at]) for at, cell in coded.items()
    )
    # Later columns may be blank in any row, but a first one of ids or dates is not.
    return restates or (len(coded) > 1 and (0 in coded or all(coded.values())))


def is_header(row: list[str], below: list[list[str]], asked: set[str]) -> bool | None:
    """Whether `row` is a header, or None if that is unclear."""
    # Files joined with `cat` repeat it, perhaps in another order.
    others = [other for other in below if sorted(other) != sorted(row)]
    under = {c: [x[at] for x in others if any(x[at : at + 1])] for at, c in enumerate(row) if c}
    again = {cell for cell in under if folded(cell) in map(folded, under[cell])}
    coded = {cell for cell in under if under[cell] and are_codes(under[cell])}
    classes = {cell for cell in under if are_classes(under[cell]) and not is_prose(under[cell])}
    worded, is_short = under.keys() - coded, all(map(is_name, row))
    # A usual name counts only if it suits its column. "text" above a column of classes, or "topic"
    # above prose, could be an ordinary value.
    apt = {c for c in under.keys() - again if (c in classes) == (folded(c) in names.ANY_LABEL_NAME)}
    named = {folded(c) for c in under.keys() - again if c in apt or folded(c) != "text"}
    is_numbered = worded and _NUMBERED.fullmatch(" ".join(under))
    if named & {"text", "label", *asked} or _usual(row, asked) > 1 or is_numbered:
        return True
    if not again and any(not is_code(cell) and folded(cell) not in _NO_VALUE for cell in coded):
        return True
    has_usual = any(is_known(cell) and len(under[cell]) != 1 for cell in apt)
    if is_short and (has_usual or (worded and all(map(is_heading, worded)))):
        return None if again else True
    new = [c for c in worded if are_classes(under[c]) and (is_short or not _is_rare(c, under[c]))]
    lone = [c for c in worded if is_prose(under[c]) and is_name(c) and not is_prose([c])]
    is_odd = (new and lone) if row in below else (new or lone)  # short rows of data recur too
    return None if is_odd and not again else False


def _below_titles(lines: Sequence[int], rows: list[list[str]], asked: set[str]) -> int:
    """Return the row that may be the header, skipping any title rows.

    That is the row with the most usual column names, or else the first with enough cells filled.
    """
    filled = [sum(map(bool, row)) for row in rows]
    least = min(2, Counter(filled).most_common(1)[0][0])
    full = [at for at, count in enumerate(filled[:TITLE_ROWS]) if count >= least] or [0]
    at = max([*full, *[0] * (not rows[0][0])], key=lambda at: _usual(rows[at], asked))
    usual, above = _usual(rows[at], asked), {row[0] for row in rows[:at]} - {""}
    if usual > 1 and above.isdisjoint(row[0] for row in rows[at:]):
        return at
    if filled[at] == least and folded("".join(rows[at])) in {"text", *asked}:  # one column
        is_set_off = 0 < at <= 3 and lines[at] > lines[at - 1] + rows[at - 1][0].count("\n") + 1
        return at if is_set_off or all(title.startswith("#") for title in above) else 0
    return at if usual and max(filled[:at], default=0) < filled[at] else full[0]


def _is_rare(cell: str, labels: list[str]) -> bool:
    """Whether the cell is more likely a rare label than a column name: it is in lower case like the
    labels below it, and is not a usual heading for them."""
    heads_labels = is_heading(cell) and cell not in names.TEXT_NAMES[1]
    return cell.islower() and labels[0].islower() and not heads_labels


def _usual(row: list[str], asked: set[str]) -> int:
    return sum(is_known(cell) or folded(cell) in asked for cell in row)
