"""Renames and merges labels, as --rename-label asks."""

import re
from dataclasses import replace
from typing import Any

from textnn.data.examples import Examples, label_key
from textnn.files.reading import LabelOptions
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option


def renamed(examples: Examples, labelling: LabelOptions) -> Examples:
    if not labelling.rename_label:
        return examples
    if not examples.task.has_labels:
        raise TextnnError(f"a regression has no labels: leave out {Option('rename_label')}")
    return replace(examples, labels=new_names(examples.labels, labelling)).relabelled([])


def new_names(labels: list[Any], labelling: LabelOptions) -> list[Any]:
    """Return each label's name after the renaming. Numbers stay numbers if they all can."""
    folds = labelling.label_case == "fold"
    renames = {label_key(old, folds): new for old, new in labelling.renames().items()}
    names = [renames.get(label_key(label, folds), label) for label in labels]
    if names == labels or any(isinstance(label, str) for label in labels):
        return names
    typed = {name: int(name) for name in renames.values() if re.fullmatch(r"-?\d+", name)}
    typed |= {str(label): label for label in labels}
    numbers = [typed.get(str(name)) for name in names]
    return list(map(str, names)) if None in numbers else numbers


def common_renames(one: LabelOptions, other: LabelOptions) -> dict[str, str]:
    """Return renames that merge all the labels that either merges. The first's names prevail."""
    found = one.renames()
    for old, new in other.renames().items():
        gone, kept = found.get(old, old), found.get(new, new)
        if gone in found.values():
            gone, kept = kept, gone
        if gone != kept:
            found = {name: kept if now == gone else now for name, now in found.items()}
            found[gone] = kept
    return found


def absent(labels: list[Any], labelling: LabelOptions) -> list[str]:
    """List the old names that are not among these labels."""
    folds = labelling.label_case == "fold"
    present = {label_key(label, folds) for label in labels}
    return [old for old in labelling.renames() if label_key(old, folds) not in present]
