from typing import Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.support.progress import Progress


@flags.command(common=["--size", "--model", "--output", "--valid"])
@shared.model
@click.option(
    "--size",
    required=True,
    type=shared.size,
    metavar="SIZE",
    help="The largest file size, such as 1MB.",
)
@shared.output("small.textnn", "Where the smaller model goes.")
@click.option(
    "--valid",
    type=flags.FILE,
    multiple=True,
    help="Measure its score and thresholds on these labelled rows. May be repeated.",
)
@shared.reading
@shared.scored_labels
@shared.quiet
def shrink(model_path: str, size: int, output: str, valid: tuple[str, ...], **options: Any) -> None:
    """Prune a model to a given size.

    \b
    Example:
      textnn shrink --size 1MB --valid valid.tsv -o small.textnn
    """
    held = shared.files(valid) if valid else None
    check_outputs([output, options["rejects"]], [model_path, *(held or ())])
    small = textnn.shrink(shared.load(model_path), size, valid=held, **options)
    small.save(output)
    said = f"Wrote {output}; `textnn evaluate` shows what it lost"
    if valid:
        from textnn.evaluation.record import summary

        said = f"{summary(small)}\nWrote {output}"
    Progress(not options["verbose"]).say(said)
