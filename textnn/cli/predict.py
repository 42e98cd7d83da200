import sys

import click

from textnn.cli import flags
from textnn.cli.inputs import check_outputs, tracked
from textnn.options import Rule
from textnn.progress import SILENT, Progress, counted
from textnn.reading import Reader, ReadOptions
from textnn.writing import TABLE_FORMATS, atomic, table_format


@flags.command
@flags.files
@flags.model
@flags.declared("rule", Rule)
@flags.output("-", "Where the predictions go. A table's ending gives a table.")
@click.option(
    "--format",
    type=click.Choice(TABLE_FORMATS),
    help="Write a table: the input's columns, then the prediction.",
)
@click.option("--prefix", default="", help="Put this before the names of the added columns.")
@click.option(
    "--least-sure",
    type=click.IntRange(1),
    metavar="N",
    help="Write the N texts most worth labelling, as a table with an empty label column.",
)
@click.option(
    "--threads", type=click.IntRange(1, 256), metavar="N", help="[default: one for each core]"
)
@flags.declared("reading", ReadOptions)
@flags.quiet
def predict(
    files: tuple[str, ...],
    model_path: str,
    rule: Rule,
    output: str,
    format: str | None,
    prefix: str,
    least_sure: int | None,
    threads: int | None,
    reading: ReadOptions,
    progress: Progress,
) -> None:
    """Label texts from files or standard input: one line of label<TAB>probability for each.

    \b
    Example:
      echo "where is my parcel?" | textnn predict
      textnn predict tickets.csv -k 3 -o labelled.xlsx
    """
    if rule.score is not None and rule.k:
        raise click.UsageError("give -k or --score, not both")
    if least_sure and rule != Rule():
        raise click.UsageError("--least-sure does not go with -k, --threshold or --score")
    check_outputs([output, reading.rejects], [*files, model_path])
    from textnn.parallel import cores
    from textnn.predictions import Layout, write_predictions
    from textnn.storage import load

    model, threads = load(model_path), threads or cores()
    model.check(rule)
    format = format or table_format(output)
    shares_screen = output == "-" and sys.stdout.isatty()
    with Reader(reading, progress.say) as reader, atomic(output) as stream:
        batches = reader.texts(files, tuple(model.about["text_columns"]))
        batches = tracked(batches, reader, files, SILENT if shares_screen else progress)
        if least_sure:
            from textnn.least_sure import write_least_sure

            write_least_sure(model, batches, least_sure, stream, format or "tsv", threads)
            return
        counts = write_predictions(model, batches, Layout(rule, format, prefix), stream, threads)
    if counts.unknown:
        progress.say(f"{counted(counts.unknown, 'text')} had nothing that the model knows")
