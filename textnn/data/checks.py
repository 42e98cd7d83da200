"""Stops a run whose labels would train or score the wrong model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textnn.data import suspicions, targets
from textnn.data.examples import Examples
from textnn.data.numbers import refuse_wild_numbers
from textnn.data.renaming import renamed
from textnn.data.twins import as_in_model, one_spelling
from textnn.files.reading import LabelOptions
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import Progress, counted
from textnn.tasks import MultiClass, MultiTarget, Task
from textnn.text.tokens import tokenize

_FEW_ROWS_A_CLASS = 5
_SAMPLED_TEXTS = 100


def checked_for_training(
    examples: Examples,
    task: str | None,
    labelling: LabelOptions,
    progress: Progress,
    has_encoder: bool = False,
) -> Examples:
    """Refuse labels that would train the wrong model, and put the rest in order."""
    if isinstance(examples.task, MultiTarget):
        given = task and MultiClass.name, labelling, progress, has_encoder
        return targets.for_training(examples, lambda part: checked_for_training(part, *given))
    if len({isinstance(label, str) for label in examples.labels}) > 1:
        raise TextnnError("the labels mix strings and numbers: make them one type")
    examples = renamed(examples, labelling)
    if not any(len(tokenize(chunk).keys) for chunk in examples.texts.chunks()):
        raise TextnnError(f"the texts hold nothing visible: check {Option('text_column')}")
    if not examples.task.has_labels:
        if not np.ptp(examples.targets):
            raise TextnnError(f"every row has the same number: check {Option('label_column')}")
        if not labelling.labels_as_written:
            refuse_wild_numbers(examples)
        return examples
    examples = one_spelling(examples, labelling)
    labels = examples.labels
    if len(labels) < 2:
        raise TextnnError(
            f"the only labels are {labels}, and training needs two classes: "
            f"add rows of another, or check {Option('label_column')}{_path_to_flag(examples)}"
        )
    if task == "binary" and len(labels) != 2:
        raise TextnnError(
            f"{Option('task', 'binary')} needs 2 labels, and there are {len(labels):,}"
        )
    if not examples.task.is_multilabel:
        _require_single_labels(examples, f"Train with {Option('task', 'multilabel')}")
    elif examples.targets.nnz == len(examples) * len(labels):
        raise TextnnError(
            f"{_sources(examples)}: every row has every label, such as "
            f"{suspicions.some(map(str, labels))}. Choose a {Option('label_column')} that holds "
            "only those that apply"
        )
    elif task is None and labelling.empty_label is None and not _has_unasked(examples):
        _refuse_unfinished_labelling(examples)
    if not labelling.labels_as_written:
        counts = dict(
            zip(map(str, labels), map(int, (examples.mentions > 0).sum(axis=0)), strict=True)
        )
        if sign := _sign_of_nonsense(examples, counts, task, has_encoder):
            raise TextnnError(
                f"{_sources(examples)}: {sign}, or keep them as they are with "
                f"{Option('labels_as_written', True)}"
            )
        for doubt in filter(
            None, [suspicions.likely_typos(counts), suspicions.likely_gaps(counts)]
        ):
            progress.say(doubt)
    return examples.relabelled(sorted(labels))


def checked_for_scoring(
    examples: Examples, task: Task, labels: list[Any], labelling: LabelOptions
) -> Examples:
    """Line rows up with a trained model's task and labels."""
    if isinstance(task, MultiTarget):
        return targets.for_scoring(
            _in_order(examples, task.target_names),
            task,
            labels,
            lambda part, own: checked_for_scoring(part, part.task, own, labelling),
        )
    examples = renamed(examples, labelling)
    if not examples.task.has_labels:
        return examples
    if not examples.task.is_multilabel:
        _require_single_labels(examples, "The model is not multi-label")
    examples = as_in_model(examples, labels, labelling).with_used_labels(len(labels))
    names = list(map(str, examples.labels))
    known, unseen = names[: len(labels)], names[len(labels) :]
    may_be_lists = examples.task.is_multilabel and not labelling.labels_as_written
    if may_be_lists and (sign := suspicions.joined_lists(names, unseen)):
        raise TextnnError(f"{_sources(examples)}: {sign}")
    if unseen and not (examples.mentions.indices < len(labels)).any():
        raise TextnnError(
            f"{_sources(examples)}: none of its labels, such as {suspicions.some(unseen)}, is one "
            f"of the model's, such as {suspicions.some(known)}. Check the model and "
            f"{Option('label_column')}, or try {Option('labels_as_written', True)}"
        )
    return examples


