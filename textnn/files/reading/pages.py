"""HTML as the text that a browser shows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from html import unescape
from typing import Any

import webencodings

_UNSEEN = {"script", "style", "template", "noscript", "iframe", "xml"}
_BLOCKS = (
    "address|article|aside|blockquote|body|br|button|caption|center|dd|details|div|dl|dt|fieldset"
    "|figcaption|figure|footer|form|h1|h2|h3|h4|h5|h6|header|hr|html|img|label|legend|li|main|nav"
    "|ol|option|p|pre|section|summary|table|td|textarea|th|title|tr|ul"
)
_BREAKING = set(_BLOCKS.split("|"))
# These are never treated as hidden. A hidden html or body is usually shown by a script. The others
# have no end tag, so the rest of the page would be lost.
_NEVER_HIDDEN = {"html", "body", "bgsound", "embed", "source", "track", "wbr"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_MARKUP = re.compile(  # an end tag, a tag that needs none, or one with an attribute
    r"<(?:/[a-z][\w:]*+\s*+>"
    r"|(?:(?:br|hr|p|li|html|body|!doctype)\b|!--|[a-z]\w*+\s++[\w-]++=)[^<>]*+>)",
    re.IGNORECASE,
)
_PAGE = re.compile(  # a whole page, even if cut short, or a fragment from a block tag to an end tag
    r"\s*+(?:<(?:\?xml|!--)[^>]*+>\s*+)*+"
    rf"<(?:!doctype html|html\b.*</|(?:head|meta|style|span|{_BLOCKS})\b.*</\w++>\s*+$)",
    re.IGNORECASE | re.DOTALL,
)
_CHARSET = re.compile(rb"<(?:meta|\?xml)[^<>]+(?:charset|encoding)\s*=[\s\"']*([\w:.-]+)", re.I)


class _Screen:
    """Takes the parser's events. No tree is built, so a page may be nested to any depth."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._hidden = 0  # how deep within an element that is not shown

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._hidden or tag in _UNSEEN or (attributes and _is_hidden(tag, attributes)):
            self._hidden += 1
        elif tag in _BREAKING:
            self._parts.append("\0")

    def end(self, tag: str) -> None:
        if self._hidden:
            self._hidden -= 1
        elif tag in _BREAKING:
            self._parts.append("\0")

    def data(self, text: str) -> None:
        if not self._hidden:
            self._parts.append(text)

    def close(self) -> str:
        text, self._parts, self._hidden = "".join(self._parts), [], 0
        return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\0"))))


def _is_hidden(tag: str, attributes: Mapping[str, str]) -> bool:
    is_marked = "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style", ""))
    return bool(is_marked) and tag not in _NEVER_HIDDEN


@cache
def _parser() -> Any:
    """Return a parser that all threads share, which lxml locks for each use.

    A new parser for each page would hold its memory until garbage collection.
    """
    from lxml import etree

    parser = etree.HTMLParser(target=_Screen(), encoding="utf-8", huge_tree=True)
    return partial(etree.fromstring, parser=parser)


def visible_text(page: str) -> str:
    return _parser()(b"%b\n" % page.encode(errors="replace"))


def visible_texts(texts: Iterable[str]) -> list[str]:
    """For a column of HTML. A text that only mentions <b> or a < b is no markup."""
    return [visible_text(text) if _MARKUP.search(text) else unescape(text) for text in texts]


def are_pages(texts: Sequence[str]) -> bool:
    some = texts[:: 1 + len(texts) // 100]
    return sum(bool(_PAGE.match(text)) for text in some) >= max(1, len(some) / 10)


def declared_charset(start: bytes) -> str | None:
    found = _CHARSET.search(start[:4096])
    # A page that could be searched as ASCII is no UTF-16, whatever it says.
    return found[1].decode() if found and b"16" not in found[1][3:6] else None


def python_codec(charset: str | None) -> str | None:
    """As in browsers and mail programs, latin-1 means cp1252, and GB2312 means GBK."""
    label = (charset or "").partition("*")[0]  # a language may follow
    known = webencodings.lookup(label)
    if known and known.name not in ("replacement", "x-user-defined"):
        return known.codec_info.name
    try:
        b"a".decode(label, "replace")
    except (LookupError, ValueError):
        return None
    return label
