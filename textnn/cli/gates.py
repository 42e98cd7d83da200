"""--fail-under: scores as a gate in a Makefile."""

from typing import Any

import click

from textnn.errors import TextnnError

_METRICS = {
    "multiclass": ("accuracy", "micro_f1", "macro_f1"),
    "multilabel": ("accuracy", "micro_f1", "macro_f1", "precision_at_1"),
    "regression": ("r2",),
}
Gates = list[tuple[str, float]]


def _parse(_context: click.Context, _flag: click.Parameter, given: tuple[str, ...]) -> Gates:
    names = dict.fromkeys(name for names in _METRICS.values() for name in names)
    gates = []
    for gate in given:
        name, _, floor = gate.partition("=")
        if name not in names or not 0 <= click.FLOAT(floor or "nan") <= 1:
            raise click.BadParameter(
                f"write one of {', '.join(names)} and a fraction, as in macro_f1=0.8, not {gate!r}"
            )
        gates.append((name, float(floor)))
    return gates


def fail_under(help: str) -> Any:
    return click.option(
        "--fail-under", multiple=True, metavar="METRIC=FRACTION", callback=_parse, help=help
    )


def check_metrics(gates: Gates, task: str) -> None:
    for name, _ in gates:
        if name not in _METRICS[task]:
            known = ", ".join(_METRICS[task])
            raise TextnnError(f"--fail-under: a {task} model has no {name}. Use one of {known}")


def enforce(gates: Gates, scores: dict[str, Any], consequence: str = "") -> None:
    for name, floor in gates:
        if not scores[name] >= floor:
            raise TextnnError(f"{name} is {scores[name]:.6g}, under {floor:g}{consequence}")
