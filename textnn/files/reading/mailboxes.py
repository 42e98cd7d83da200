"""Telling mail from other input by its start, and cutting an mbox into its mails."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from time import monotonic
from typing import NamedTuple

from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, Source
from textnn.support.threads import in_background

MAIL_LIMIT = 2 * RECORD_LIMIT  # bytes: attachments take most of them
LONGEST_HEADERS = 2_000_000  # bytes within which mail is told from other input
_SEVERAL = 3
_PATIENCE = 1.0  # seconds that a live pipe's first lines wait, if they could be a mail's headers
_USUAL_NAME = (
    rb"(?i:from|to|cc|bcc|subject|date|sender|reply-to|message-id|in-reply-to|references|received"
    rb"|return-path|delivered-to|envelope-to|mime-version|organization|newsgroups|precedence"
    rb"|user-agent|auto-submitted|authentication-results"
    rb"|(?:x|content|list|dkim|arc|resent)-[\w-]{1,80}+)"
)
_KNOWN = re.compile(rb"^(%b):" % _USUAL_NAME, re.MULTILINE)
_NAME = rb"[!-9;-~]{1,80}+:"
_ENVELOPE = rb"From [^\n]{0,1000}+\n"
_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?(%b)?((?:%b.*\n(?:[ \t].*\n)*+)*+)" % (_ENVELOPE, _NAME))
# Some programs leave a body's "From " lines as they are, so headers must follow: a usual one
# within the first lines.
_NEXT_MAIL = re.compile(
    rb"\n(?=%b(?=%b)(?:(?:%b|[ \t]).{0,1000}+\n){0,20}?%b:)"
    % (_ENVELOPE, _NAME, _NAME, _USUAL_NAME)
)
_LOOKAHEAD = 24_000  # the most bytes that it reads
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")
# Thunderbird's bits 0x0008 and 0x00200000, and the flag of mutt and Dovecot.
_DELETED = re.compile(
    rb"\nX-(?:Mozilla-Status: *+\w{3}[89a-f]|Mozilla-Status2: *+\w\w[2367abef]\w{5}"
    rb"|Status: *+[AFT]*+D[AFT]*+)[ \r]*+\n",
    re.IGNORECASE,
)
_END_OF_HEADERS = re.compile(rb"\n\r?\n")


class Stored(NamedTuple):
    """A mail in a file."""

    line: int
    data: bytes  # only the start, if it is too large
    is_last: bool
    is_too_large: bool = False

    @property
    def headers(self) -> bytes:
        end = _END_OF_HEADERS.search(self.data)
        return self.data[: end.end() if end else None]

    @property
    def is_marked_deleted(self) -> bool:
        return bool(_DELETED.search(self.headers))


def is_usual_header(name: str) -> bool:
    return bool(_KNOWN.fullmatch(f"{name}:".encode(errors="replace")))


def format_by_start(start: bytes) -> str | None:
    """Mail starts with several usual headers and a blank line. An mbox's `From ` counts as one."""
    block = _HEADERS.match(start)
    if not block or not start.startswith((b"\n", b"\r\n"), block.end()):
        return None
    if len(_names(block)) + bool(block[1]) < _SEVERAL:
        return None
    return "mbox" if block[1] else "mail"


def _names(block: re.Match[bytes]) -> set[bytes]:
    return set(map(bytes.lower, _KNOWN.findall(block[2])))


def sniffed(source: Source, format: str | None) -> tuple[str | None, Iterator[bytes]]:
    """Return the format and all the bytes. If no format is known, look for mail headers."""
    start, deadline = next(chunks := source.chunks(), b""), monotonic() + _PATIENCE
    while not (format := format or format_by_start(start)) and (block := _HEADERS.match(start)):
        names, rest = _names(block), start[block.end() :]
        is_waited_for = source.live and len(names) < _SEVERAL and block.end() > 0
        is_other = b"\n" in rest or (is_waited_for and not (names or block[1]))
        if is_other or len(start) > LONGEST_HEADERS:
            break
        if is_waited_for:
            coming = in_background(partial(next, chunks, b""))
            try:
                more = coming.result(max(0, deadline - monotonic()))
            except TimeoutError:
                return None, chain([start], (late.result() for late in [coming]), chunks)
        else:
            more = next(chunks, b"")
        if not more:
            break
        start += more
    return format, chain([start], chunks)


def mails(source: Source, chunks: Iterator[bytes], is_mbox: bool) -> Iterator[Stored]:
    """Cut the bytes into mails. `mailbox` reads no pipe or compressed file."""
    held, line = bytearray(), 1
    is_skipping = False  # the rest of a mail that is too large

    def whole(data: bytearray, is_last: bool) -> Iterator[Stored]:
        if len(data) > MAIL_LIMIT:
            yield Stored(line, bytes(data[:BATCH_SIZE]), is_last, is_too_large=True)
        elif not is_mbox:
            yield Stored(line, bytes(data), is_last)
        elif data.strip():
            yield Stored(line, _QUOTED_FROM.sub(b"\n", data), is_last)

    for chunk in chunks:
        unsearched, start = max(0, len(held) - _LOOKAHEAD), 0
        held += chunk
        ends = [m.end() for m in _NEXT_MAIL.finditer(held, unsearched)] if is_mbox else []
        for end in ends:
            source.has_more = end != ends[-1]
            if not is_skipping:
                yield from whole(held[start:end], is_last=False)
            line, start, is_skipping = line + held.count(b"\n", start, end), end, False
        del held[:start]
        if len(held) > MAIL_LIMIT + _LOOKAHEAD:
            if not is_skipping:
                yield from whole(held, is_last=False)
            line, is_skipping = line + held.count(b"\n", 0, -_LOOKAHEAD), True
            del held[:-_LOOKAHEAD]
    if not is_skipping:
        yield from whole(held, is_last=True)


def holds_several_mails(chunks: Iterator[bytes]) -> bool:
    """Whether these bytes are an mbox, and not one mail that has kept its `From ` line."""
    seen = next(chunks, b"")
    if format_by_start(seen) != "mbox":
        return False
    for chunk in chain([b""], chunks):
        if _NEXT_MAIL.search(seen := seen + chunk):
            return True
        seen = seen[-_LOOKAHEAD:]
    return False
