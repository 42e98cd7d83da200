"""Telling mail from other input by its start, and cutting an mbox into its mails."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from time import monotonic

from textnn.files.reading.source import BATCH_SIZE, RECORD_LIMIT, Source
from textnn.support.threads import in_background

MAIL_LIMIT = 2 * RECORD_LIMIT  # bytes: attachments take most of them
_SEVERAL = 3
_PATIENCE = 1.0  # seconds that a live pipe's first lines wait, if they could be a mail's headers
_KNOWN = re.compile(
    rb"^(from|to|cc|bcc|subject|date|sender|reply-to|message-id|in-reply-to|references|received"
    rb"|return-path|delivered-to|envelope-to|mime-version|organization|newsgroups"
    rb"|authentication-results|(?:x|content|list|dkim|arc|resent)-[\w-]+):",
    re.IGNORECASE | re.MULTILINE,
)
_NAME = rb"[!-9;-~]{1,80}+:"
_ENVELOPE = rb"From (?:[^\n]{0,200}\d:\d\d[^\n]{0,100}|\S{1,200}\s?)\n"
_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?(%b)?((?:%b.*\n(?:[ \t].*\n)*+)*+)" % (_ENVELOPE, _NAME))
# Some programs leave a body's "From " lines as they are, so a header must follow.
_NEXT_MAIL = re.compile(rb"\n(?=%b%b)" % (_ENVELOPE, _NAME))
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")


def sniffed(source: Source, format: str | None) -> tuple[str | None, Iterator[bytes]]:
    """Return the format and all the bytes. If no format is known, look for mail headers."""
    start, deadline = next(chunks := source.chunks(), b""), monotonic() + _PATIENCE
    while not format and (block := _HEADERS.match(start)):
        names, rest = set(map(bytes.lower, _KNOWN.findall(block[2]))), start[block.end() :]
        if len(names) >= _SEVERAL and rest.startswith((b"\n", b"\r\n")):
            return "mbox" if block[1] else "mail", chain([start], chunks)
        is_waited_for = source.live and len(names) < _SEVERAL and block.end() > 0
        if b"\n" in rest or len(start) > BATCH_SIZE or (is_waited_for and not (names or block[1])):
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


def mails(source: Source, chunks: Iterator[bytes], is_mbox: bool) -> Iterator[tuple[int, bytes]]:
    """Each mail, with the line that it starts on. `mailbox` reads no pipe or compressed file."""
    held, line = bytearray(), 1
    for chunk in chunks:
        unsearched, start = max(0, len(held) - 500), 0
        held += chunk
        ends = [m.end() for m in _NEXT_MAIL.finditer(held, unsearched)] if is_mbox else []
        for end in ends:
            source.has_more = end != ends[-1]
            if held[start:end].strip():
                yield line, _QUOTED_FROM.sub(b"\n", held[start:end])
            line, start = line + held.count(b"\n", start, end), end
        del held[:start]
        if len(held) > MAIL_LIMIT:
            cause = f"the mail is larger than the limit of {MAIL_LIMIT:,} bytes"
            raise source.error(line, f"{cause}. Remove its attachments")
    if not is_mbox:
        yield line, bytes(held)
    elif held.strip():
        yield line, _QUOTED_FROM.sub(b"\n", held)
