"""Which text to ask about next, and when to train again. The terminal plays no part here."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np

from textnn.data.corpus import Corpus
from textnn.labelling.advice import RANDOM_SHARE, Advice
from textnn.labelling.answers import AnswerTable
from textnn.labelling.existing import ExistingLabels
from textnn.model.model import Model
from textnn.support.errors import TextnnError
from textnn.support.threads import in_background
from textnn.text.texts import Texts
from textnn.text.tokens import fingerprints

# Retraining waits for at least this many changes, and this share of the answers so far.
_LEAST_BATCH, _BATCH_SHARE = 10, 0.05


class Labelled(NamedTuple):
    text: str
    labels: tuple[str, ...]  # empty where none fits
    is_hard: bool  # so that it is never scored


class Question(NamedTuple):
    row: int  # of the corpus
    is_hard: bool  # one of the least sure, and not a random one


# Its arguments are the rows, whether the task is multi-label, and whether to train thoroughly.
Train = Callable[[Sequence[Labelled], bool, bool], Model]


class Session:
    def __init__(
        self,
        corpus: Corpus,
        existing: ExistingLabels,
        given: list[Labelled],
        earlier: list[Labelled],
        table: AnswerTable,
        train: Train,
        several: bool,
        seed: int | None,
    ) -> None:
        """`given` rows are only trained on. `earlier` rows are answers already in the table."""
        self.corpus, self.table, self.several = corpus, table, several
        self._given, self.answers, self._train = given, earlier, train
        self._existing = existing
        done = earlier if existing.doubts else given + earlier  # an audit lists labelled texts
        known = fingerprints(Texts.of([row.text for row in done]))
        self._is_done = np.isin(corpus.fingerprints, known)
        self._order = np.random.default_rng(seed).permutation(len(corpus.texts)).tolist()
        # The questions so far, each with the row that it added to the table, or None if it was
        # skipped.
        self._past: list[tuple[Question, bytes | None]] = []
        self._changes = 0  # since the last training began
        self._training: Future[None] | None = None
        self.advice: Advice | None = None
        self.trouble = ""  # why the last training failed
        self._learn(given + earlier, several, thoroughly=False)
        self._retrain()
        self.question = self._next()

    @property
    def is_training(self) -> bool:
        return bool(self._training and not self._training.done())

    def classes(self) -> dict[str, float | None]:
        """Rank the classes for the question, each with its probability if a model knows it."""
        counts = Counter(label for row in self._given + self.answers for label in row.labels)
        counts.update(self._existing.classes)
        chances = {}
        if (advice := self.advice) and self.question:
            chances = dict(
                zip(advice.labels, advice.probabilities[self.question.row].tolist(), strict=True)
            )
        ranked = sorted(counts, key=lambda label: (-chances.get(label, 0), -counts[label]))
        first = self._existing.at_issue(self.question.row) if self.question else ()
        return {label: chances.get(label) for label in (*first, *ranked)}

    def title(self) -> str:
        """Say what kind of text this is. Its label could sway an answer that validates."""
        if not (self.question and self.question.is_hard):
            return "A random text, which validates"
        kind = "A doubtful row" if self._existing.doubts else "A least sure text"
        labels = self._existing.labels[self.question.row]
        return f"{kind}, labelled {', '.join(labels)}" if labels else f"{kind}, which teaches"

    def answer(self, labels: Sequence[str]) -> None:
        assert self.question
        row, is_hard = self.question
        self.several |= len(labels) > 1
        written = self.table.add(self._existing.cells[row], labels, self.several, is_hard)
        self.answers.append(Labelled(self.corpus.texts.string(row), tuple(labels), is_hard))
        self._changes += 1
        self._pass(written)

    def skip(self) -> None:
        self._pass(None)

    def undo(self) -> None:
        """Go back to the last text of this run, and take back its answer."""
        if not self._past:
            return
        question, written = self._past[-1]
        if written:
            self.table.remove(written)
            self.answers.pop()
            self._changes += 1
        self._past.pop()
        self._is_done[question.row], self.question = False, question

    def keep_up(self) -> None:
        """Train again if a batch of answers is waiting, and the last training has ended."""
        if self._training and not self.is_training:
            self.wait()
        is_due = self._changes >= max(_LEAST_BATCH, _BATCH_SHARE * len(self.answers))
        if is_due and not self._training:
            self._retrain()

    def wait(self) -> None:
        """Wait for any training, and raise any unexpected error from it."""
        if training := self._training:
            self._training = None
            training.result()

    def _pass(self, written: bytes | None) -> None:
        assert self.question
        self._past.append((self.question, written))
        self._is_done[self.question.row] = True
        self.keep_up()
        self.question = self._next()

    def _next(self) -> Question | None:
        if doubts := self._existing.doubts:
            return next((Question(row, True) for row in doubts if not self._is_done[row]), None)
        turn, advice = len(self.answers), self.advice
        is_hard = bool(advice) and int((turn + 1) * (1 - RANDOM_SHARE)) > int(
            turn * (1 - RANDOM_SHARE)
        )
        rows = advice.least_sure if advice and is_hard else self._order
        return next((Question(row, is_hard) for row in rows if not self._is_done[row]), None)

    def _retrain(self) -> None:
        work = partial(self._learn, self._given + self.answers, self.several, thoroughly=True)
        self._changes, self._training = 0, in_background(work)

    def _learn(self, rows: list[Labelled], several: bool, thoroughly: bool) -> None:
        if len({label for row in rows for label in row.labels}) < 2:
            return
        try:
            self.advice = Advice.of(self._train(rows, several, thoroughly), self.corpus.texts)
            self.trouble = ""
        except TextnnError as error:
            self.trouble = error.in_shell
