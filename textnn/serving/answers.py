"""One model's answers, by the code that `textnn predict` decides with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from starlette.exceptions import HTTPException

from textnn.averages.contextual import ContextualAverage
from textnn.model.model import Model
from textnn.model.rules import label_promises
from textnn.serving.messages import MAX_PAIRS, Query
from textnn.support.errors import TextnnError
from textnn.support.keywords import for_python
from textnn.support.options import Rule
from textnn.tasks import MultiTarget
from textnn.tasks.decisions import Decisions, rounded
from textnn.text.texts import CHUNK_BYTES, Texts

_INSTANT_SCORES = 10_000  # texts x labels
_ENCODER_PIECE_BYTES = 1 << 14  # about a second of its work
_PAIR_BYTES = 8  # each requested label counts as this many bytes, to keep a piece's answer small


class Answers(Protocol):
    """What the routes need of a model."""

    @property
    def info(self) -> dict[str, Any]: ...

    def is_instant(self, query: Query) -> bool:
        """Whether a short query is too little work to hold up other requests."""

    def predictions(self, query: Query) -> Iterable[list[Any]]:
        """Yield the predictions in pieces, so that work can stop if the client disconnects."""

    def promises(self, query: Query) -> dict[str, Any]:
        """Return the promise for each label of `only`, once the query has been answered."""


@dataclass(frozen=True)
class ModelAnswers:
    model: Model
    info: dict[str, Any]

    def is_instant(self, query: Query) -> bool:
        scores = len(query.inputs) * len(self.model.labels)
        return scores <= _INSTANT_SCORES and not self.model.average(ContextualAverage)

    def predictions(self, query: Query) -> Iterator[list[Any]]:
        try:
            rule, texts = self._read(query)
        except TextnnError as error:
            raise HTTPException(422, f"{error!s:.2000}") from None
        pairs = 0
        for chunk in [texts] if len(texts) == 1 else self._pieces(texts, rule):
            decisions = self.model.decide(chunk, rule)
            if (pairs := pairs + len(decisions.values)) > MAX_PAIRS:
                remedy = "send fewer texts, or ask for fewer labels"
                raise HTTPException(413, f"the answer has over {MAX_PAIRS:,} labels: {remedy}")
            yield self._shown(decisions)

    def promises(self, query: Query) -> dict[str, Any]:
        return label_promises(self.model, query.rule)

    def _pieces(self, texts: Texts, rule: Rule) -> Iterator[Texts]:
        labels = len(self.model.labels)
        asked = rule.k or len(rule.score or rule.only) or (1 if rule.threshold is None else labels)
        asked = labels if rule.all_scores else min(asked, labels)
        size = _ENCODER_PIECE_BYTES if self.model.average(ContextualAverage) else CHUNK_BYTES
        return (texts[rows] for rows in texts.slices(labels // 8 + _PAIR_BYTES * asked, size))

    @for_python  # errors then name options as Python keywords, which are also the JSON keys
    def _read(self, query: Query) -> tuple[Rule, Texts]:
        return self.model.settled(query.rule), self.model.encoded(query.inputs)

    def _shown(self, decisions: Decisions) -> list[Any]:
        values, labels = rounded(decisions.values, self.model.task.digits), self.model.labels
        if not labels:
            return [found[0] if found else None for found in decisions.split(values)]
        pairs = zip(decisions.columns.tolist(), values, strict=True)
        if isinstance(task := self.model.task, MultiTarget):
            places = decisions.columns.tolist()
            owners = [
                task.owners[at] if at >= 0 else n % len(task.target_names)
                for n, at in enumerate(places)
            ]
            found = zip(owners, self.model.answers[places], decisions.or_none(values), strict=True)
            return decisions.split(
                [
                    {"target": task.target_names[at], "label": x, "probability": p}
                    for at, x, p in found
                ]
            )
        return decisions.split([{"label": labels[at], "probability": p} for at, p in pairs])
