"""Rows whose labels may be wrong, such as a language model's, lined up with the trusted rows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textnn.compiled import Keys
from textnn.data.examples import Examples, indicator, label_key
from textnn.data.label_table import is_label
from textnn.data.renaming import new_names
from textnn.data.spellings import tidied
from textnn.data.targets import with_more
from textnn.data.twins import plain_spelling
from textnn.data.weak_answers import WeakAnswers
from textnn.files.reading import Batch, LabelOptions
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import Progress, counted, some
from textnn.tasks import MultiTarget, Task
from textnn.text.texts import Texts, TextSpool
from textnn.text.tokens import fingerprints

# A label that no trusted row has is a class if it has this share of the median class's rows, and at
# least so many. It also is if it has this share of all the rows, and at least so many.
_OF_MEDIAN, _OF_ALL = (0.25, 3), (0.02, 5)
_MOST_WORDS = 3  # in a new class's name, beyond the trusted ones'. More make a sentence.

Answer = tuple[int, Any]  # a target's position, and a label


class WeakLabels(NamedTuple):
    """What the weak labeller said of some rows."""

    shares: sparse.csr_array  # a probability by row and label
    answered: np.ndarray  # by row and target

    def of(self, rows: Any) -> "WeakLabels":
        return WeakLabels(self.shares[rows], self.answered[rows])


@dataclass(frozen=True)
class WeakRows:
    texts: Texts
    said: WeakLabels

    @cached_property
    def fingerprints(self) -> Keys:
        return fingerprints(self.texts)

    def rows_of(self, texts: Texts) -> np.ndarray:
        """Return for each of these inputs the last weak row with the same one, or -1."""
        own, keys = self._keys, texts.with_values(fingerprints(texts))
        (shared,) = np.isin(own, keys).nonzero()
        found = dict(zip(own[shared].tolist(), shared.tolist(), strict=True))
        return np.array([found.get(key, -1) for key in keys.tolist()], np.int64)

    def are_among(self, texts: Texts) -> np.ndarray:
        return np.isin(self._keys, texts.with_values(fingerprints(texts)))

    @cached_property
    def _keys(self) -> Keys:
        return self.texts.with_values(self.fingerprints)


def weak_rows(
    batches: Iterable[Batch],
    answers: WeakAnswers,
    trusted: Examples,
    options: LabelOptions,
    progress: Progress,
) -> tuple[WeakRows, Examples]:
    """Collect the weak rows. Also return the trusted ones, with any classes that they lacked."""
    spool, values, source = TextSpool(), list[np.ndarray](), "the weak file"
    for batch in batches:
        spool.add(batch.texts)
        answers.add(batch)
        values, source = values + [batch.values] * (batch.values is not None), batch.source
    texts = replace(spool.finish(), values=np.concatenate(values) if values else None)
    if not (is_kept := (texts.ends > texts.starts) | texts.have_values()).any():
        raise TextnnError(f"{source} holds no text: check {Option('text_column')}")
    shares, says_none = (part[is_kept] for part in answers.finish())
    written, sizes = list(answers.names), shares.minimum(1).sum(axis=0)
    meant, known = _meant(written, trusted, options), _answers(trusted)
    totals = Counter[Answer]()
    for answer, size in zip(meant, sizes.tolist(), strict=True):
        totals[answer] += size
    if not any(map(totals.get, known)):
        raise _unrelated(source, written, trusted)
    if new := _frequent(totals, known, shares.shape[0]):
        trusted = _with_classes(trusted, new, shares @ _placing(meant, known + new))
        names = some([label for _, label in new])
        progress.say(f"Classes that only the weak labels have, so no row can test them: {names}")
    placing = _placing(meant, _answers(trusted))
    said = _weak_labels(shares @ placing, says_none, trusted.task)
    is_stray = (placing.sum(axis=1) == 0) & (sizes > 0)
    strays = [written[at][1][:40] for at in (-sizes).argsort(kind="stable") if is_stray[at]]
    note = f"Weak labels: {counted(len(says_none), 'row')}"
    if blank := int((~said.answered.any(1)).sum()):
        note += f", {blank:,} with no label"
    if strays:
        count = counted(shares[:, is_stray].nnz, "stray answer")
        note += f". Took {count} for no label: {some(strays)}"
    progress.say(note)
    return WeakRows(texts[is_kept], said), trusted


def _answers(examples: Examples) -> list[Answer]:
    blocks = enumerate(examples.task.blocks)
    return [(at, label) for at, block in blocks for label in examples.labels[block]]


def _meant(written: list[Answer], trusted: Examples, options: LabelOptions) -> list[Answer]:
    """Return the label that each name stands for: a trusted one, or its own tidy spelling."""

    def key(label: Any) -> str:
        return re.sub(r"[\s_]+", " ", plain_spelling(label_key(label, True)))

    def renamed(names: list[str]) -> list[str]:
        return new_names(names, options)

    known, names = _answers(trusted), [name for _, name in written]
    exact = {(target, label_key(label, False)): label for target, label in known}
    alike = {(target, key(label)): label for target, label in known}
    # Where real labels look untidy, as "Billing: fees" does, a new one may too.
    are_tidy = all(tidied(str(label)) == str(label) for label in trusted.labels)
    is_literal = options.labels_as_written or options.label_case == "keep"
    tidy_names = renamed(names if options.labels_as_written else list(map(tidied, names)))
    found = []
    for (target, _), name, tidy in zip(written, renamed(names), tidy_names, strict=True):
        spellings = [(exact, label_key(one, False)) for one in (name, tidy)]
        spellings += [(alike, key(one)) for one in (name, tidy) if not is_literal]
        label = next((own[target, k] for own, k in spellings if (target, k) in own), None)
        if label is None:
            label = _typed(tidy if are_tidy else name, trusted.labels)
            label = label if is_literal else alike.setdefault((target, key(label)), label)
        found.append((target, label))
    return found


def _typed(name: str, labels: list[Any]) -> Any:
    is_integer = type(labels[0]) is int and re.fullmatch(r"-?\d{1,18}(\.0+)?", name)
    return int(name.partition(".")[0]) if is_integer else name


def _frequent(totals: Counter[Answer], known: list[Answer], rows: int) -> list[Answer]:
    """Find the new labels that are classes, and no stray answers."""
    usual = np.median([totals[answer] for answer in known if totals[answer]])
    bounds, seen = ((usual, *_OF_MEDIAN), (rows, *_OF_ALL)), set(known)
    least = min(max(share * whole, floor) for whole, share, floor in bounds)
    words = max(len(str(label).split()) for _, label in known) + _MOST_WORDS
    kinds = {(target, type(label)) for target, label in known}
    return [
        (target, label)
        for (target, label), size in totals.most_common()
        if size >= least and (target, label) not in seen and (target, type(label)) in kinds
        if is_label(label) and len(str(label).split()) <= words and str(label).isprintable()
    ]


def _placing(meant: list[Answer], answers: list[Answer]) -> sparse.csr_array:
    """Return the matrix that moves each name's share to its label's column, if it has one."""
    columns = {answer: at for at, answer in enumerate(answers)}
    places = np.array([columns.get(answer, -1) for answer in meant], np.int32)
    return indicator(places[places >= 0], np.append(0, np.cumsum(places >= 0)), len(answers))


def _with_classes(trusted: Examples, new: list[Answer], shares: sparse.csr_array) -> Examples:
    """Add labels that no row has. In `shares`, their columns follow the others."""
    task, labels = trusted.task, trusted.labels + [label for _, label in new]
    if not isinstance(task, MultiTarget):
        return trusted.relabelled(sorted(labels))
    # In a hierarchy, each new label gets one path: the labels that most often come with it.
    task = replace(task, owners=[*task.owners, *(target for target, _ in new)])
    together = (shares[:, len(trusted.labels) :].T @ shares).toarray()
    owned = [np.array(task.owners) == at for at in range(len(task.target_names))]
    paths = np.stack([np.where(own, together, -1).argmax(1) for own in owned], 1)
    targets = indicator(paths.ravel(), np.arange(len(new) + 1) * len(owned), len(labels))
    more = replace(trusted[np.zeros(len(new), int)], task=task, targets=targets, labels=labels)
    both = with_more(trusted, more)
    return replace(
        trusted, task=both.task, labels=both.labels, targets=both.targets[: len(trusted)]
    )


def _weak_labels(shares: sparse.csr_array, says_none: np.ndarray, task: Task) -> WeakLabels:
    """With one label a text, several answers share its weight."""
    totals = np.stack([shares[:, block].sum(axis=1) for block in task.blocks], 1)
    if task.is_multilabel:
        return WeakLabels(shares.minimum(1), (totals > 0) | says_none[:, None])
    parts = zip(task.blocks, 1 / totals.clip(1).T[:, :, None], strict=True)
    shares = sparse.hstack([shares[:, block].multiply(scale) for block, scale in parts], "csr")
    return WeakLabels(shares, totals > 0)


def _unrelated(source: str, written: list[Answer], trusted: Examples) -> TextnnError:
    if not written:
        return TextnnError(f"{source} has no labels: give unlabelled texts as {Option('corpus')}")
    return TextnnError(
        f"{source}: none of its labels, such as {some([name[:40] for _, name in written])}, is one "
        f"of the trusted rows', such as {some(trusted.labels)}. Give its label column the name "
        f"that theirs has, or match the labels with {Option('rename_label')}"
    )
