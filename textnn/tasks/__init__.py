"""What a model predicts. Each task owns its link, loss, calibration and headline score."""

from textnn.tasks.base import Bend, Calibration, Task, bent
from textnn.tasks.multiclass import MultiClass
from textnn.tasks.multilabel import MultiLabel
from textnn.tasks.multitarget import MultiTarget
from textnn.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {
    "binary": MultiClass,
    "multiclass": MultiClass,
    "multilabel": MultiLabel,
    "multitarget": MultiTarget,
    "regression": Regression,
}

__all__ = [
    "TASKS",
    "Bend",
    "Calibration",
    "MultiClass",
    "MultiLabel",
    "MultiTarget",
    "Regression",
    "Task",
    "bent",
]
