"""Two spellings of what may be one label: spam and Spam or **spam**, or 1, 1.0 and True."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from textnn.data.examples import Examples, label_key
from textnn.data.spellings import tidied
from textnn.data.suspicions import RARE, unpunctuated
from textnn.files.reading import LabelOptions
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option

_ZERO_FRACTION = re.compile(r"^(-?\d+)\.0+$")
_TRUTHS = {"true": "1", "false": "0"}


def one_spelling(examples: Examples, labelling: LabelOptions) -> Examples:
    """Merge or refuse variant spellings of a label. A plain number wins, or else the commonest."""
    counts = dict(zip(examples.labels, examples.mentions.sum(axis=0), strict=True))
    ranked = sorted(counts, key=lambda x: (plain_spelling(tidied(str(x))) != str(x), -counts[x]))
    return _respelt(examples, ranked, set(), labelling).relabelled([])


def as_in_model(examples: Examples, labels: list[Any], labelling: LabelOptions) -> Examples:
    """Number the labels as a model does, and merge or refuse variant spellings of its labels."""
    meant = {label_key(label, False) for label in labels}
    return _respelt(examples, labels, meant, labelling).relabelled(labels)


def plain_spelling(name: str) -> str:
    return _TRUTHS.get(name.lower()) or _ZERO_FRACTION.sub(r"\1", unpunctuated(name))


def _untidy(names: set[str]) -> dict[str, str]:
    """Map each name to the other that it holds in marks or after a prefix.

    `hardware: other` is a class beside `other`, if most names with its prefix have no such twin.
    """
    found = {name: tidy for name in names if (tidy := tidied(name)) != name}
    prefixes = {name: name.rpartition(tidy)[0] for name, tidy in found.items()}
    balance = Counter[str]()
    for name, tidy in found.items():
        balance[prefixes[name]] += 1 if tidy in names else -1
    return {
        name: tidy
        for name, tidy in found.items()
        if tidy in names
        and (balance[prefixes[name]] > 0 or not any(map(str.isalpha, prefixes[name])))
    }


def _respelt(
    examples: Examples, ranked: list[Any], meant: set[str], labelling: LabelOptions
) -> Examples:
    untidy = _untidy({label_key(label, True) for label in [*ranked, *examples.labels]})

    def key(label: Any) -> str:
        folded = label_key(label, True)
        return folded if labelling.labels_as_written else plain_spelling(untidy.get(folded, folded))

    usual = {key(label): label for label in reversed(ranked)}

    def spelling(label: Any) -> Any:
        twin, written = usual.get(key(label), label), label_key(label, False)
        if written == label_key(twin, False):
            return twin
        if written in meant or labelling.label_case == "keep":
            return label
        # A label that is not a string, such as Python's 1.0, is merged with 1 without an error.
        if labelling.label_case is None and isinstance(label, str):
            rows = examples.mentions[:, [examples.labels.index(label)]].nonzero()[0]
            if not len(rows):
                return twin  # only ever denied
            if len(rows) <= RARE and unpunctuated(label) != label == tidied(label):
                return label  # a likely typo, which `suspicions.likely_typos` reports
            raise _twins(examples.place(rows[0]), twin, label)
        return twin

    return replace(examples, labels=list(map(spelling, examples.labels)))


def _twins(place: str, twin: Any, label: str) -> TextnnError:
    difference = "how the number is written"
    if label_key(twin, True) == label_key(label, True):
        difference = "letter case"
    elif unpunctuated(str(twin)).casefold() == unpunctuated(label).casefold():
        difference = "punctuation"
    elif any(tidied(str(one)) != str(one) for one in (twin, label)):
        return TextnnError(
            f"{place}: the label {label!r} looks like {twin!r} in marks or after a prefix. Make "
            f"them one with {Option('label_case', 'fold')}, or keep both with "
            f"{Option('label_case', 'keep')}. If a language model wrote the labels, give its file "
            f"as {Option('weak')}"
        )
    return TextnnError(
        f"{place}: the labels {twin!r} and {label!r} differ only in {difference}. Make them one "
        f"with {Option('label_case', 'fold')}, or keep both with {Option('label_case', 'keep')}"
    )
