"""CSV and TSV text to rows of cells."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec, module_from_spec
from itertools import chain
from typing import Any

from textnn.files.reading.decoding import Block, undamaged
from textnn.files.reading.source import RECORD_LIMIT, TOO_LONG, Source
from textnn.support.mentions import Option

Rows = tuple[Sequence[int], Sequence[list[Any]]]  # each row's first line, and its cells

_SINGLE = Option("quote", "'")
SINGLE_QUOTES = f"The cells seem to be in single quotes. Read them with {_SINGLE}"


def _own_csv() -> Any:
    """Load a private copy of the CSV parser, since its field limit is a global setting."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)  # records have a limit of their own
    return module


csv = _own_csv()


class Window:
    """A block's lines that are not yet used. A quoted cell may draw later blocks into it."""

    def __init__(self, block: Block, later: Iterator[Block]) -> None:
        self.lines, self._later = _with_ends(block), later
        self.first = block.numbers.start  # the first line's number

    def onward(self, at: int) -> Iterator[str]:
        """The lines from this place to the file's end."""
        held = range(at, len(self.lines))
        return chain(map(self.lines.__getitem__, held), chain.from_iterable(self._more()))

    def drop(self, count: int) -> None:
        del self.lines[:count]
        self.first += count

    def _more(self) -> Iterator[list[str]]:
        size = 0
        for block in self._later:
            self.lines += (added := _with_ends(block))
            yield added
            if (size := size + len(block.text)) > RECORD_LIMIT:
                raise OverflowError


def _with_ends(block: Block) -> list[str]:
    return io.StringIO(block.text, newline="\n").readlines()


def read_csv(source: Source, blocks: Iterator[Block], dialect: dict[str, Any]) -> Iterator[Rows]:
    rows_are_lines = True  # as they have been so far, which is quicker to parse
    for block in blocks:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows += csv.reader(block.strings() if rows_are_lines else (), strict=True, **dialect)
        if rows_are_lines := len(rows) == len(block.numbers):
            yield undamaged(source, block.numbers, rows)
            continue
        window = Window(block, blocks)
        while window.lines:
            yield undamaged(source, *_row_by_row(source, window, dialect))


def _row_by_row(source: Source, window: Window, dialect: dict[str, Any]) -> Rows:
    rows: list[list[str]] = []
    starts, count, first = [0], len(window.lines), window.first
    while (at := starts[-1]) < count:
        reader = csv.reader(window.onward(at), strict=True, **dialect)
        try:
            for row in reader:
                rows.append(row)
                starts.append(end := at + reader.line_num)
                if end >= count:
                    break
        except csv.Error as error:
            line = window.lines[starts[-1]].rstrip("\r\n")
            source.bad(first + starts[-1], _not_valid(error, line, dialect["delimiter"]), line)
            starts[-1] += 1
        except OverflowError:
            cause = f"{TOO_LONG}. Is a closing quote mark missing?"
            raise source.error(first + starts[-1], cause) from None
    window.drop(starts.pop())
    return [first + start for start in starts], rows


def is_single_quoted(row: list[str]) -> bool:
    """Whether the row seems single-quoted: in every cell, or in one that a separator has split."""
    cells = list(filter(None, map(str.strip, row)))
    marks = [(cell.startswith("'"), cell.endswith("'")) for cell in cells]
    if (True, False) in marks:
        return (False, True) in marks[marks.index((True, False)) :]
    return len(marks) > 1 and set(marks) == {(True, True)}


def _not_valid(error: Exception, line: str, separator: str) -> str:
    if is_single_quoted(line.split(separator)):
        return f"not valid CSV. {SINGLE_QUOTES}"
    cause = f"not valid CSV ({error}). Quote the whole cell, and double its quote marks"
    if '\\"' in line:
        cause += ". A backslash escapes nothing; Spark needs .option('escape', '\"') to write CSV"
    return cause
