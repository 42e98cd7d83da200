"""CSV text to rows of cells."""

import io
from collections.abc import Sequence
from importlib.util import find_spec, module_from_spec
from itertools import accumulate, islice
from typing import Any

from textnn.files.reading.cells import GUARDED, unguard
from textnn.files.reading.source import Source


def _own_csv() -> Any:
    """The standard parser, loaded afresh: the limit on a cell in `csv` belongs to the host."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)  # records have a limit of their own
    return module


csv = _own_csv()


def physical_lines(text: str) -> list[str]:
    """With their ends, which are line feeds only."""
    return io.StringIO(text, newline="\n").readlines()


def parse_csv(
    source: Source, dialect: dict[str, Any], first: int, text: str, last: bool
) -> tuple[Sequence[int], Sequence[list[str]], str]:
    is_guarded = GUARDED.search(text)
    if source.suits_kernels(text) and not (is_guarded or last or dialect["skipinitialspace"]):
        from textnn.files.reading.quick import delimited_rows

        if quickly := delimited_rows(first, text, dialect["delimiter"], dialect["quotechar"]):
            return quickly
    # The parser reaches the added blank line within a row only if a quoted cell is still open.
    physical = physical_lines(text + "\n")
    count, done = len(physical) - 1, 0
    lines: list[int] = []
    rows: list[list[str]] = []
    while done < count:
        reader = csv.reader(islice(physical, done, None), strict=True, **dialect)
        found: list[list[str]] = []
        fault = None
        try:
            found.extend(reader)  # keeps the rows before a fault
            found.pop()
        except csv.Error as error:
            fault = error
        is_open = done + reader.line_num > count
        starts = _starts(first + done, found, count - done)
        lines += starts[:-1]
        rows += found
        done = starts[-1] - first
        if fault is None or (is_open and not last):
            break
        cause = f"not valid CSV ({fault}). Quote the whole cell, and double its quote marks"
        if '\\"' in physical[done]:
            cause += (
                ". A backslash escapes nothing; Spark needs .option('escape', '\"') to write CSV"
            )
        source.bad(first + done, cause, physical[done].rstrip("\r\n"))
        done += 1
    if is_guarded:
        rows = [list(map(unguard, row)) for row in rows]
    return lines, rows, "".join(physical[done:count])


def _starts(first: int, rows: list[list[str]], line_count: int) -> Sequence[int]:
    """The line on which each row starts, and then the line after the last."""
    if len(rows) == line_count:
        return range(first, first + line_count + 1)
    return list(accumulate(("".join(row).count("\n") + 1 for row in rows), initial=first))
