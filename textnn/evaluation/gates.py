"""--fail-under, --fail-over and --fail-if-worse: the scores that a model must not miss."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import ERRORS, LABEL_SCORES
from textnn.support.progress import some
from textnn.tasks import Task

Scores = Mapping[str, Any]


@dataclass(frozen=True)
class Gates:
    """A floor's name is that of a score, or one such as `recall:LABEL`."""

    floors: Mapping[str, float] = field(default_factory=dict)
    ceilings: Mapping[str, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.floors or self.ceilings)

    def check_names(self, task: Task, labels: Sequence[Any]) -> None:
        for flag, names, are_errors in (
            (Option("fail_under"), self.floors, False),
            (Option("fail_over"), self.ceilings, True),
        ):
            if not isinstance(names, Mapping):
                raise TextnnError(f"{flag} takes a dict, such as {{'accuracy': 0.8}}")
            known = [name for name in task.scores if (name in ERRORS) == are_errors]
            by_label = LABEL_SCORES if task.has_labels and not are_errors else ()
            for name in names:
                score, colon, label = str(name).partition(":")
                if score not in (by_label if colon else known):
                    choices = ", ".join([*known, *(f"{one}:LABEL" for one in by_label)])
                    raise TextnnError(
                        f"{flag}: a {task.name} model has no {name} to gate this way. "
                        f"Use one of {choices}"
                    )
                if colon and label not in (own := task.names(labels)):
                    raise TextnnError(
                        f"{flag}: the model has no label {label!r}. It has {some(own, 20)}"
                    )

    def enforce(
        self, scores: Scores, per_label: Scores | None = None, consequence: str = ""
    ) -> None:
        for name, floor in self.floors.items():
            score, colon, label = name.partition(":")
            own = (per_label or {}).get(label, {}) if colon else scores
            if colon and not own.get("support"):
                raise TextnnError(
                    f"{name} is unknown, since no scored row has that label{consequence}. "
                    "Add rows of it"
                )
            if not own[score] >= floor:
                raise TextnnError(f"{name} is {own[score]:.6g}, under {floor:g}{consequence}")
        for name, ceiling in self.ceilings.items():
            if not scores[name] <= ceiling:
                raise TextnnError(f"{name} is {scores[name]:.6g}, over {ceiling:g}{consequence}")


def refuse_worse(against: Scores) -> None:
    """Fail if the main score or a label is clearly worse than an older model's, or a label lost."""
    causes = []
    if against["interval"][1] < 0:
        causes.append("{score} fell from {old:.4f} to {new:.4f}".format(**against))
    if lost := against.get("lost_labels", []):
        causes.append(f"it has lost {some(lost)}")
    fell = [one for one in against.get("worse_labels", []) if one["label"] not in lost]
    for one in fell[:3]:
        causes.append("the F1 of {label!r} fell from {old_f1:.3f} to {new_f1:.3f}".format(**one))
    if causes:
        raise TextnnError(f"the model is clearly worse than the old one: {'; '.join(causes)}")
