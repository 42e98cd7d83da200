"""Keeps a model's advice up to date with the answers, by training again in the background."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from textnn.labelling.advice import Advice
from textnn.model.model import Model
from textnn.support.errors import TextnnError
from textnn.support.threads import in_background
from textnn.text.texts import Texts


class Labelled(NamedTuple):
    text: str
    labels: tuple[str, ...]  # empty where none fits
    is_hard: bool  # so that it is never scored


Train = Callable[[Sequence[Labelled], bool], Model]  # given the rows, and whether it is multi-label


class Adviser:
    def __init__(self, train: Train, texts: Texts) -> None:
        self._train, self._texts = train, texts
        self._training: Future[None] | None = None
        self.changes = 0  # to the answers, since the last training began
        self.advice: Advice | None = None
        self.trouble = ""  # why the last training failed

    @property
    def is_training(self) -> bool:
        return bool(self._training and not self._training.done())

    def start(self, rows: list[Labelled], is_multilabel: bool) -> None:
        self.changes, self._training = 0, in_background(partial(self._learn, rows, is_multilabel))

    def wait(self) -> None:
        """Wait for any training, and raise any unexpected error from it."""
        if training := self._training:
            self._training = None
            training.result()

    def _learn(self, rows: list[Labelled], is_multilabel: bool) -> None:
        if len({label for row in rows for label in row.labels}) < 2:
            return
        try:
            self.advice = Advice.of(self._train(rows, is_multilabel), self._texts, len(rows))
            self.trouble = ""
        except TextnnError as error:
            self.trouble = error.in_shell
