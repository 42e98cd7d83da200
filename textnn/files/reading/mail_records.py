"""Mails as records: those of a file or mailbox, and those that are given in place of a text."""

import re
from collections.abc import Iterator, Sequence

from textnn.files.reading import mailboxes
from textnn.files.reading.mail import Mail
from textnn.files.reading.mail_folders import is_trashed
from textnn.files.reading.names import find
from textnn.files.reading.segments import joined_texts
from textnn.files.reading.source import Source

_NO_ESCAPED_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def mail_records(
    source: Source, chunks: Iterator[bytes], is_mbox: bool
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each mail's line and columns, less the mails that a mail program no longer shows."""
    wanted = source.wanted
    names = [*(source.options.text_column or wanted.trained_text), *wanted.columns()]
    may_be_alone = not (wanted.labels or wanted.names_files)
    for stored in mailboxes.mails(source, chunks, is_mbox):
        is_deleted = stored.is_marked_deleted if is_mbox else is_trashed(source.name)
        # A filter that hands over one mail waits for its answer.
        if is_deleted and not (may_be_alone and stored.is_last):
            source.deleted += 1
        elif stored.is_too_large:
            limit = f"the limit of {mailboxes.MAIL_LIMIT:,} bytes"
            headers = Mail(stored.headers, source.options.encoding).record
            del headers["text"], headers["body"]
            cause = f"the mail is larger than {limit}. Remove its attachments"
            source.bad(stored.line, cause, headers)
        else:
            mail = Mail(stored.data, source.options.encoding)
            source.malformed += mail.is_malformed
            yield stored.line, _columns(mail, names)
        may_be_alone = False


def _columns(mail: Mail, names: Sequence[str]) -> dict[str, str]:
    """Add the headers that are asked for. A usual one is a column even where a mail lacks it."""
    record = mail.record
    for name in names:
        is_header = mail.has_header(name) or mailboxes.is_usual_header(name)
        if is_header and not find(list(record), name):
            record = record | {name: mail.header(name)}
    return record


def mail_texts(texts: Sequence[str], columns: Sequence[str], as_segments: bool) -> list[str]:
    """Put these columns' text in place of each whole mail. Other texts stay as they are."""

    def text_of(whole: str) -> str:
        record = _columns(Mail(_as_bytes(whole), "utf-8"), columns)
        cells = [[record.get(find(list(record), name) or name, "")] for name in columns]
        return joined_texts(cells, as_segments)[0]

    return [text_of(text) if is_mail(text) else text for text in texts]


def is_mail(text: str) -> bool:
    start = text[: mailboxes.LONGEST_HEADERS].lstrip()
    return "\n" in start and bool(mailboxes.format_by_start(_as_bytes(start)))


def _as_bytes(text: str) -> bytes:
    """A text that was read with errors="surrogateescape" gets its own bytes back."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return _NO_ESCAPED_BYTE.sub("\ufffd", text).encode(errors="surrogateescape")
