from typing import Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import check_outputs
from textnn.support.declare import Group
from textnn.support.errors import require
from textnn.support.progress import Progress


@flags.command(common=["--model", "--text-column", "--by", "--report", "--json"])
@shared.text_files
@shared.model
@click.option(
    "--by", metavar="COLUMN", help="Also survey each value of this column, such as a month."
)
@shared.as_json
@click.option("--report", type=flags.FILE, help="Also write a self-contained HTML page.")
@flags.option(
    "--fail-over",
    group=Group.GATES,
    multiple=True,
    metavar="unfamiliar=X",
    callback=shared.bounds(["unfamiliar"], "unfamiliar=0.1"),
    help="Exit with status 1 if a larger share of the texts is unfamiliar.",
)
@shared.threads
@shared.reading
@shared.quiet
def survey(
    names: tuple[str, ...],
    model_path: str,
    as_json: bool,
    report: str | None,
    fail_over: dict[str, float],
    **options: Any,
) -> None:
    """Estimate each label's share of unlabelled texts.

    The shares are corrected for the model's own mistakes. It also tells how many of the texts are
    unlike those that the model was trained on.

    \b
    Example:
      textnn survey today.txt --fail-over unfamiliar=0.1
      textnn survey tickets.csv --by month --report survey.html
    """
    shared.refuse_texts(names)
    files = shared.files(names)
    check_outputs([report, options["rejects"]], [*files, model_path])
    from textnn.evaluation.gates import Gates

    if report:
        require("jinja2", "matplotlib", "scipy")
    found = textnn.survey(shared.load(model_path), files, **options)
    try:
        shared.show(found, as_json, report, options["verbose"])
        if as_json and found.warning:
            Progress(not options["verbose"]).say(found.warning)
    finally:  # --fail-over must apply even if the output pipe was closed
        Gates(ceilings=fail_over).enforce({"unfamiliar": found["unfamiliar"]["share"]})
