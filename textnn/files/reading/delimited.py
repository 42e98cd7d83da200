"""CSV and TSV text to rows of cells."""

import io
from collections.abc import Iterable, Iterator, Sequence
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
    """The lines that have been read and not yet used. A quoted cell may draw more into it."""

    def __init__(self, source: Source, blocks: Iterable[Block]) -> None:
        self._source, self._blocks = source, iter(blocks)
        self.lines: list[str] = []
        self.first = 1  # the first one's number

    def fill(self) -> bool:
        """Whether there are lines left. It waits for input only if it holds none."""
        return bool(self.lines or self._extend())

    def onward(self, at: int) -> Iterator[str]:
        """The lines from this place to the file's end."""
        held = range(at, len(self.lines))
        return chain(map(self.lines.__getitem__, held), chain.from_iterable(self._more()))

    def drop(self, count: int) -> None:
        del self.lines[:count]
        self.first += count

    def _extend(self) -> list[str]:
        block = next(self._blocks, None)
        self.lines += (added := io.StringIO(block and block.text, newline="\n").readlines())
        return added

    def _more(self) -> Iterator[list[str]]:
        size = 0
        while size <= RECORD_LIMIT:
            if not (added := self._extend()):
                return
            yield added
            size += sum(map(len, added))
        raise OverflowError


def read_csv(source: Source, blocks: Iterable[Block], dialect: dict[str, Any]) -> Iterator[Rows]:
    window = Window(source, blocks)
    while window.fill():
        rows: list[list[str]] = []
        starts, count = [0], len(window.lines)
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
                cause = _not_valid(error, line, dialect["delimiter"])
                source.bad(window.first + starts[-1], cause, line)
                starts[-1] += 1
            except OverflowError:
                cause = f"{TOO_LONG}. Is a closing quote mark missing?"
                raise source.error(window.first + starts[-1], cause) from None
        used, first = starts.pop(), window.first
        window.drop(used)
        lines = range(first, first + used) if used == len(rows) else [first + n for n in starts]
        yield undamaged(source, lines, rows)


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
