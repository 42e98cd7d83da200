"""The reader that every command shares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self

from textnn.files.opening import explained, open_input, shown
from textnn.files.outputs import atomic, check_output
from textnn.files.paths import DOCUMENTS, ending_of, format_of
from textnn.files.reading import folders
from textnn.files.reading.batch import GIVEN, Batch, with_role
from textnn.files.reading.frames import RECORDS
from textnn.files.reading.markup import Markup
from textnn.files.reading.options import NO_LEEWAY, LabelOptions, Leeway, ReadOptions, Wanted
from textnn.files.reading.refusals import lacks_column, no_labels, refuse_foreign
from textnn.files.reading.source import Source
from textnn.support.errors import NoRows, TextnnError
from textnn.support.mentions import Option, in_shell
from textnn.support.progress import counted

if TYPE_CHECKING:
    from textnn.files.reading.input_columns import InputColumns

_lines = attrgetter("lines")

Inputs = Sequence[str] | Iterator[Batch]  # files, or one source's records that are in memory


class Reader:
    """Streams records from files. As a context manager it owns the rejects file, and sums up."""

    def __init__(
        self,
        options: ReadOptions,
        notify: Callable[[str], None],
        html: bool | None = None,
        inputs: "InputColumns | None" = None,
        segments: bool = False,
        mail: tuple[str, ...] | None = None,
    ) -> None:
        """The last four are as in a model. With `segments`, a record's text columns stay apart."""
        self.options, self.notify, self.segments = options, notify, segments
        self.markup = Markup(options, notify, html, mail, segments)
        self.inputs = inputs
        if inputs and options.decimal_mark:
            self.inputs = replace(inputs, marks=[options.decimal_mark] * len(inputs.numbers))
        self.bytes_read = self.rejected = 0
        self.malformed = self.deleted = 0  # mails
        self.rowless: Batch | None = None  # the columns of the last table that had no rows
        self._said: set[str] = set()
        self._has_tables = False  # column options may then be meant for another input
        # By option and column: the error if no input has the column, and None once one has.
        self._lacking: dict[tuple[str, str], TextnnError | None] = {}
        self._stack = ExitStack()
        self._rejects: BinaryIO | None = None

    def __enter__(self) -> Self:
        if self.options.rejects:
            self._rejects = self._stack.enter_context(atomic(self.options.rejects))
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)
        if failure[0] is not None:
            return
        for error in filter(None, self._lacking.values()):
            raise error
        self.markup.report()
        if self.rejected:
            records = counted(self.rejected, "bad record")
            self.notify(f"Set {records} aside in {self.options.rejects}")
        if self.malformed:
            self.notify(malformed_mails(self.malformed))
        if self.deleted:
            self.notify(deleted_mails(self.deleted))

    def texts(
        self,
        paths: Inputs,
        trained_columns: tuple[str, ...] = (),
        is_corpus: bool = False,
        by: str | None = None,
    ) -> Iterator[Batch]:
        """Every record's text. A corpus heeds only those options that fit its own format."""
        wanted = Wanted(None, trained_columns, (), self.inputs, is_corpus, by=by)
        markup = self.markup
        if is_corpus:  # which is never scored, so its pages may be read as such beside plain rows
            html, mail = markup.html or None, markup.mail or None
            markup = Markup(self.options, self.notify, html, mail, self.segments)
        return map(markup.applied, filter(_lines, self._read(paths, wanted)))

    def labelled(
        self,
        paths: Inputs,
        label_options: LabelOptions,
        trained_columns: tuple[str, ...] = (),
        trained_labels: tuple[str, ...] = (),
        leeway: Leeway = NO_LEEWAY,
    ) -> Iterator[Batch]:
        """Every chosen record's text and label cells, also where one of them is missing."""
        first, has_labels = None, False
        wanted = Wanted(label_options, trained_columns, trained_labels, self.inputs, leeway=leeway)
        for batch in filter(_lines, self._read(paths, wanted)):
            if not batch.schema.labels:
                raise no_labels(batch.source, batch.texts[0], batch.lines[0])
            first = first or batch
            has_labels |= batch.format != "fasttext" or any(batch.cells[GIVEN["labels"]])
            yield self.markup.applied(batch)
        if first and not has_labels:
            raise no_labels(first.source, first.raw[0], first.lines[0])
        if not first and label_options.where:
            given = Option("where", *label_options.where)
            raise TextnnError(f"no row meets {given}. Values must match in letter case too")

    def set_aside(self, batch: Batch, faults: Mapping[int, str]) -> Batch:
        """Return the batch less its bad records, or stop if there is no rejects file for them."""
        for at, cause in sorted(faults.items()):
            record = batch.raw[at] if batch.raw else [cells[at] for cells in batch.cells.values()]
            self._reject(batch.source, batch.lines[at], cause, record)
        return batch.select([at for at in range(len(batch.lines)) if at not in faults])

    def _read(self, paths: Inputs, wanted: Wanted) -> Iterator[Batch]:
        if isinstance(paths, Iterator):
            yield from self._filled(paths, wanted)
            return
        if self.options.rejects:
            check_output(self.options.rejects, paths)
        self._has_tables |= any(format_of(str(path)) for path in paths)
        for path in map(str, paths):
            read = self._folder if path != "-" and Path(path).is_dir() else self._file
            own = replace(wanted, names_files=read == self._folder or len(paths) > 1)
            empty = True
            for batch in filter(_lines, read(path, folders.with_partition(own, Path(path)))):
                empty = False
                yield batch
            if empty and wanted.labels and not wanted.labels.where:
                raise NoRows(f"{shown(path)} is empty: it holds no rows to read")

    def _format(self, path: str, wanted: Wanted) -> str | None:
        told, own = self.options.input_format, folders.format_at(path)
        if not (told or own):
            refuse_foreign(path, path)
        is_own = wanted.is_corpus and (own or (ending_of(path) == ".txt" and told != "text"))
        return own if is_own else told or own

    @contextmanager
    def _open(self, path: str, format: str | None, wanted: Wanted) -> Iterator[Source]:
        is_told = self.options.input_format in (None, format)
        options = self.options if is_told else replace(self.options, input_format=None)
        with open_input(path) as opened:
            yield (source := Source(shown(path), *opened, options, wanted, self._reject))
        self.malformed += source.malformed
        self.deleted += source.deleted

    def _file(self, path: str, wanted: Wanted) -> Iterator[Batch]:
        from textnn.files.reading.formats import read_source  # spares --help NumPy's import

        format = self._format(path, wanted)
        wanted = folders.in_mailbox(wanted, path, format)
        is_labelled = bool(wanted.labels) and wanted.folder_label is None
        is_labelled &= not wanted.partition or format == "fasttext"
        with self._open(path, format, wanted) as source:
            if format == "zip":
                refuse_foreign(source.stream.name, path)
                format = None if (inside := format_of(source.stream.name)) == "zip" else inside
            before = self.bytes_read
            for batch in self._filled(read_source(source, format, is_labelled), wanted, source):
                done = source.position() if source.position else source.delivered
                self.bytes_read = max(self.bytes_read, before + done)
                yield folders.with_folder_label(batch, wanted)

    def _filled(
        self, batches: Iterator[Batch], wanted: Wanted, source: Source | None = None
    ) -> Iterator[Batch]:
        """Give the records their texts and labels, where their format has not."""
        for first in batches:
            if first.lines:
                break
            self.rowless = first if first.columns else None
        else:
            return batches
        batches = chain([first], filter(_lines, batches))
        is_named = bool(self.options.text_column or wanted.named())
        if _has_choice(first, wanted, is_named):
            return self._table(batches, wanted, source)
        if is_named and source and not (self._has_tables or wanted.is_corpus):
            raise TextnnError(
                f"{source.name} is read as one text a line, so it has no columns to choose. "
                f"If it is a table, name its {Option('input_format')}"
            )
        if self.inputs:
            raise lacks_column(first.source, self.inputs.names[0], ())
        if wanted.labels and wanted.labels.where:
            raise TextnnError(f"{first.source} has no columns for {Option('where')}")
        return batches

    def _table(
        self, batches: Iterator[Batch], wanted: Wanted, source: Source | None
    ) -> Iterator[Batch]:
        # Plain lines and --help start sooner without these.
        from textnn.files.reading.choosing import Choosing
        from textnn.files.reading.head import Head
        from textnn.files.reading.records import Table

        batches = (folders.with_partition_columns(batch, wanted) for batch in batches)
        if wanted.labels:
            batches = (with_role(batch, wanted.leeway.corrects) for batch in batches)
        head = Head.taken_from(batches, bool(source and source.live))
        choosing = Choosing(head, self.options, wanted)
        table = Table(choosing, self.segments)
        for note in choosing.notes(table.schema, self.segments):
            if note not in self._said:  # once for many shards
                self._said.add(note)
                self.notify(f"{head.first.source}{source.part if source else ''}: {note}")
        yield from table.read(chain(head.batches, batches), self.set_aside)
        for named in choosing.located:
            if named not in table.unseen:
                self._lacking[named] = None
            elif not choosing.may_lack(named[0]):
                raise choosing.lack(*named)
            elif named not in self._lacking:
                self._lacking[named] = choosing.lack(*named)

    def _folder(self, path: str, wanted: Wanted) -> Iterator[Batch]:
        with explained(path):
            inner = filter(Path.is_dir, folders.entries(Path(path)))
            groups = {folder: list(map(str, folders.files_under(folder))) for folder in inner}
            loose = [str(entry) for entry in folders.entries(Path(path)) if entry not in groups]
        if wanted.labels and groups and loose:
            self.notify(f"{path}: left out {len(loose)} file(s) in no label's folder: {loose[0]}")
        else:
            for file in loose:
                yield from self._file(file, wanted)
        for folder, files in groups.items():
            for own, alike in groupby(files, partial(folders.in_subfolder, wanted, folder)):
                yield from self._subfolder(str(folder), list(alike), own)

    def _subfolder(self, folder: str, files: list[str], wanted: Wanted) -> Iterator[Batch]:
        """Read a label's folder. Tables are read as usual, and each other file is one document."""
        from textnn.files.reading.documents import batched, documents
        from textnn.files.reading.mailboxes import sniffed

        def records() -> Iterator[dict[str, str]]:
            for file in (file for file in files if formats[file] in (None, *DOCUMENTS)):
                with self._open(file, formats[file], wanted) as source:
                    yield from (x for _, x in documents(source, *sniffed(source, formats[file])))

        formats = {file: self._format(file, wanted) for file in files}
        for batch in self._filled(batched(folder, enumerate(records(), 1)), wanted):
            yield folders.with_folder_label(batch, wanted)
        for file in (file for file in files if formats[file] not in (None, *DOCUMENTS)):
            yield from self._file(file, wanted)

    def _reject(self, name: str, line: int, cause: str, record: Any) -> None:
        if self._rejects is None and name == RECORDS:
            raise TextnnError(f"record number {line}: {cause}")
        if self._rejects is None:
            remedy = f"If only a few records are bad, {Option('rejects', 'FILE')} sets them aside"
            raise TextnnError(f"{name}, line {line}: {cause}. {remedy}")
        import json

        entry = {"file": name, "line": line, "cause": in_shell(cause), "record": record}
        with explained(str(self.options.rejects), "write"):
            self._rejects.write(json.dumps(entry, default=str).encode() + b"\n")
        self.rejected += 1


def malformed_mails(count: int) -> str:
    return f"Read what could be read of {counted(count, 'mail')} with a malformed part or charset"


def deleted_mails(count: int) -> str:
    return f"Skipped {counted(count, 'mail')} marked as deleted or moved"


def _has_choice(first: Batch, wanted: Wanted, is_named: bool) -> bool:
    """Whether the text and label columns must be chosen.

    That is always so for a table. A mail has its text already, unless other columns are wanted.
    """
    if not first.texts or (
        wanted.partition and not first.schema.labels and not wanted.folder_label
    ):
        return True
    if first.format == "mail" and wanted.inputs:
        return True
    if first.format != "mail" or wanted.is_corpus:
        return False
    trained = set(wanted.trained_text) - {"text"}, set(wanted.trained_labels)
    return is_named or any(names and names <= first.cells.keys() for names in trained)
