from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import atomic, check_outputs
from textnn.files.reading import ReadOptions
from textnn.files.writing import TABLE_FORMATS, table_format, write_rows
from textnn.support.declare import Group, sorted_out
from textnn.support.options import Rule
from textnn.support.progress import Progress

if TYPE_CHECKING:
    from textnn.api.inputs import Records
    from textnn.model.model import Model


@flags.command(common=["--model", "--output", "--text-column", "-k", "--threshold", "--precision"])
@shared.text_files
@shared.model
@shared.use_encoder
@shared.device
@flags.declared(Rule)
@flags.option(
    "--only",
    group=Group.ANSWERS,
    metavar="LABEL",
    help="Keep just the records that reach --threshold for this label.",
)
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
    only: str | None,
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
      textnn predict 'shards/*.jsonl.gz' --only spam --threshold 0.9 -o out/
    """
    rule, reading = sorted_out(options, Rule, ReadOptions)
    rule, progress = _checked_rule(rule, only, least_sure), Progress(not verbose)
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
    from textnn.prediction.streams import Layout
    from textnn.support.threads import cores

    model, threads = shared.load(model_path, use_encoder, device), threads or cores()
    layout = Layout(model.settled(rule), format, prefix, only is not None)
    if rule.precision is not None and model.promises:
        for caveat in model.promises.caveats(rule.precision, model.task.target_names):
            progress.say(caveat)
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


def _checked_rule(rule: Rule, only: str | None, least_sure: int | None) -> Rule:
    if rule.score is not None and rule.k:
        raise click.UsageError("give -k or --score, not both")
    if least_sure and (rule != Rule() or only is not None):
        raise click.UsageError(
            "--least-sure does not go with -k, --threshold, --precision, --score or --only"
        )
    if only is None:
        return rule
    if rule.threshold is None or rule != Rule(threshold=rule.threshold):
        raise click.UsageError(
            "--only needs --threshold, and does not go with -k, --precision or --score"
        )
    return Rule(threshold=rule.threshold, score=only)
