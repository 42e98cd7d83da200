from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import atomic, check_outputs
from textnn.files.reading import ReadOptions
from textnn.files.writing import TABLE_FORMATS, table_format, write_rows
from textnn.support.declare import Group, sorted_out
from textnn.support.mentions import flag_name, in_shell
from textnn.support.options import Rule
from textnn.support.progress import Progress

if TYPE_CHECKING:
    from textnn.api.inputs import Records
    from textnn.model.model import Model


@flags.command(
    common=["--model", "--output", "--text-column", "-k", "--precision", "--only", "--recall"]
)
@shared.text_files
@shared.model
@shared.use_encoder
@shared.device
@flags.declared(Rule)
@shared.output(
    "-",
    "Where the predictions go. A table's ending gives a table; a folder, as in out/, gets one "
    "output for each input.",
)
@flags.option(
    "--format",
    group=Group.OUTPUT,
    type=click.Choice(TABLE_FORMATS),
    help="Write a table: the input's columns, then the prediction.",
)
@flags.option(
    "--prefix",
    group=Group.OUTPUT,
    default="",
    help="Put this before the names of the added columns.",
)
@flags.option(
    "--least-sure",
    group=Group.ANSWERS,
    type=click.IntRange(1),
    metavar="N",
    help="Write the N texts most worth labelling, as a table with an empty label column.",
)
@shared.threads
@click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Share the files among a Dask scheduler's workers; `local` starts some. Needs -o FOLDER/.",
)
@shared.reading
@shared.quiet
def predict(
    names: tuple[str, ...],
    model_path: str,
    use_encoder: str | None,
    device: str,
    output: str,
    format: str | None,
    prefix: str,
    least_sure: int | None,
    threads: int | None,
    cluster: str | None,
    verbose: bool,
    **options: Any,
) -> None:
    """Label texts from files or standard input.

    Prints one line of label<TAB>probability for each.

    \b
    Example:
      echo "where is my parcel?" | textnn predict
      textnn predict tickets.csv -k 3 -o labelled.xlsx
      textnn predict 'shards/*.jsonl.gz' --only spam --recall 0.9 -o out/
    """
    rule, reading = sorted_out(options, Rule, ReadOptions)
    progress = Progress(not verbose)
    if least_sure and rule.given:
        raise click.UsageError(f"--least-sure does not go with {flag_name(rule.given[0])}")
    if conflict := rule.conflict():
        raise click.UsageError(in_shell(conflict))
    to_folder = output.endswith("/") or (output not in ("", "-") and Path(output).is_dir())
    if to_folder and (least_sure or not names or "-" in names):
        raise click.UsageError("an output folder needs input files, and no --least-sure")
    if cluster and not to_folder:
        raise click.UsageError("--cluster writes one output for each input: give -o FOLDER/")
    if cluster and device == "gpu":
        raise click.UsageError("the workers of --cluster use their CPUs: leave out --device gpu")
    shared.refuse_texts(names)
    if not to_folder:
        files, format = shared.files(names), format or table_format(output)
        check_outputs([output, reading.rejects], [*files, model_path])
    from textnn.model.rules import remarks
    from textnn.prediction.streams import Layout
    from textnn.support.threads import cores

    model, threads = shared.load(model_path, use_encoder, device), threads or cores()
    layout = Layout(model.settled(rule), format, prefix)
    for remark in remarks(model, layout.rule):
        progress.say(remark)
    if to_folder:
        from textnn.prediction.jobs import predict_into
        from textnn.prediction.shards import Job

        predict_into(output, names, Job(model, layout, reading), cluster, threads, progress)
    elif least_sure:
        given = {"prefix": prefix, "threads": threads, "verbose": verbose, **vars(reading)}
        _write_to_label(textnn.least_sure(model, files, least_sure, **given), model, output, format)
    else:
        from textnn.api.predict import predict_files

        predict_files(model, files, output, layout, reading, threads, progress)


def _write_to_label(records: "Records", model: "Model", output: str, format: str | None) -> None:
    from textnn.prediction.least_sure import drop_downs

    choices = drop_downs(model, records.columns)
    with atomic(output) as stream:
        write_rows(stream, format or "tsv", records.columns, records.cells(), choices)
