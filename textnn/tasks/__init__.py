"""What a model predicts: a list of targets, usually one. Each has a task that owns its ways."""

from textnn.tasks.base import Calibration, Saturation, Target, Task, saturated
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
    "Calibration",
    "MultiClass",
    "MultiLabel",
    "MultiTarget",
    "Regression",
    "Saturation",
    "Target",
    "Task",
    "saturated",
]