def _in_order(examples: Examples, columns: Sequence[str]) -> Examples:
    """Match the rows' targets with a model's, by name if possible, or else by position."""
    task = examples.task
    assert isinstance(task, MultiTarget)
    if len(task.target_names) != len(columns):
        raise TextnnError(
            f"{_sources(examples)}: the model answers {suspicions.some(columns)}, so give a "
            f"{Option('label_column')} for each of them"
        )
    own, wanted = ([name.casefold() for name in names] for names in (task.target_names, columns))
    moved = list(map(wanted.index, own)) if set(own) == set(wanted) else range(len(own))
    return replace(examples, task=MultiTarget(columns, [moved[at] for at in task.owners]))


def _sign_of_nonsense(
    examples: Examples, counts: dict[str, int], task: str | None, has_encoder: bool
) -> str | None:
    """Describe any sign that the labels are not really classes.

    If the user named a single-label task, each value is a class, whatever its form.
    """
    texts, rows_per_class = examples.texts, len(examples) / len(counts)
    if rows_per_class < _FEW_ROWS_A_CLASS:
        rows = range(0, len(texts), 1 + len(texts) // _SAMPLED_TEXTS)
        if sign := suspicions.whole_files(list(map(texts.string, rows)), rows_per_class):
            return sign
    if sign := suspicions.data_splits(counts) or _swapped_rows(examples, counts):
        return sign
    if task is not None and not examples.task.is_multilabel:
        return None
    # With an encoder, one description per class is enough to train on. The texts must all differ,
    # since repeated ones suggest that the text and label columns were swapped.
    may_describe = has_encoder and len(np.unique(examples.fingerprints)) >= len(counts) == len(
        texts
    )
    return (
        suspicions.structure(counts)
        or suspicions.measurements(counts)
        or suspicions.joined_lists(counts, counts)
        or suspicions.nearly_all_different(counts, texts.size / len(texts), may_describe)
    )


def _swapped_rows(examples: Examples, counts: dict[str, int]) -> str | None:
    """Detect a joined file whose later part has its columns the other way round."""
    is_sentence = np.array([count == 1 and " " in name for name, count in counts.items()])
    rows = np.flatnonzero(examples.targets @ is_sentence)[:_SAMPLED_TEXTS].tolist()
    swapped = [row for row in rows if counts.get(examples.texts.string(row).strip(), 0) > 1]
    if len(swapped) <= max(2, len(rows) / 2):
        return None
    return (
        f"rows such as line {examples.lines[swapped[0]]} have a label for their text, and a text "
        "for their label. Give joined files one by one"
    )


def _require_single_labels(examples: Examples, remedy: str) -> None:
    for row in np.flatnonzero(np.diff(examples.targets.indptr) != 1)[:1]:
        found = "several labels"
        if not examples.targets[[row]].nnz:
            found, remedy = (
                "an empty list of labels",
                f"{remedy}. {Option('empty_label', 'skip')} leaves such rows out",
            )
        raise TextnnError(f"{examples.place(row)}: {found} where one is expected. {remedy}")


def _refuse_unfinished_labelling(examples: Examples) -> None:
    """Labelling tools export rows that are not labelled yet as empty lists."""
    sizes = np.diff(examples.targets.indptr)
    if sizes.max() == 1:
        raise TextnnError(
            f"{examples.place(int(sizes.argmin()))}: no label is marked in "
            f"{counted(int((sizes == 0).sum()), 'row')} like this one, and exactly one in every "
            f"other. If they are not labelled yet, give {Option('empty_label', 'skip')}; if no "
            f"label fits them, {Option('empty_label', 'none-applies')}"
        )


def _has_unasked(examples: Examples) -> bool:
    return examples.is_partial and examples.mentions.nnz < len(examples) * len(examples.labels)


def _path_to_flag(examples: Examples) -> str:
    if not (examples.task.is_multilabel and examples.labels and len(examples.label_columns) == 1):
        return ""
    path = f"{examples.label_columns[0]}.{examples.labels[0]}"
    return f". Where the label is mapped to 0 or 1, give {Option('label_column', path)}"


def _sources(examples: Examples) -> str:
    return examples.sources[0] + (" and others" if examples.sources[1:] else "")
