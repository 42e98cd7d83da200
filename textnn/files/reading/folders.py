"""The files in a folder, and those that each hold one text."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from textnn.files.paths import is_clutter
from textnn.files.reading.batch import Batch
from textnn.files.reading.decoding import decoded, undamaged
from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, TOO_LONG, Source


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in a fixed order, less what file managers and jobs leave there."""
    return [path for path in sorted(folder.iterdir()) if not is_clutter(path.name)]


def files_under(folder: Path) -> Iterator[Path]:
    for entry in entries(folder):
        yield from files_under(entry) if entry.is_dir() else [entry]


def read_documents(folder: Path, sources: Iterable[Source]) -> Iterator[Batch]:
    """Each file is one record, numbered by its place in the folder."""
    lines: list[int] = []
    rows: list[list[str]] = []

    def batch() -> Batch:
        texts = [row[1] for row in rows]
        return Batch(
            str(folder), lines, texts, format="folder", columns=["file", "text"], rows=rows
        )

    size = 0
    for number, source in enumerate(sources, 1):
        text = ""
        for _, piece in decoded(source):
            text += piece
            if len(text) > RECORD_LIMIT:
                raise source.error(1, f"{TOO_LONG}. Split it into several files")
        for sound in undamaged(source, [1], [text.replace("\r\n", "\n").strip("\n")])[1]:
            lines.append(number)
            rows.append([source.name, sound])
        if (size := size + len(text)) >= BATCH_SIZE:
            yield batch()
            lines, rows, size = [], [], 0
    yield batch()
