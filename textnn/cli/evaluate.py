from typing import Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.support.declare import Group
from textnn.support.options import WANTED_PRECISION

_FRACTION = click.FloatRange(0, 1)


@flags.command(
    common=[
        "--model",
        "--text-column",
        "--label-column",
        "--report",
        "--json",
        "--against",
        "--precision",
        "--fail-under",
    ]
)
@shared.labelled_files
@shared.model
@shared.use_encoder
@shared.device
@click.option("--against", type=flags.FILE, help="Compare with this older model, row by row.")
@flags.option(
    "--fail-if-worse",
    group=Group.GATES,
    is_flag=True,
    help="Exit with status 1 if the model, or a label, is clearly worse than with --against.",
)
@shared.as_json
@shared.gates("Exit with status 1")
@click.option(
    "--precision",
    type=_FRACTION,
    metavar="FRACTION",
    help="Name a threshold that will reach this precision on new texts.  "
    f"[default: {WANTED_PRECISION}]",
)
@flags.option(
    "--only",
    group=Group.ANSWERS,
    multiple=True,
    metavar="LABEL",
    help="Also name a threshold for this label's --precision or --recall.",
)
@flags.option(
    "--recall",
    group=Group.ANSWERS,
    type=_FRACTION,
    metavar="FRACTION",
    help="With --only, the share of the label's texts to keep.",
)
@flags.option(
    "--threshold",
    group=Group.ANSWERS,
    type=_FRACTION,
    metavar="P",
    help="Show this threshold's precision and coverage.",
)
@click.option("--report", type=flags.FILE, help="Also write a self-contained HTML page.")
@shared.reading
@shared.scored_labels
@shared.quiet
def evaluate(
    names: tuple[str, ...],
    model_path: str,
    use_encoder: str | None,
    device: str,
    against: str | None,
    fail_if_worse: bool,
    as_json: bool,
    fail_under: dict[str, float],
    fail_over: dict[str, float],
    report: str | None,
    **options: Any,
) -> None:
    """Score a model on labelled texts.

    \b
    Example:
      textnn evaluate test.tsv --fail-under macro_f1=0.8 --report report.html
      textnn evaluate test.tsv -m new.textnn --against old.textnn --fail-if-worse
      textnn evaluate test.tsv --only spam --recall 0.9
    """
    if fail_if_worse and not against:
        raise click.UsageError("--fail-if-worse needs the older model: give --against OLD")
    files = shared.files(names)
    check_outputs([report, options["rejects"]], [*files, model_path, against])
    from textnn.evaluation.gates import Gates, refuse_worse
    from textnn.evaluation.results import per_label

    model, gates = shared.load(model_path, use_encoder, device), Gates(fail_under, fail_over)
    gates.check_names(model.task, model.labels)
    old = shared.load(against, None, device) if against else None
    found = textnn.evaluate(model, files, against=old, **options)
    try:
        shared.show(found, as_json, report, options["verbose"])
    finally:  # a bad score must fail the command even if the output pipe was closed
        gates.enforce(found, per_label(found))
        if fail_if_worse:
            refuse_worse(found["against"])
