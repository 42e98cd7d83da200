"""--fail-under and --fail-over: lower bounds for scores, and upper bounds for errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import ERRORS
from textnn.tasks import Task


@dataclass(frozen=True)
class Gates:
    floors: Mapping[str, float] = field(default_factory=dict)
    ceilings: Mapping[str, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.floors or self.ceilings)

    def check_names(self, task: Task) -> None:
        for flag, names, are_errors in (
            (Option("fail_under"), self.floors, False),
            (Option("fail_over"), self.ceilings, True),
        ):
            if not isinstance(names, Mapping):
                raise TextnnError(f"{flag} takes a dict, such as {{'accuracy': 0.8}}")
            known = [name for name in task.scores if (name in ERRORS) == are_errors]
            for name in names:
                if name not in known:
                    raise TextnnError(
                        f"{flag}: a {task.name} model has no {name} to gate this way. "
                        f"Use one of {', '.join(known)}"
                    )

    def enforce(self, scores: Mapping[str, Any], consequence: str = "") -> None:
        for name, floor in self.floors.items():
            if not scores[name] >= floor:
                raise TextnnError(f"{name} is {scores[name]:.6g}, under {floor:g}{consequence}")
        for name, ceiling in self.ceilings.items():
            if not scores[name] <= ceiling:
                raise TextnnError(f"{name} is {scores[name]:.6g}, over {ceiling:g}{consequence}")


def refuse_worse(against: Mapping[str, Any]) -> None:
    """Fail if the whole interval of the gain over an older model lies below zero."""
    if against["interval"][1] < 0:
        raise TextnnError(
            "the model is clearly worse than the old one: "
            "{score} fell from {old:.4f} to {new:.4f}".format(**against)
        )
