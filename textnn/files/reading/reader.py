"""The reader that every command shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO, Self

from textnn.errors import TextnnError
from textnn.files.opening import explained, shown
from textnn.files.outputs import atomic, check_output
from textnn.files.paths import format_of
from textnn.files.reading.batch import Batch
from textnn.files.reading.folder_labels import check_folder_label, in_subfolder, with_partition
from textnn.files.reading.folders import entries, files_under, read_documents
from textnn.files.reading.formats import read_source
from textnn.files.reading.options import LabelOptions, ReadOptions, Wanted
from textnn.files.reading.source import Source, open_source


class Reader:
    """Streams records from files. As a context manager it owns the rejects file."""

    def __init__(self, options: ReadOptions, notify: Callable[[str], None]) -> None:
        self.options, self.notify = options, notify
        self.bytes_read = 0
        self.rejected = 0
        self.rowless: Batch | None = None  # the columns of the last table that had no rows
        self._said: set[str] = set()
        self._has_tables = False  # column options may then be meant for another input
        self._stack = ExitStack()
        self._rejects: BinaryIO | None = None

    def __enter__(self) -> Self:
        if self.options.rejects:
            self._rejects = self._stack.enter_context(atomic(self.options.rejects))
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)
        if self.rejected and failure[0] is None:
            records = "record" if self.rejected == 1 else "records"
            self.notify(f"Set {self.rejected:,} bad {records} aside in {self.options.rejects}")

    def texts(self, paths: Sequence[str], trained_columns: tuple[str, ...] = ()) -> Iterator[Batch]:
        """Every record's text."""
        return self._read(paths, Wanted(None, trained_columns))

    def labelled(
        self,
        paths: Sequence[str],
        label_options: LabelOptions,
        trained_columns: tuple[str, ...] = (),
        trained_labels: tuple[str, ...] = (),
    ) -> Iterator[Batch]:
        """Every chosen record's text and labels, also where one of them is missing."""
        first, has_labels = None, False
        for batch in self._read(paths, Wanted(label_options, trained_columns, trained_labels)):
            if label_options.empty_label == "none-applies":
                batch.labels = batch.labels_or_none()
            elif label_options.empty_label == "skip":
                batch.labels = [labels if len(labels) else () for labels in batch.labels]
            first, has_labels = first or batch, has_labels or any(batch.labels)
            yield batch
        if first and first.format == "fasttext" and not has_labels:
            from textnn.files.reading.unlabelled import no_labels

            raise no_labels(first.source, first.lines[0], first.raw[0])
        if not first and label_options.where:
            given = " ".join(f"--where {condition}" for condition in label_options.where)
            raise TextnnError(f"no row meets {given}. Values must match in letter case too")

    def _read(self, paths: Sequence[str], wanted: Wanted) -> Iterator[Batch]:
        if self.options.rejects:
            check_output(self.options.rejects, paths)
        self._has_tables |= any(format_of(str(path)) for path in paths)
        for path in map(str, paths):
            read = self._folder if path != "-" and Path(path).is_dir() else self._file
            empty = True
            for batch in read(path, with_partition(wanted, Path(path))):
                if batch.lines:
                    empty = False
                    yield batch
            if empty and wanted.labels and not wanted.labels.where:
                raise TextnnError(f"{shown(path)} is empty: it holds no rows to read")

    def _open(self, paths: Iterable[Path | str], eager: bool = False) -> Iterator[Source]:
        for path in paths:
            with open_source(str(path), self.options, self._reject, eager) as source:
                yield source

    def _file(self, path: str, wanted: Wanted) -> Iterator[Batch]:
        names = [*(self.options.text_column or wanted.trained_text), *wanted.columns()]
        names += [name.partition(".")[0] for name in names if "." in name]
        format = self.options.input_format or format_of(path)
        is_labelled = bool(wanted.labels) and wanted.folder_label is None
        is_labelled &= not wanted.partition or format == "fasttext"
        with open_source(path, self.options, self._reject, eager=not wanted.labels) as source:
            batches = read_source(source, format, is_labelled, names)
            before = self.bytes_read
            for batch in self._filled(batches, wanted, source):
                done = source.position() if source.position else source.delivered
                self.bytes_read = max(self.bytes_read, before + done)
                yield batch

    def _filled(
        self, batches: Iterator[Batch], wanted: Wanted, source: Source | None = None
    ) -> Iterator[Batch]:
        """Plain texts pass as they are. A table's columns are chosen and read."""
        for first in batches:
            if first.lines:
                break
            if source:
                self.rowless = first if first.columns else None
        else:
            return
        batches = chain([first], (batch for batch in batches if batch.lines))
        if not first.texts or (wanted.partition and not first.labels and not wanted.folder_label):
            yield from self._table(batches, wanted, source)
            return
        if source and not self._has_tables and self._names_columns(wanted):
            raise TextnnError(
                f"{source.name} is read as one text a line, so it has no columns to choose. "
                "If it is a table, name its --input-format"
            )
        if wanted.labels and wanted.labels.where:
            raise TextnnError(f"{first.source} holds plain texts, with no columns for --where")
        yield from batches

    def _names_columns(self, wanted: Wanted) -> bool:
        return bool(self.options.text_column or (wanted.labels and wanted.labels.columns()))

    def _table(
        self, batches: Iterator[Batch], wanted: Wanted, source: Source | None
    ) -> Iterator[Batch]:
        from textnn.files.reading.columns import choose
        from textnn.files.reading.records import Records
        from textnn.files.reading.sample import Sample

        batches = (replace(batch, partition=wanted.partition) for batch in batches)
        opening = []
        for batch in batches:
            opening.append(batch)
            # Huge records come one or two to a batch, which is too few to judge columns by.
            if (source and source.live) or sum(len(batch.lines) for batch in opening) >= 8:
                break
        sample, first = Sample(opening), opening[0]
        choice = choose(sample, self.options, wanted)
        records = Records(sample, choice, wanted.labels, self._reject)
        remark = ", a row for each text in a list" if records.lists_texts else ""
        remark += "" if first.named else " (no header)"
        for said in filter(None, (f"{choice}{remark}", choice.warning())):
            if said not in self._said:  # once for a thousand shards
                self._said.add(said)
                self.notify(f"{first.source}{source.part if source else ''}: {said}")
        yield from map(records.fill, chain(opening, batches))

    def _folder(self, path: str, wanted: Wanted) -> Iterator[Batch]:
        with explained(path):
            found = entries(Path(path))
            groups = {entry: list(files_under(entry)) for entry in found if entry.is_dir()}
        loose = [str(entry) for entry in found if entry not in groups]
        if wanted.labels and groups and loose:
            self.notify(f"{path}: left out {len(loose)} file(s) in no label's folder: {loose[0]}")
        else:
            for file in loose:
                yield from self._file(file, wanted)
        for folder, files in groups.items():
            for inside, alike in groupby(files, partial(in_subfolder, wanted, folder)):
                yield from self._subfolder(folder, list(alike), inside)

    def _subfolder(self, folder: Path, files: list[Path], wanted: Wanted) -> Iterator[Batch]:
        shards = {f: str(f) for f in files if self.options.input_format or format_of(f.name)}
        documents = read_documents(folder, self._open(f for f in files if f not in shards))
        parts = [self._filled(documents, wanted), *(self._file(s, wanted) for s in shards.values())]
        for batch in chain.from_iterable(parts):
            if wanted.labels and wanted.folder_label is not None and not batch.labels:
                check_folder_label(batch, wanted.folder_label, wanted.labels)
                batch.labels = [(wanted.folder_label,)] * len(batch.lines)
            yield batch

    def _reject(self, name: str, line: int, cause: str, record: Any) -> None:
        if self._rejects is None:
            remedy = "--rejects FILE sets bad records aside"
            raise TextnnError(f"{name}, line {line}: {cause}. {remedy}")
        import json

        entry = {"file": name, "line": line, "cause": cause, "record": record}
        with explained(str(self.options.rejects), "write"):
            self._rejects.write(json.dumps(entry, default=str).encode() + b"\n")
        self.rejected += 1
