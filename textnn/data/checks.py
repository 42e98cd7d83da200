"""Stops a run whose labels would train the wrong model."""

import re
from itertools import chain
from typing import Any

import numpy as np

from textnn.data.examples import Examples, label_key
from textnn.data.numbers import refuse_wild_numbers
from textnn.errors import TextnnError
from textnn.files.reading import LabelOptions
from textnn.progress import Progress
from textnn.text.tokens import tokenize

_LIST_SEPARATORS = "|;, "


def checked_for_training(
    examples: Examples, task: str | None, labelling: LabelOptions, progress: Progress
) -> Examples:
    """Refuse labels that would train the wrong model, and put the rest in order."""
    if not any(len(tokenize(chunk).keys) for chunk in examples.texts.chunks()):
        raise TextnnError("the texts hold nothing visible: check --text-column")
    if not examples.weights.any():
        raise TextnnError("every row has the weight 0: check --weight-column")
    if not examples.task.has_labels:
        if not np.ptp(examples.targets):
            raise TextnnError("every row has the same number: check --label-column")
        if not labelling.labels_as_written:
            refuse_wild_numbers(examples)
        return examples
    examples = _one_case(examples, labelling.label_case)
    labels = examples.labels
    if len(labels) < 2:
        raise TextnnError(
            f"the only labels are {labels}, and training needs two classes: "
            "add rows of another, or check --label-column"
        )
    if task == "binary" and len(labels) != 2:
        raise TextnnError(f"--task binary needs 2 labels, and there are {len(labels):,}")
    if not examples.task.several:
        _require_single_labels(examples, "Train with --task multilabel")
        if task is None:
            _refuse_joined_lists(labels)
            _refuse_measurements(labels, len(examples))
    return examples.relabelled(sorted(labels))


def checked_for_scoring(examples: Examples, labels: list[Any], labelling: LabelOptions) -> Examples:
    """Line rows up with a trained model's labels."""
    case = labelling.label_case
    if not examples.task.has_labels:
        return examples
    if not examples.task.several:
        _require_single_labels(examples, "The model is not multi-label")
    unseen = examples.relabelled(labels).labels[len(labels) :]
    if case is None:
        _refuse_case_twins(examples, unseen, {label_key(label, True): label for label in labels})
    if examples.task.several and unseen:
        _refuse_joined_lists([*labels, *unseen])
    return examples.relabelled(labels, fold_case=case == "fold")


def _require_single_labels(examples: Examples, remedy: str) -> None:
    for row in np.flatnonzero(np.diff(examples.targets.indptr) != 1)[:1]:
        found = "several labels" if examples.targets[[row]].nnz else "an empty list of labels"
        raise TextnnError(f"{examples.place(row)}: {found} where one is expected. {remedy}")


def _one_case(examples: Examples, case: str | None) -> Examples:
    """Merge the spellings of one label under the commonest."""
    fold = case != "keep"
    rarest_first = np.argsort(-examples.targets.sum(axis=0), kind="stable")[::-1]
    usual = {label_key(examples.labels[at], fold): examples.labels[at] for at in rarest_first}
    if case is None:
        _refuse_case_twins(examples, examples.labels, usual)
    return examples.relabelled(list(usual.values()), fold)


def _refuse_case_twins(examples: Examples, labels: list[Any], usual: dict[str, Any]) -> None:
    for label in labels:
        twin = usual.get(label_key(label, True), label)
        if label_key(twin, False) != label_key(label, False):
            row = examples.targets[:, [examples.labels.index(label)]].nonzero()[0][0]
            raise TextnnError(
                f"{examples.place(row)}: the labels {twin!r} and {label!r} differ only in "
                "letter case. Say what they are with --label-case keep|fold"
            )


def _refuse_joined_lists(labels: list[Any]) -> None:
    """Joined lists outnumber their parts, or are largely made of labels that also stand alone."""
    names = set(map(str, labels))
    for separator in _LIST_SEPARATORS:
        joined = {
            name: [part.strip(" []'\"") for part in name.split(separator)]
            for name in sorted(names)
            if separator in name
        }
        alone = {name.strip("[]'\"") for name in names}
        made_of_labels = [name for name, parts in joined.items() if alone.issuperset(parts)]
        parts = set(chain.from_iterable(joined.values()))
        evident = len(made_of_labels) >= max(1 if separator == "|" else 2, len(joined) / 2)
        if separator == " ":  # "very good" beside "good" is no list
            evident = len(made_of_labels) >= max(10, len(joined) / 2)
        elif len(joined) >= 20:
            evident |= len(joined) > 1.5 * len(parts) or len(made_of_labels) > len(joined) / 10
        if evident:
            raise TextnnError(
                f"labels such as {(made_of_labels or list(joined))[0]!r} look like joined lists. "
                f"Split them with --label-separator '{separator}', or keep each as one class "
                "with --task multiclass"
            )


def _refuse_measurements(labels: list[Any], rows: int) -> None:
    fractions = sum(bool(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", str(label))) for label in labels)
    if fractions > max(50, rows / 5):
        raise TextnnError(
            f"the labels are {len(labels):,} different numbers. Predict a number with "
            "--task regression, or keep each as one class with --task multiclass"
        )
