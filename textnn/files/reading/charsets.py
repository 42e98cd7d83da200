"""The charsets that mails and pages declare, as browsers and mail programs decode them."""

import codecs
from contextlib import suppress
from functools import lru_cache

import webencodings

# Senders name a standard, but write its later or wider form.
_WIDER = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
}
# Python's own codecs, which are no charsets. Punycode's time grows with the square of its input.
_NO_CHARSETS = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}
EAST_ASIAN = {*_WIDER.values(), "cp950", "euc_jp"}


@lru_cache
def python_codec(charset: str | None) -> str | None:
    """As in browsers and mail programs, latin-1 means cp1252, and GB2312 means GB18030."""
    label = (charset or "").partition("*")[0]  # a language may follow
    known = webencodings.lookup(label)
    if known and known.name not in ("replacement", "x-user-defined"):
        name = known.codec_info.name
    else:
        try:
            b"a".decode(label, "replace")
        except (LookupError, ValueError):
            return None
        name = codecs.lookup(label).name
    return None if name in _NO_CHARSETS else _WIDER.get(name, name)


def decode(data: bytes, codec: str) -> str:
    """Decode with Windows' additions to the charset. Other bad bytes become U+FFFD."""
    try:
        return data.decode(codec, "textnn.windows" if codec in EAST_ASIAN else "replace")
    except RuntimeError:  # how Python's ISO-2022-JP-2 meets a wrong escape
        return data.decode("ascii", "replace")


def _as_on_windows(error: UnicodeError) -> tuple[str, int]:
    """Read a character such as ① or €, which WHATWG's tables have and Python's lack."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    if error.encoding == "gb18030" and pair[0] == 0x80:
        return "€", error.start + 1
    with suppress(ValueError):
        if error.encoding == "big5hkscs":
            return pair.decode("cp950"), error.start + 2
        if first := {"euc_jp": 0xA1, "iso2022_jp_ext": 0x21}.get(error.encoding):
            row, cell = (range(first, first + 94).index(byte) for byte in pair)
            return _in_shift_jis(94 * row + cell).decode("cp932"), error.start + 2
    return "\ufffd", error.end


def _in_shift_jis(place: int) -> bytes:
    """The bytes for a place in the JIS X 0208 table, by WHATWG's Shift_JIS encoder."""
    lead, trail = divmod(place, 188)
    return bytes([lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)])


codecs.register_error("textnn.windows", _as_on_windows)
