"""A trained model. It never changes, so threads can share it."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from textnn.averages.features import FrozenVectors, Vocabulary
from textnn.averages.table import StoredTable
from textnn.compiled import Floats, Keys
from textnn.errors import TextnnError
from textnn.model.decisions import Decisions, Outputs, decide
from textnn.model.mlp import MLP, link
from textnn.options import Rule
from textnn.text.texts import Texts, as_strings
from textnn.text.tokens import Tokens, tokenize
from textnn.threads import cores, in_order, one_blas_thread

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    task: str
    labels: list[Any]
    vocabulary: Vocabulary | None
    table: StoredTable | None
    vectors: FrozenVectors | None
    mlp: MLP
    priors: Floats
    threshold: float | None  # at which a multi-label model assigns a label
    fingerprints: Keys | None  # of the training texts, sorted
    about: dict[str, Any]  # how it was made: options, text columns, validation scores, history

    @cached_property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)

    def predict(self, texts: Iterable[str]) -> Any:
        """Return an array of labels or numbers; for a multi-label model, a list of label lists."""
        batch = Texts.of(as_strings(texts))
        if self.task == "regression":
            return self._stack(lambda chunk: self.outputs(chunk).values[:, 0], batch)
        if self.task == "multiclass":
            return self.classes_[self._stack(lambda c: self.outputs(c).values.argmax(1), batch)]
        decisions = self.decide(batch, Rule(), cores())
        return decisions.split(self.classes_[decisions.columns].tolist())

    def predict_proba(self, texts: Iterable[str]) -> Floats:
        """Return probabilities, texts by labels. A text with nothing known gets the priors."""
        if self.task == "regression":
            raise TextnnError("a regression model has no probabilities: use predict")
        return self._stack(lambda chunk: self.outputs(chunk).values, Texts.of(as_strings(texts)))

    def transform(self, texts: Iterable[str]) -> Floats:
        """Return each text's averaged embeddings, as the MLP reads them."""
        return self._stack(lambda c: self.averages(tokenize(c))[0], Texts.of(as_strings(texts)))

    def save(self, path: str | os.PathLike[str]) -> None:
        from textnn.files.outputs import atomic
        from textnn.model.file import dumps

        with atomic(os.fspath(path)) as stream:
            stream.write(dumps(self))

    def __reduce__(self) -> tuple:
        from textnn.model.file import dumps, loads

        return loads, (dumps(self),)

    def __repr__(self) -> str:
        return f"<textnn {self.task} model, {len(self.labels)} labels>"

    def averages(self, tokens: Tokens) -> tuple[Floats, np.ndarray]:
        """Return the MLP's input, and which texts have something known in them."""
        parts = []
        if self.vocabulary and self.table:
            bags = self.vocabulary.bags(tokens)
            parts.append((self.table.average(bags), bags.offsets[1:] > bags.offsets[:-1]))
        if self.vectors:
            parts.append(self.vectors.means(tokens))
        if len(parts) == 1:
            return parts[0]
        return np.hstack([parts[0][0], parts[1][0]]), parts[0][1] | parts[1][1]

    def outputs(self, texts: Texts) -> Outputs:
        """Run one chunk of texts through the model."""
        tokens = tokenize(texts)
        averages, known = self.averages(tokens)
        values = link(self.task, self.mlp(averages))
        values[~known] = self.priors
        return Outputs(values, tokens.offsets[1:] == tokens.offsets[:-1], known)

    def decide(self, texts: Texts, rule: Rule, threads: int = 1) -> Decisions:
        """Choose the labels to show for each text."""
        self.check(rule)
        column = None if rule.score is None else self.column(rule.score)
        k, threshold = rule.k, rule.threshold
        if self.task != "multilabel":
            k = k or 1
        elif rule == Rule():
            threshold = self.threshold

        def work(chunk: Texts) -> Decisions:
            return decide(self.outputs(chunk), k, threshold, column)

        return Decisions.joined(list(self.map(work, texts, threads)))

    def has_seen(self, fingerprints: Keys) -> np.ndarray:
        """Mark the texts that are known to have been in the training data."""
        if self.fingerprints is None:
            return np.zeros(len(fingerprints), bool)
        return (
            self.fingerprints.take(self.fingerprints.searchsorted(fingerprints), mode="clip")
            == fingerprints
        )

    def check(self, rule: Rule) -> None:
        """Refuse a rule that does not fit this model."""
        if self.task == "regression" and rule != Rule():
            raise TextnnError("a regression model has no labels for -k, --threshold or --score")
        if rule.score is not None:
            self.column(rule.score)

    def column(self, label: str) -> int:
        names = list(map(str, self.labels))
        if label not in names:
            shown = ", ".join(names[:20]) + (", ... (see `textnn info`)" if names[20:] else "")
            raise TextnnError(f"the model has no label {label!r}. It has: {shown}")
        return names.index(label)

    def slices(self, texts: Texts) -> Iterator[slice]:
        """Cut texts into chunks. A row's scores take memory too, if there are many labels."""
        return texts.slices(len(self.labels) // 8)

    def map(self, work: Callable[[Texts], Result], texts: Texts, threads: int) -> Iterator[Result]:
        """Apply `work` to chunks of the texts in order, and at least once."""
        chunks = [texts[rows] for rows in self.slices(texts)] if texts else [texts]
        if len(chunks) == 1 or threads == 1:
            yield from map(work, chunks)
            return
        with one_blas_thread():
            yield from in_order(work, chunks, threads)

    def _stack(self, work: Callable[[Texts], np.ndarray], texts: Texts) -> np.ndarray:
        return work(texts) if len(texts) == 1 else np.concatenate([*self.map(work, texts, cores())])
