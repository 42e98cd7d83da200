"""Texts and labels, from files or from Python, as the reader's batches."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from textnn.files.reading import Batch, LabelOptions, Reader, total_bytes
from textnn.files.reading.frames import as_records
from textnn.files.reading.options import NO_LEEWAY, Leeway
from textnn.files.stores import expanded
from textnn.model.inputs import as_batch
from textnn.support.errors import TextnnError
from textnn.support.progress import Progress
from textnn.text.strings import as_list

_BATCH_TEXTS = 2000


class Files(tuple[str, ...]):
    """File names from the command line. Unlike Python callers' Paths, they may be URLs or `-`."""


def as_files(given: Any) -> list[str] | None:
    """Return the files that an argument names, or None if it holds texts."""
    if isinstance(given, Files):
        return list(given)
    paths = given if isinstance(given, list | tuple) else [given]
    if paths and all(isinstance(path, os.PathLike) for path in paths):
        return expanded(map(os.fspath, paths))
    return None


def text_batches(
    texts: Any,
    reader: Reader,
    progress: Progress,
    trained: tuple[str, ...] = (),
    is_corpus: bool = False,
    by: str | None = None,
) -> Iterator[Batch]:
    if (files := as_files(texts)) is not None:
        return _tracked(reader.texts(files, trained, is_corpus, by), reader, files, progress)
    return reader.texts(_in_batches(texts), trained, by=by)


def _in_batches(texts: Any) -> Iterator[Batch]:
    if records := as_records(texts):
        yield records
        return
    # A generator may hold more than memory does.
    rest, first = texts if isinstance(texts, Iterator) else iter(as_list(texts, "texts")), 0
    while some := list(islice(rest, _BATCH_TEXTS)):
        yield replace(as_batch(some), lines=range(first, first := first + len(some)))


def labelled_batches(
    texts: Any,
    labels: Any,
    reader: Reader,
    labelling: LabelOptions,
    progress: Progress,
    trained: tuple[tuple[str, ...], tuple[str, ...]] = ((), ()),
    task: str | None = None,
    leeway: Leeway = NO_LEEWAY,
    **by_row: Any,
) -> Iterable[Batch]:
    """Return batches of labelled rows from files, records or texts.

    `trained` holds a model's text and label columns. `by_row` holds values for each row, such as
    weights, which only texts given in Python may have.
    """
    files, records = as_files(texts), as_records(texts)
    if files is None and not (records and labels is None):
        from textnn.data.from_python import Labels, with_labels  # spares `predict` SciPy's import

        if any(option not in leeway.optional for option, _ in labelling.named()):
            raise TextnnError(
                "columns can be named only in a file, or in a table that holds its own labels: "
                "give a Path, or leave them out"
            )
        whole = records or as_batch(texts)
        batch = next(reader.texts(iter([whole]), trained[0]), whole)
        if len(batch.lines) < len(whole.lines):
            raise TextnnError("with labels given apart, no record can be set aside: mend them")
        batch = with_labels(batch, Labels.of(labels, task), **by_row)
        return [batch] if batch.lines else []
    for name, value in {"labels": labels, **by_row}.items():
        if value is not None:
            raise TextnnError(f"{name} go with texts in Python: for a file, name its column")
    if records:
        return reader.labelled(iter([records]), labelling, *trained, leeway)
    assert files is not None
    return _tracked(reader.labelled(files, labelling, *trained, leeway), reader, files, progress)


def _tracked(
    batches: Iterable[Batch], reader: Reader, files: Sequence[str], progress: Progress
) -> Iterator[Batch]:
    """Show how much of the files has been read."""
    done = reader.bytes_read
    with progress.bar("reading", total_bytes(files), "B") as advance:
        for batch in batches:
            yield batch
            advance(reader.bytes_read - done)
            done = reader.bytes_read


def pair(valid: Any, name: str = "valid") -> tuple[Any, Any]:
    """Return an argument such as `valid` as texts and labels."""
    if as_files(valid) is not None or (not isinstance(valid, tuple) and as_records(valid)):
        return valid, None
    if not isinstance(valid, tuple | list) or len(valid) != 2:
        raise TextnnError(f"{name} must be a pair (texts, labels), or a Path")
    return valid[0], valid[1]


class Records(list[dict[str, Any]]):
    """Rows that `pandas.DataFrame` takes. An audit's also have `findings`, as lines of text."""

    def __init__(
        self, rows: Iterable[dict[str, Any]], columns: Iterable[str], findings: Iterable[str] = ()
    ) -> None:
        super().__init__(rows)
        self.columns = list(dict.fromkeys([*columns, *(name for row in self for name in row)]))
        self.findings = list(findings)

    def cells(self) -> list[list[Any]]:
        return [list(map(row.get, self.columns)) for row in self]
