"""HTML as the text that a browser shows."""

import re
import threading
from collections.abc import Container, Iterable, Mapping
from enum import Enum, auto
from functools import cache
from html import unescape
from typing import NamedTuple

# The parser searches all the open elements at each stray end tag. So it gets a page in pieces, and
# starts afresh once more than this many are open.
DEEPEST = 512
_PIECE_BYTES = 4096
_UNSEEN = {"script", "style", "template", "noscript", "iframe", "xml"}
_ENDING_PARAGRAPHS = (
    "address|article|aside|blockquote|center|dd|details|dialog|div|dl|dt|fieldset|figcaption|figure"
    "|footer|form|h1|h2|h3|h4|h5|h6|header|hgroup|hr|li|main|menu|nav|ol|p|pre|search|section"
    "|summary|table|td|th|tr|ul"
)
_BLOCKS = f"{_ENDING_PARAGRAPHS}|body|br|button|caption|html|img|label|legend|option|textarea|title"
_BREAKING = set(_BLOCKS.split("|"))
_HEADINGS = {f"h{level}" for level in range(1, 7)}
# The start tags at which a browser ends an element that is still open. libxml2 misses some.
_ENDED_BY = {
    "p": set(_ENDING_PARAGRAPHS.split("|")),
    "li": {"li"},
    "tr": {"tr"},
    "button": {"button"},
    **dict.fromkeys(_HEADINGS, _HEADINGS),
    **dict.fromkeys(["dd", "dt"], ("dd", "dt")),
    **dict.fromkeys(["td", "th"], ("td", "th", "tr")),
}
# No start tag within one of these ends an element outside it.
_CONTAINERS = {"button", "dl", "menu", "object", "ol", "table", "ul", *_UNSEEN}
# These are never treated as hidden. A hidden html or body is usually shown by a script. The others
# have no end tag, so the rest of the page would be lost.
_NEVER_HIDDEN = {"html", "body", "bgsound", "embed", "source", "track", "wbr"}
_HIDING_ATTRIBUTES = {"hidden", "style"}
_STYLE = re.compile(r";\s*+(display|visibility)\s*+:\s*+([\w-]++)")
_ENDLESS_NUMBER = re.compile(r"&#\d{100,};?")  # Python refuses to convert thousands of digits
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


class _Visibility(Enum):
    SHOWN = auto()
    INVISIBLE = auto()  # but an inner element may be shown
    GONE = auto()


class _Stretch(NamedTuple):
    """From the start of an element to its end."""

    depth: int
    visibility: _Visibility
    ended_by: Container[str] = ()  # start tags


_WHOLE_PAGE = _Stretch(0, _Visibility.SHOWN)


class _Screen:
    """Takes the parser's events, so that no tree is built."""

    def __init__(self) -> None:
        self.open_tags = [""]
        self._parts: list[str] = []
        self.data = self._parts.append  # the quickest way; hidden text is cut off again later
        self._outer: list[_Stretch] = []
        self._stretch, self._is_shown, self._hidden_from = _WHOLE_PAGE, True, 0

    def _enter(self, stretch: _Stretch) -> None:
        if self._is_shown:
            self._hidden_from = len(self._parts)
        else:
            leaves_gap = self._stretch.visibility is _Visibility.INVISIBLE
            self._parts[self._hidden_from :] = [" "] * leaves_gap
        self._stretch, self._is_shown = stretch, stretch.visibility is _Visibility.SHOWN

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        while tag in self._stretch.ended_by:
            self._enter(self._outer.pop())
        may_hide = tag in _UNSEEN or (attributes and not _HIDING_ATTRIBUTES.isdisjoint(attributes))
        if (may_hide or not self._is_shown) and (stretch := self._begun_by(tag, attributes)):
            self._outer.append(self._stretch)
            self._enter(stretch)
        self.open_tags.append(tag)
        if tag in _BREAKING:
            self._parts.append("\0")

    def _begun_by(self, tag: str, attributes: Mapping[str, str]) -> _Stretch | None:
        depth, around = len(self.open_tags), self._stretch.visibility
        own = around if around is _Visibility.GONE else _visibility(tag, attributes) or around
        if own is around:
            return _Stretch(depth, own) if tag in _CONTAINERS else None
        block = tag if tag in _BREAKING or tag in _CONTAINERS else self.open_tags[-1]
        return _Stretch(depth, own, _ENDED_BY.get(block, ()))

    def end(self, tag: str) -> None:
        if tag in _BREAKING:
            self._parts.append("\0")
        self.open_tags.pop()
        if len(self.open_tags) == self._stretch.depth:
            self._enter(self._outer.pop())

    def close(self) -> str:
        self._enter(_WHOLE_PAGE)
        lines = " ".join("".join(self._parts).split()).split("\0")
        self._parts.clear()
        self.open_tags, self._outer = [""], []
        return "\n".join(filter(None, map(str.strip, lines)))


def _visibility(tag: str, attributes: Mapping[str, str]) -> _Visibility | None:
    """What an element says of itself. Where its styles conflict, the text is kept."""
    if tag in _UNSEEN:
        return _Visibility.GONE
    if tag in _NEVER_HIDDEN:
        return None
    styles = _STYLE.findall(f";{attributes.get('style', '').lower()}")
    displays = {value for name, value in styles if name == "display"}
    if displays == {"none"} or ("hidden" in attributes and not displays):
        return _Visibility.GONE
    visibilities = {value for name, value in styles if name == "visibility"} - {"inherit"}
    if visibilities:
        return _Visibility.INVISIBLE if visibilities == {"hidden"} else _Visibility.SHOWN
    return None


class _Parser(threading.local):
    """One for each thread. One for each page would hold its memory until garbage collection."""

    def __init__(self) -> None:
        from lxml import etree

        self._screen = _Screen()
        self._parser = etree.HTMLParser(target=self._screen, encoding="utf-8", huge_tree=True)

    def read(self, page: bytes, start: int) -> tuple[str, int]:
        """Return the text from `start` until the page ends or is too deep, and where that is."""
        try:
            while start < len(page) and len(self._screen.open_tags) <= DEEPEST:
                end = page.find(b"<", start + _PIECE_BYTES)
                self._parser.feed(piece := page[start : end if end > 0 else None])
                start += len(piece)
        finally:
            text = self._parser.close()
        return text, start


_parser = cache(_Parser)


def visible_text(page: str) -> str:
    data, start, texts = b"%b\n" % page.encode(errors="replace"), 0, []
    while start < len(data):
        text, start = _parser().read(data, start)
        texts.append(text)
    return "\n".join(filter(None, texts))


def visible_texts(texts: Iterable[str]) -> list[str]:
    """For a column of HTML. A text that only mentions <b> or a < b is no markup."""
    return [visible_text(text) if _MARKUP.search(text) else _unescaped(text) for text in texts]


def _unescaped(text: str) -> str:
    return unescape(_ENDLESS_NUMBER.sub("\ufffd", text))


def is_page(text: str) -> bool:
    return bool(_PAGE.match(text))


def declared_charset(start: bytes) -> str | None:
    found = _CHARSET.search(start[:4096])
    # A page that could be searched as ASCII is no UTF-16, whatever it says.
    return found[1].decode() if found and b"16" not in found[1][3:6] else None
