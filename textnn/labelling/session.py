"""Which text to ask about next, and when to train again. The terminal plays no part here."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textnn.data.corpus import Corpus
from textnn.files.reading.cells import as_text
from textnn.labelling.advice import RANDOM_SHARE, Advice, mean_chances
from textnn.labelling.advisers import Adviser, Labelled, Train
from textnn.labelling.answers import AnswerTable
from textnn.labelling.existing import ExistingLabels
from textnn.text.texts import Texts
from textnn.text.tokens import fingerprints

# The thorough model waits for at least this many changes, and this share of the answers so far.
_LEAST_BATCH, _BATCH_SHARE = 10, 0.05


class Question(NamedTuple):
    row: int  # of the corpus
    is_hard: bool  # one of the least sure, and not a random one


class Session:
    """Two models advise. A quick one follows each answer within seconds. A thorough one also learns
    from the corpus and any encoder, which can take minutes."""

    def __init__(
        self,
        corpus: Corpus,
        existing: ExistingLabels,
        given: list[Labelled],
        earlier: list[Labelled],
        table: AnswerTable,
        train_quickly: Train,
        train_thoroughly: Train,
        is_multilabel: bool,
        seed: int | None,
    ) -> None:
        """`given` rows are only trained on. `earlier` rows are answers already in the table."""
        self.corpus, self.table, self.is_multilabel = corpus, table, is_multilabel
        self._given, self.answers = given, earlier
        self._existing = existing
        done = earlier if existing.doubts else given + earlier  # an audit lists labelled texts
        known = fingerprints(Texts.of([row.text for row in done]))
        self._is_done = np.isin(corpus.fingerprints, known)
        self._order = np.random.default_rng(seed).permutation(len(corpus.texts)).tolist()
        # The questions so far, each with the row that it added to the table, or None if it was
        # skipped.
        self._past: list[tuple[Question, bytes | None]] = []
        self._quick = Adviser(train_quickly, corpus.texts)
        self._thorough = Adviser(train_thoroughly, corpus.texts)
        self._advisers = self._thorough, self._quick
        self._quick.start(given + earlier, is_multilabel)
        self._quick.wait()
        self._thorough.start(given + earlier, is_multilabel)
        self.question = self._next()

    @property
    def is_training(self) -> bool:
        return any(adviser.is_training for adviser in self._advisers)

    @property
    def _advice(self) -> list[Advice]:
        """First is the best that has a score, which is the thorough model's once it has one."""
        found = [adviser.advice for adviser in self._advisers if adviser.advice]
        return sorted(found, key=lambda advice: not advice.score)

    def status(self) -> str:
        if trouble := self._quick.trouble or self._thorough.trouble:
            return trouble
        rows = len(self._given) + len(self.answers)
        return next((advice.status(rows) for advice in self._advice), "No model yet")

    def classes(self) -> dict[str, float | None]:
        """Rank the classes for the question, each with its probability if a model knows it."""
        counts = Counter(label for row in self._given + self.answers for label in row.labels)
        counts.update(self._existing.classes)
        chances = mean_chances(self._advice, self.question.row) if self.question else {}
        ranked = sorted(counts, key=lambda label: (-chances.get(label, 0), -counts[label]))
        first = self._existing.at_issue(self.question.row) if self.question else ()
        return {label: chances.get(label) for label in (*first, *ranked)}

    def context(self) -> dict[str, str]:
        """The question's other columns, less any whose label could sway the answer."""
        assert self.question
        text = self.corpus.texts.string(self.question.row)
        cells = self.corpus.cells[self.question.row]
        hidden = {*self.corpus.text_columns, *self._existing.hidden(cells)}
        shown = {name: as_text(cell).strip() for name, cell in cells.items() if name not in hidden}
        return {name: cell for name, cell in shown.items() if cell and cell != text.strip()}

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
        self.is_multilabel |= len(labels) > 1
        written = self.table.add(self._existing.cells[row], labels, self.is_multilabel, is_hard)
        self.answers.append(Labelled(self.corpus.texts.string(row), tuple(labels), is_hard))
        self._count_change()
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
            self._count_change()
        self._past.pop()
        self._is_done[question.row], self.question = False, question

    def keep_up(self) -> None:
        """Train each model again if enough answers are waiting, and its last training has ended."""
        batch = max(_LEAST_BATCH, _BATCH_SHARE * len(self.answers))
        for adviser, least in (self._quick, 1), (self._thorough, batch):
            if not adviser.is_training:
                adviser.wait()
                if adviser.changes >= least:
                    adviser.start(self._given + self.answers, self.is_multilabel)

    def wait(self) -> None:
        for adviser in self._advisers:
            adviser.wait()

    def _count_change(self) -> None:
        for adviser in self._advisers:
            adviser.changes += 1

    def _pass(self, written: bytes | None) -> None:
        assert self.question
        self._past.append((self.question, written))
        self._is_done[self.question.row] = True
        self.keep_up()
        self.question = self._next()

    def _next(self) -> Question | None:
        if doubts := self._existing.doubts:
            return next((Question(row, True) for row in doubts if not self._is_done[row]), None)
        turn, advice = len(self.answers), next(iter(self._advice), None)
        is_hard = bool(advice) and int((turn + 1) * (1 - RANDOM_SHARE)) > int(
            turn * (1 - RANDOM_SHARE)
        )
        rows = advice.least_sure if advice and is_hard else self._order
        return next((Question(row, is_hard) for row in rows if not self._is_done[row]), None)
