"""A label as a language model writes it: **billing**, "billing". or Category: billing."""

import re

_PAIRS = ("**", "__", "``", '""', "''", "“”", "„“", "‘’", "«»", "「」", "()", "[]", "{}", "<>")
_WORD = r"(?!not?\b)[^\W\d_]+"  # what follows "not" is denied, and so is no answer
_NOUN = r"(?:category|label|answer|class|classification)"
# A colon needs a space after it, and a dash a telling noun, or DESC:manner would lose its head.
_PREFIX = re.compile(
    rf"[*_#\s]*(?:{_WORD} ){{0,4}}"
    rf"(?:{_NOUN}[*_]*(?: ?[:=]| [-\u2013\u2014] | is:? )|{_WORD}[*_]*(?::(?=[*_]*\s)|\uff1a))"
    r"(?:[*_]+(?=\s))?",
    re.IGNORECASE,
)


def tidied(label: str) -> str:
    """Strip wrapping marks, a closing full stop and a prefix.

    A real class may look untidy. So take the result only where it is itself a label.
    """
    label = label.strip()
    prefix, marks = _PREFIX.match(label), len(label) - len(label.lstrip("*_"))
    # The marks of **Category:** belong to the prefix, and do not wrap the whole.
    if prefix and prefix[0].count(label[0]) >= 2 * marks:
        inner = label[prefix.end() :]
    elif label[:1] + label[-1:] in _PAIRS:
        inner = label[1:-1]
    else:
        inner = label.removesuffix(".").removesuffix("\u3002")
    return tidied(inner) if inner != label and any(map(str.isalnum, inner)) else label
