"""The reader that every command shares."""

from collections.abc import Callable, Iterator, Sequence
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
from textnn.files.reading.batch import SEGMENT_BREAK, Batch
from textnn.files.reading.frames import RECORDS
from textnn.files.reading.options import LabelOptions, ReadOptions, Wanted
from textnn.files.reading.segments import look_like_pair, unbroken
from textnn.files.reading.source import Source
from textnn.files.reading.unlabelled import no_labels
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option, in_shell
from textnn.support.progress import counted

if TYPE_CHECKING:
    from textnn.files.reading.input_columns import InputColumns

_lines = attrgetter("lines")


class Reader:
    """Streams records from files. As a context manager it owns the rejects file."""

    def __init__(
        self,
        options: ReadOptions,
        notify: Callable[[str], None],
        html: bool | None = None,
        inputs: "InputColumns | None" = None,
        segments: bool = False,
        mail: tuple[str, ...] | None = None,
    ) -> None:
        """`html` and `mail` are as in a model. Without them or their options, the texts decide.
        With `segments`, a record's text columns stay apart."""
        self.segments = segments
        self.options, self.notify, self.inputs = options, notify, inputs
        self.html = options.html == "yes" if options.html else html
        self.mail = {"yes": mail or ("text",), "no": (), None: mail}[options.mail]
        self.bytes_read = 0
        self.rejected = 0
        self.malformed = self.deleted = 0  # mails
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
            records = counted(self.rejected, "bad record")
            self.notify(f"Set {records} aside in {self.options.rejects}")
        if self.malformed and failure[0] is None:
            self.notify(malformed_mails(self.malformed))
        if self.deleted and failure[0] is None:
            self.notify(deleted_mails(self.deleted))

    def texts(
        self,
        paths: Sequence[str] | Batch,
        trained_columns: tuple[str, ...] = (),
        is_corpus: bool = False,
        by: str | None = None,
    ) -> Iterator[Batch]:
        """Every record's text. A corpus heeds only those options that fit its own format."""
        wanted = Wanted(None, trained_columns, (), self.inputs, None, is_corpus, by=by)
        return self._read(paths, wanted)

    def labelled(
        self,
        paths: Sequence[str] | Batch,
        label_options: LabelOptions,
        trained_columns: tuple[str, ...] = (),
        trained_labels: tuple[str, ...] = (),
        task: str | None = None,
    ) -> Iterator[Batch]:
        """Every chosen record's text and labels, also where one of them is missing."""
        first, has_labels = None, False
        wanted = Wanted(label_options, trained_columns, trained_labels, self.inputs, task)
        for batch in self._read(paths, wanted):
            if not batch.labels:
                raise no_labels(batch.source, batch.texts[0], batch.lines[0])
            if label_options.empty_label == "none-applies":
                batch.labels = batch.labels_or_none()
            elif label_options.empty_label == "skip":
                batch.labels = [labels if len(labels) else () for labels in batch.labels]
            first, has_labels = first or batch, has_labels or any(batch.labels)
            yield batch
        if first and first.format == "fasttext" and not has_labels:
            raise no_labels(first.source, first.raw[0], first.lines[0])
        if not first and label_options.where:
            given = Option("where", *label_options.where)
            raise TextnnError(f"no row meets {given}. Values must match in letter case too")

    def as_seen(self, batch: Batch) -> Batch:
        """Put the visible text in place of whole mails and HTML. The cells stay as they were."""
        has_segments = self.segments and len(batch.text_columns) > 1
        if self.segments and not has_segments:
            batch = replace(batch, texts=unbroken(batch.texts))
        batch = batch if self.mail == () else self._with_mails_read(batch)
        if self.html is False:
            return batch
        from textnn.files.reading.pages import are_pages, visible_texts

        if not self.html and are_pages(batch.texts):
            self.html = True
            self.notify(f"{batch.source}: read as the visible text of HTML; --html no keeps it all")
        if self.html and has_segments:
            parts = (visible_texts(text.split(SEGMENT_BREAK)) for text in batch.texts)
            return replace(batch, texts=[SEGMENT_BREAK.join(unbroken(own)) for own in parts])
        return replace(batch, texts=visible_texts(batch.texts)) if self.html else batch

    def _with_mails_read(self, batch: Batch) -> Batch:
        from textnn.files.reading.mail_records import are_mails, mail_texts

        if batch.format == "mail":
            self.mail = self.mail or batch.text_columns or ("text",)
            return batch
        if not self.mail and are_mails(batch.texts):
            self.mail = ("text",)
            self.notify(f"{batch.source}: read as whole mails; --mail no keeps all their headers")
        if not self.mail:
            return batch
        return replace(batch, texts=mail_texts(batch.texts, self.mail, self.segments))

    def refuse_bare_texts(self, source: str) -> None:
        if self.inputs:
            from textnn.files.reading.columns import lacks_column

            raise lacks_column(source, self.inputs.names[0], ())

    def _read(self, paths: Sequence[str] | Batch, wanted: Wanted) -> Iterator[Batch]:
        """Read files, or records that are in memory already."""
        if isinstance(paths, Batch):
            yield from map(self.as_seen, self._filled(iter([paths]), wanted))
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
                yield self.as_seen(batch)
            if empty and wanted.labels and not wanted.labels.where:
                raise TextnnError(f"{shown(path)} is empty: it holds no rows to read")

    def _format(self, path: str, wanted: Wanted) -> str | None:
        told, own = self.options.input_format, folders.format_at(path)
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
        named = [*self.options.text_column, *(wanted.labels.columns() if wanted.labels else ())]
        named += filter(None, [wanted.by])
        if _has_choice(first, wanted, named):
            return self._table(batches, wanted, source)
        if named and source and not (self._has_tables or wanted.is_corpus):
            raise TextnnError(
                f"{source.name} is read as one text a line, so it has no columns to choose. "
                f"If it is a table, name its {Option('input_format')}"
            )
        self.refuse_bare_texts(first.source)
        if wanted.labels and wanted.labels.where:
            raise TextnnError(f"{first.source} has no columns for {Option('where')}")
        return batches

    def _table(
        self, batches: Iterator[Batch], wanted: Wanted, source: Source | None
    ) -> Iterator[Batch]:
        from textnn.files.reading.cells import as_texts
        from textnn.files.reading.columns import choose
        from textnn.files.reading.records import filled, lists_texts
        from textnn.files.reading.sample import Sample

        batches = (replace(batch, partition=wanted.partition) for batch in batches)
        sample = Sample(batches, bool(source and source.live), needs_keys=bool(wanted.inputs))
        choice, first = choose(sample, self.options, wanted), sample.first
        remark = ", a row for each text in a list" if lists_texts(sample, choice) else ""
        notes = [f"{choice}{remark}{'' if first.named else ' (no header)'}"]
        if choice.unused:
            unused = " or ".join(map(repr, choice.unused))
            flags = Option("label_column", *choice.label, *choice.unused).shell
            notes.append(f"no labels are read from {unused}. For them too, give {flags}")
        may_be_pair = wanted.labels and len(choice.text) == 2 and not wanted.trained_text
        if (
            may_be_pair
            and not self.segments
            and look_like_pair(*(as_texts(sample.cells(name)) for name in choice.text))
        ):
            notes.append(
                f"{' and '.join(map(repr, choice.text))} look like a pair, and are read as one "
                "text. To have them compared, train with --encoder english --fine-tune"
            )
        for note in (note for note in notes if note not in self._said):  # once for many shards
            self.notify(f"{first.source}{source.part if source else ''}: {note}")
        self._said.update(notes)
        return filled(
            chain(sample.batches, batches), sample, choice, wanted, self.segments, self._reject
        )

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


def _has_choice(first: Batch, wanted: Wanted, named: list[str]) -> bool:
    """Whether the text and label columns must be chosen.

    That is always so for a table. A mail has its text already, unless other columns are wanted.
    """
    if not first.texts or (wanted.partition and not first.labels and not wanted.folder_label):
        return True
    if first.format == "mail" and wanted.inputs:
        return True
    if first.format != "mail" or wanted.is_corpus:
        return False
    trained = set(wanted.trained_text) - {"text"}, set(wanted.trained_labels)
    return bool(named) or any(names and names <= first.cells.keys() for names in trained)
