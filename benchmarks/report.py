"""What a part hands to the page."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

RELATIONS = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "under": operator.lt,
}


@dataclass
class Report:
    """Plain values only, so that it is stored as JSON."""

    tables: list[dict[str, Any]] = field(default_factory=list)
    targets: list[tuple[str, float, str, float, str]] = field(default_factory=list)
    points: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)
    frontier: dict[str, tuple[float, float]] = field(default_factory=dict)  # rate, accuracy

    def table(self, title: str, note: str, rows: Sequence[dict[str, object]]) -> None:
        """Add a table whose columns are the rows' keys."""
        if rows:
            self.tables.append({"title": title, "note": note, "rows": rows})

    def target(self, what: str, value: float, relation: str, bound: float, unit: str = "") -> None:
        self.targets.append((what, value, relation, bound, unit))


def times(ratio: float) -> str:
    return f"{ratio:.2f}x"
