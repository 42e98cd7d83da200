"""The usual column names, and finding a column by its name or position."""

import re
from collections.abc import Sequence

# In tiers: a name from the first wins over any from the second.
TEXT_NAMES = (
    {"text", "texts"},
    {"body", "comment", "comments", "content", "description", "document", "feedback", "headline"}
    | {"input", "message", "messages", "msg", "query", "question", "review", "sentence", "sms"}
    | {"subject", "title", "tweet", "utterance", "nachricht", "texte", "texto", "文本", "内容"},
)
LABEL_NAMES = (
    {"label", "labels"},
    {"categories", "category", "class", "intent", "sentiment", "tag", "tags", "target", "topic"}
    | {"categoria", "categoría", "catégorie", "etiqueta", "kategorie", "klasse", "标签", "类别"},
)
ANY_TEXT_NAME = TEXT_NAMES[0] | TEXT_NAMES[1]
ANY_LABEL_NAME = LABEL_NAMES[0] | LABEL_NAMES[1]
_HEADING = (  # the last word of other usual names, as in reviewText or raw_input
    r"(?i)(?:^|[\W_]|(?-i:(?=[A-Z])))(?:abstract|answer|area|article|author|caption|code|complaint"
    r"|data|department|dept|desc|detail|doc|domain|email|emotion|example|flag|genre|group|issue"
    r"|kind|lang|language|level|narrative|news|note|output|paragraph|passage|phrase|polarity|post"
    r"|priority|problem|product|prompt|queue|rating|reason|remark|reply|request|response|section"
    r"|severity|snippet|source|statement|status|story|summary|team|ticket|transcript|txt|type"
    rf"|verbatim|verdict|x|y|{'|'.join(ANY_TEXT_NAME | ANY_LABEL_NAME)})s?$"
)
_NAME = re.compile(r"[^\s.?!。？！，]{0,30}(?:[ .][^\s.?!]{1,20}){0,2}")
_ID_NAME = re.compile(r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|index|idx|unnamed: \d+)|.*[a-z]I[dD]")
_ABOUT_LABEL = (  # as a rater or a model adds them, perhaps after a prefix such as llm_
    r"(?i)(?:.*[\W_])?(?:annotator|certainty|confidence|doubt|explanation|labell?er|logprob"
    r"|prediction|prob|probability|rater|rationale|reasoning|suggested)s?(?:[\W_].*)?"
    r"|fold|split|score(?:_.*)?"
)
_PREDICTION = re.compile(r"(.*)prediction(_\d+)?")


def folded(name: str) -> str:
    return name.strip().casefold()


def is_name(cell: str) -> bool:
    """Whether the cell is short enough for a column's name, and no sentence."""
    return bool(_NAME.fullmatch(cell.strip()))


def is_heading(cell: str) -> bool:
    return bool(re.search(_HEADING, cell))  # compiled only if needed, since that takes a while


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name.strip()))


def is_about_label(name: str) -> bool:
    """Whether a column tells how its row was labelled, so that new texts will not have it."""
    return bool(re.fullmatch(_ABOUT_LABEL, name.strip()))


def predicted(names: Sequence[str]) -> list[str]:
    """The columns that `predict` wrote, with or without a --prefix; predictions first."""
    found = list(filter(None, map(_PREDICTION.fullmatch, names)))
    shares = [match.expand(r"\1probability\2") for match in found]
    return [match[0] for match in found] + [name for name in shares if name in names]


def label_stem(name: str) -> str:
    """A name less the number that tells it from its siblings, as in label_2."""
    return folded(name).rstrip("0123456789").rstrip(" _.-")


def is_known(name: str) -> bool:
    return folded(name) in ANY_TEXT_NAME or folded(name) in ANY_LABEL_NAME or folded(name) == "id"


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a repeated one followed by its position."""
    seen: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in seen:
            name = f"{name or 'column'}_{position}"
        seen[name] = None
    return list(seen)


def find(names: Sequence[str], wanted: str) -> str | None:
    """The name as written, or else in any letter case."""
    if wanted in names:
        return wanted
    return next((name for name in names if folded(name) == folded(wanted)), None)


def at_position(names: Sequence[str], wanted: str) -> str | None:
    return names[int(wanted) - 1] if wanted.isdecimal() and 0 < int(wanted) <= len(names) else None
