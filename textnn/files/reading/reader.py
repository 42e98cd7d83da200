"""The reader that every command shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Self

from textnn.errors import TextnnError
from textnn.files.opening import explained, shown
from textnn.files.outputs import atomic, check_output
from textnn.files.paths import format_of
from textnn.files.reading.batch import NONE_APPLIES, Batch
from textnn.files.reading.folders import entries, files_under, read_documents
from textnn.files.reading.formats import read_source
from textnn.files.reading.options import LabelOptions, ReadOptions, Trained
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
        return self._read(paths, None, Trained(trained_columns))

    def labelled(
        self,
        paths: Sequence[str],
        label_options: LabelOptions,
        trained_columns: tuple[str, ...] = (),
        trained_labels: tuple[str, ...] = (),
    ) -> Iterator[Batch]:
        """Every record's text and labels, also where one of them is missing."""
        for batch in self._read(paths, label_options, Trained(trained_columns, trained_labels)):
            if label_options.empty_label == "none-applies":
                batch.labels = [labels or NONE_APPLIES for labels in batch.labels]
            yield batch

    def _read(
        self, paths: Sequence[str], labels: LabelOptions | None, trained: Trained
    ) -> Iterator[Batch]:
        if self.options.rejects:
            check_output(self.options.rejects, paths)
        self._has_tables |= any(format_of(str(path)) for path in paths)
        for path in map(str, paths):
            read = self._folder if path != "-" and Path(path).is_dir() else self._file
            empty = True
            for batch in read(path, labels, trained):
                if batch.lines:
                    empty = False
                    yield batch
            if empty and labels:
                raise TextnnError(f"{shown(path)} is empty: it holds no rows to read")

    def _open(self, paths: Iterable[Path | str], eager: bool = False) -> Iterator[Source]:
        for path in paths:
            with open_source(str(path), self.options, self._reject, eager) as source:
                yield source

    def _file(self, path: str, labels: LabelOptions | None, trained: Trained) -> Iterator[Batch]:
        wanted = [*(self.options.text_column or trained.text)]
        wanted += [*labels.columns(), *trained.label] if labels else ()
        format = self.options.input_format or format_of(path)
        with open_source(path, self.options, self._reject, eager=not labels) as source:
            batches = read_source(source, format, bool(labels), list(map(str, wanted)))
            before = self.bytes_read
            for batch in self._with_texts(source, batches, labels, trained):
                done = source.position() if source.position else source.delivered
                self.bytes_read = max(self.bytes_read, before + done)
                yield batch

    def _with_texts(
        self,
        source: Source,
        batches: Iterator[Batch],
        labels: LabelOptions | None,
        trained: Trained,
    ) -> Iterator[Batch]:
        for first in batches:
            if first.lines:
                break
            self.rowless = first if first.columns else None
        else:
            return
        batches = (batch for batch in batches if batch.lines)
        if first.texts:
            given = labels and labels.columns()
            if (given or self.options.text_column) and not self._has_tables:
                raise TextnnError(
                    f"{source.name} is read as one text a line, so it has no columns to choose. "
                    "If it is a table, name its --input-format"
                )
            yield from chain([first], batches)
            return
        from textnn.files.reading.columns import Columns
        from textnn.files.reading.records import fill

        opening = [first]
        # Huge records come one or two to a batch, which is too few to judge columns by.
        while not source.live and sum(len(batch.lines) for batch in opening) < 8:
            if (batch := next(batches, None)) is None:
                break
            opening.append(batch)
        choice = Columns(opening).choose(self.options, labels, trained)
        said = f"{choice}{'' if first.named else ' (no header)'}"
        if said not in self._said:  # once for a thousand shards
            self._said.add(said)
            self.notify(f"{source.name}{source.part}: {said}")
        for batch in chain(opening, batches):
            yield fill(source, batch, choice, labels.label_separator if labels else None)

    def _folder(self, path: str, labels: LabelOptions | None, trained: Trained) -> Iterator[Batch]:
        with explained(path):
            found = entries(Path(path))
            groups = {entry: list(files_under(entry)) for entry in found if entry.is_dir()}
        loose = [str(entry) for entry in found if entry not in groups]
        if labels and groups and loose:
            self.notify(f"{path}: left out {len(loose)} file(s) in no label's folder: {loose[0]}")
        else:
            for file in loose:
                yield from self._file(file, labels, trained)
        own_labels = labels if labels and labels.label_column else None
        for folder, files in groups.items():
            shards = {f: str(f) for f in files if self.options.input_format or format_of(f.name)}
            documents = read_documents(folder, self._open(f for f in files if f not in shards))
            tables = (self._file(shard, own_labels, trained) for shard in shards.values())
            for batch in chain(documents, chain.from_iterable(tables)):
                if labels and not batch.labels:
                    _check_folder_label(batch, folder.name, labels)
                    batch.labels = [(folder.name.strip(),)] * len(batch.lines)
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


def _check_folder_label(batch: Batch, label: str, options: LabelOptions) -> None:
    """Refuse to take `train/` and `test/`, say, for the classes of tables that have their own."""
    from textnn.files.reading.names import find

    if batch.lines and options.weight_column:
        raise TextnnError(f"{batch.source}: in a folder, --weight-column needs --label-column")
    column = find(batch.columns, "label")
    if column and any(str(cell).strip() != label for cell in batch.column(column) if cell):
        raise TextnnError(
            f"{batch.source}: its column {column!r} disagrees with its folder's name. "
            f"Use the column with --label-column {column}, or remove it"
        )
