"""How a model was made."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NotRequired, Self, TypedDict

from textnn.files.reading.options import LabelOptions


class Epoch(TypedDict):
    epoch: int
    loss: float
    valid_loss: NotRequired[float]
    valid_score: NotRequired[float]


@dataclass(frozen=True)
class Validated:
    """The scores on the held-out rows."""

    rows: int
    scores: Mapping[str, float]
    folds: int = 1
    interval: tuple[float, float] | None = None  # 95%, of the headline score
    baseline: float | None = None  # that score, for always giving the commonest label or the mean
    never_found: tuple[Any, ...] = ()  # labels that occurred, and were never predicted rightly
    seldom_found: tuple[Any, float] | None = None  # a rare label that is mostly missed, and its F1
    with_repeats: float | None = None  # the headline score, counting repeated texts too
    by_target: Mapping[str, float] | None = None  # each target's accuracy, if there are several

    def as_json(self) -> dict[str, Any]:
        rest = asdict(self)
        return {"rows": rest.pop("rows"), **rest.pop("scores"), **rest}

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        own = _fields_in(cls, facts)
        return cls(scores={name: facts[name] for name in facts if name not in own}, **own)


@dataclass(frozen=True)
class EncoderUse:
    name: str
    revision: str
    mode: str
    share: float = 1.0  # the share of validation rows that the fast model was unsure of
    scores: Mapping[str, float] | None = None  # the headline score in each mode
    fine_tuned: bool = False


@dataclass(frozen=True)
class CorpusUse:
    read: int  # texts
    used: int  # 0 if the corpus was not kept


@dataclass(frozen=True)
class WeakUse:
    rows: int
    accuracy: float | None  # of their labels, on the trusted texts that are among them
    used: int  # 0 if they were not kept


@dataclass(frozen=True, kw_only=True)
class About:
    textnn: str  # the version that trained it
    rows: int
    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    label_shapes: Mapping[str, str] = field(default_factory=dict)  # by column
    options: Mapping[str, Any]
    vectors: Mapping[str, Any] | None = None
    encoder: EncoderUse | None = None
    corpus: CorpusUse | None = None
    weak: WeakUse | None = None
    epochs: int
    temperature: float = 1.0
    validation: Validated | None = None
    history: tuple[Epoch, ...] = ()
    labelling: LabelOptions = field(default_factory=LabelOptions)
    matrix_columns: int | None = None  # where the labels came as a 0/1 matrix
    agreement: float | None = None  # how often a vote agrees with its row's majority
    shrunk_to: int | None = None
    validation_before_shrinking: Validated | None = None

    def as_json(self) -> dict[str, Any]:
        facts = asdict(self)
        return facts | {name: one.as_json() for name in _SCORED if (one := getattr(self, name))}

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        known = _fields_in(cls, facts)
        known |= {name: Validated.from_json(facts[name]) for name in _SCORED if facts.get(name)}
        for name, kind in ("encoder", EncoderUse), ("corpus", CorpusUse), ("weak", WeakUse):
            if facts.get(name):
                known[name] = kind(**_fields_in(kind, facts[name]))
        given = {name: value for name, value in facts["labelling"].items() if value is not None}
        known["labelling"] = LabelOptions(**_fields_in(LabelOptions, given))
        return cls(**known)


_SCORED = ("validation", "validation_before_shrinking")


def _fields_in(kind: Any, facts: dict[str, Any]) -> dict[str, Any]:
    """Pick out a class's fields, since a later release may add facts. Lists become tuples."""
    found = {one.name: facts[one.name] for one in fields(kind) if one.name in facts}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in found.items()}
