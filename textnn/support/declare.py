"""How an option is declared: once, for the commands, the estimator and the saved model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum
from math import inf
from typing import Any

from textnn.support.errors import TextnnError
from textnn.support.mentions import flag_name

FROM_DATA = object()  # as a default: the option is None until the data decides it


class Group(Enum):
    """The headings of a command's `--help-all`, in the order shown."""

    COMMON = "Common options"  # each command names its own: see `flags.command`
    ANSWERS = "Choosing the answers"
    OUTPUT = "Writing tables"
    ENCODER = "Pretrained encoder"
    TASK = "Task"
    VALIDATION = "Validation"
    GATES = "Failing on a bad score"
    COLUMNS = "Columns and labels"
    READING = "Reading files"
    VECTORS = "Word vectors"
    FEATURES = "Learned embeddings"
    NETWORK = "Network"
    LEARNING = "Training the network"
    REGULARISATION = "Regularisation"
    OTHER = "Other options"


@dataclass(frozen=True)
class OptionSpec:
    """What an option accepts, and how `--help` shows it."""

    kind: type
    help: str
    group: Group = Group.OTHER
    choices: tuple[str, ...] = ()
    low: float = -inf
    high: float = inf
    metavar: str | None = None
    repeated: bool = False  # the flag may be given several times
    adaptive: bool = False
    listed: bool = False  # the flag takes a comma-separated list

    def problem(self, value: Any) -> str | None:
        """Say what is wrong with one value, if anything is."""
        if self.choices:
            return None if value in self.choices else f"one of {', '.join(self.choices)}"
        if self.kind is bool:
            return None if value in (True, False) else "True or False"
        if self.kind not in (int, float):
            return None
        whole = self.kind is int
        if hasattr(value, "__index__" if whole else "__float__") and self.low <= value <= self.high:
            return None
        limit = f"from {self.low}" + (f" to {self.high}" if self.high < inf else " upward")
        return f"a {'whole ' if whole else ''}number {limit}"


def option(default: Any, kind: type, help: str, **spec: Any) -> Any:
    """Declare a dataclass field as an option."""
    if default is FROM_DATA:
        default, spec = None, spec | {"adaptive": True}
    return field(default=default, metadata={"spec": OptionSpec(kind, help, **spec)})


@dataclass(frozen=True)
class Declared:
    """A set of options that checks its own values."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            spec, value = declared.metadata["spec"], getattr(self, declared.name)
            if value is None and declared.default is None:
                continue
            several = spec.repeated or spec.listed
            is_list = several and isinstance(value, Iterable) and not isinstance(value, str)
            items = tuple(value) if is_list else (value,)
            for item in items:
                if wanted := spec.problem(item):
                    raise TextnnError(f"{declared.name} must be {wanted}, not {item!r}")
            items = tuple(map(spec.kind, items))  # NumPy's numbers cannot be stored as JSON
            object.__setattr__(self, declared.name, items if several else items[0])


def sorted_out(given: Mapping[str, Any], *kinds: type[Declared]) -> list[Any]:
    """Build each kind of options from its keyword arguments. None leaves an option's default."""
    names = [[declared.name for declared in fields(kind)] for kind in kinds]
    known = [name for own in names for name in own]
    for name in given.keys() - known:
        from difflib import get_close_matches

        hints = [f". Did you mean {hint}?" for hint in get_close_matches(name, known, 1)]
        raise TypeError(f"there is no option {name!r}{''.join(hints)}")
    return [
        kind(**{name: given[name] for name in own if given.get(name) is not None})
        for kind, own in zip(kinds, names, strict=True)
    ]


def as_flags(values: Mapping[str, Any]) -> str:
    """Write options out as a shell user gives them."""

    def shown(value: Any) -> str:
        return ",".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value)

    return " ".join(f"{flag_name(name)} {shown(value)}" for name, value in values.items())
