"""Messages and progress bars, on standard error."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

from textnn.support.mentions import in_shell

FEWEST_TO_JUDGE = 5  # rows
# Users' text must not move the cursor or recolour the terminal.
_PRINTABLE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")
_PRINTABLE_LINES = {code: " " for code in _PRINTABLE if chr(code) not in "\t\n"}


@dataclass(frozen=True)
class Progress:
    """Tells the user what is happening, unless quiet."""

    quiet: bool = False

    def say(self, message: str) -> None:
        if self.quiet or sys.stderr is None:
            return
        message = printable_lines(in_shell(message))
        with suppress(OSError, ValueError):  # a message that nobody can read is no reason to stop
            if _on_terminal() and (bars := sys.modules.get("tqdm")):
                bars.tqdm.write(message, sys.stderr)  # moves any bar out of the way
            else:
                print(message, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        """Show rate and time left on a terminal; the function yielded adds to the count."""
        if self.quiet or not _on_terminal():
            yield lambda _: None
            return
        from tqdm import tqdm

        with tqdm(desc=title, total=total, unit=unit, unit_scale=True, leave=False) as bar:
            yield bar.update


@dataclass(frozen=True)
class Watched(Progress):
    """Shows no bar, and calls `check` at each step of the work, which it may end by raising."""

    check: Callable[[], object] = field(kw_only=True)

    @contextmanager
    def bar(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        yield lambda _: self.check()


SILENT = Progress(quiet=True)


def _on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


def printable(text: str) -> str:
    return text if text.isprintable() else text.translate(_PRINTABLE)


def printable_lines(text: str) -> str:
    return text.translate(_PRINTABLE_LINES)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percentage(share: float, rows: int) -> str:
    """Show a share of so many rows. Of a very few it is a count, since per cent would mislead."""
    return f"{share:.1%}" if rows >= FEWEST_TO_JUDGE else f"{round(share * rows)} of {rows}"


def some(names: Collection[object], most: int = 5) -> str:
    """List the first few."""
    return ", ".join(map(repr, islice(names, most))) + (", ..." if len(names) > most else "")
