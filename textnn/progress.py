"""Messages and progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """Tells the user what is happening, unless quiet."""

    quiet: bool = False

    def say(self, message: str) -> None:
        if self.quiet:
            return
        if sys.stderr.isatty() and (bars := sys.modules.get("tqdm")):
            bars.tqdm.write(message, sys.stderr)  # moves any bar out of the way
        else:
            print(message, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        """Show rate and time left on a terminal; the function yielded adds to the count."""
        if self.quiet or not sys.stderr.isatty():
            yield lambda _: None
            return
        from tqdm import tqdm

        with tqdm(desc=title, total=total, unit=unit, unit_scale=True, leave=False) as bar:
            yield bar.update


SILENT = Progress(quiet=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
