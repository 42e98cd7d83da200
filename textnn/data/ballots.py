"""Finds each annotator's own answer in an export, such as Label Studio's or Argilla's."""

from typing import Any

from textnn.files.reading import Batch
from textnn.files.reading.nested import follow, unpacked

_WHO = (
    *("completed_by", "user_id", "user", "annotator", "annotator_id"),
    *("rater", "rater_id", "worker", "worker_id"),
)
_UNSENT = ("discarded", "draft")


class Ballots(tuple):
    """A cell with one answer for each annotator. An answer may be None."""


def label_cells(batch: Batch, name: str) -> list[Any]:
    """Return a label column's cells, with Ballots wherever they are kept by annotator."""
    cells = batch.label_cells(name)
    if name.endswith(".responses"):  # Argilla's flat export has each part in a list of its own
        states = map(unpacked, batch.column(f"{name}.status"))
        cells = list(map(_sent, map(unpacked, cells), states))
    root = max(
        (own for own in batch.cells if f"{name}.".startswith(f"{own}.")), key=len, default=""
    )
    roots = batch.cells.get(root, ())
    if root == name and list not in set(map(type, roots)):
        return cells
    path = name[len(root) + 1 :]
    found = [_ballots(unpacked(cell), path) for cell in roots] or [None] * len(cells)
    return [cell if own is None else own for own, cell in zip(found, cells, strict=True)]


def _sent(answers: Any, states: Any) -> Any:
    if not isinstance(answers, list) or dict in map(type, answers):
        return answers
    states = states if isinstance(states, list) else [None] * len(answers)
    return Ballots(own for own, state in zip(answers, states, strict=False) if state not in _UNSENT)


def _ballots(value: Any, path: str) -> Ballots | None:
    """Follow the path to a list of records that name their annotators, if it meets one."""
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        return _ballots(value.get(step), rest)
    if not isinstance(value, list) or step.isdecimal() or set(map(type, value)) != {dict}:
        return None
    # Label Studio's annotations may not say who made them.
    if not any(key in value[0] for key in (*_WHO, "result")) or not (path or "value" in value[0]):
        return None
    by_annotator: dict[Any, list[Any]] = {}
    for at, record in enumerate(value):
        if not record.get("was_cancelled") and record.get("status") not in _UNSENT:
            who = next((str(record[key]) for key in _WHO if record.get(key) is not None), at)
            # An annotation of Label Studio's is whole. Others write a record for each label.
            by_annotator.setdefault(at if "result" in record else who, []).append(record)
    return Ballots(follow(records, path or "value") for records in by_annotator.values())
