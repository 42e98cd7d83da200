from typing import Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import atomic, check_outputs
from textnn.files.stores import stamp
from textnn.files.writing import table_format, write_rows
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.options import DiscoverOptions
from textnn.support.progress import Progress


@flags.command(
    common=["--output", "--classes", "--text-column", "--encoder", "--report", "--model"]
)
@shared.corpus_files
@flags.declared(DiscoverOptions)
@shared.output("classes.tsv", "Where the table of classes goes.")
@click.option("--overwrite", is_flag=True, help="Replace that table if it is there already.")
@click.option(
    "-m",
    "--model",
    "model_path",
    type=flags.FILE,
    help="Group only the texts that this model finds unfamiliar.",
)
@click.option(
    "--report", type=flags.FILE, help="Also draw a map, as an HTML page that holds the texts."
)
@shared.vectors
@shared.reading
@shared.quiet
def discover(
    names: tuple[str, ...],
    output: str,
    overwrite: bool,
    model_path: str | None,
    report: str | None,
    **options: Any,
) -> None:
    """Group unlabelled texts into candidate classes.

    Writes some typical texts of each, as a table that `train` and `label` take. Rename the classes
    there, give two the same name to merge them, and delete the rows that do not fit.

    \b
    Example:
      textnn discover corpus.txt --encoder english --report map.html
      textnn discover today.txt -m model.textnn -o new-classes.tsv
    """
    shared.refuse_texts(names)
    files, format = shared.files(names), table_format(output) or "tsv"
    check_outputs([output, report, options["rejects"]], [*files, model_path, options["vectors"]])
    _refuse_to_replace(output, overwrite)
    found = textnn.discover(files, model=shared.load(model_path) if model_path else None, **options)
    with atomic(output) as stream:
        write_rows(stream, format, found.columns, found.cells())
        _refuse_to_replace(output, overwrite)  # the file may have been created during the run
    if report:
        found.report(report)
    shared.echo(repr(found), err=output == "-")
    also = f", and a map to {report}" if report else ""
    Progress(not options["verbose"]).say(f"Wrote {len(found.classes):,} classes to {output}{also}")


def _refuse_to_replace(output: str, overwrite: bool) -> None:
    if not overwrite and output != "-" and stamp(output):
        raise TextnnError(
            f"{output} is there already, and may hold your edits. "
            f"Name another {Option('output')}, or give {Option('overwrite', True)}"
        )
