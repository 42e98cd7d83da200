import sys
from pathlib import Path

import click

from textnn.cli import flags
from textnn.cli.inputs import check_outputs, tracked
from textnn.files.outputs import atomic
from textnn.files.reading import Reader, ReadOptions
from textnn.files.writing import TABLE_FORMATS, table_format
from textnn.options import Rule
from textnn.progress import SILENT, Progress, counted


@flags.command
@flags.files
@flags.model
@flags.declared("rule", Rule)
@click.option(
    "--only", metavar="LABEL", help="Keep just the records that reach --threshold for this label."
)
@flags.output(
    "-",
    "Where the predictions go. A table's ending gives a table; a folder, as in out/, gets one "
    "output for each input.",
)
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
@click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Share the files among a Dask scheduler's workers; `local` starts some. Needs -o FOLDER/.",
)
@flags.declared("reading", ReadOptions)
@flags.quiet
def predict(
    files: tuple[str, ...],
    model_path: str,
    rule: Rule,
    only: str | None,
    output: str,
    format: str | None,
    prefix: str,
    least_sure: int | None,
    threads: int | None,
    cluster: str | None,
    reading: ReadOptions,
    progress: Progress,
) -> None:
    """Label texts from files or standard input: one line of label<TAB>probability for each.

    \b
    Example:
      echo "where is my parcel?" | textnn predict
      textnn predict tickets.csv -k 3 -o labelled.xlsx
      textnn predict 'shards/*.jsonl.gz' --only spam --threshold 0.9 -o out/
    """
    rule = _checked_rule(rule, only, least_sure)
    to_folder = output.endswith("/") or (output not in ("", "-") and Path(output).is_dir())
    if to_folder and (least_sure or "-" in files):
        raise click.UsageError("an output folder needs input files, and no --least-sure")
    if cluster and not to_folder:
        raise click.UsageError("--cluster writes one output for each input: give -o FOLDER/")
    if not to_folder:
        files = tuple(file for name in files for file in _expanded(name))
        check_outputs([output, reading.rejects], [*files, model_path])
    from textnn.model.file import load
    from textnn.prediction.streams import Layout, write_predictions
    from textnn.threads import cores

    model, threads = load(model_path), threads or cores()
    model.check(rule)
    if to_folder:
        from textnn.prediction.jobs import predict_into
        from textnn.prediction.shards import Job

        job = Job(model, Layout(rule, format, prefix, only is not None), reading)
        predict_into(output, files, job, cluster, threads, progress)
        return
    format = format or table_format(output)
    layout = Layout(rule, format, prefix, only is not None)
    shares_screen = output == "-" and sys.stdout.isatty()
    with Reader(reading, progress.say) as reader, atomic(output) as stream:
        batches = reader.texts(files, tuple(model.about["text_columns"]))
        batches = tracked(batches, reader, files, SILENT if shares_screen else progress)
        if least_sure:
            from textnn.prediction.least_sure import write_least_sure

            write_least_sure(model, batches, least_sure, stream, format or "tsv", threads)
            return
        if layout.only_passing:
            from textnn.prediction.shards import like_input

            layout, batches = like_input(layout, batches, reader, files)
        counts = write_predictions(model, batches, layout, stream, threads)
    if layout.only_passing:
        progress.say(f"Kept {counts.written:,} of {counted(counts.records, 'record')}")
    if counts.unknown:
        progress.say(f"{counted(counts.unknown, 'text')} had nothing that the model knows")


def _checked_rule(rule: Rule, only: str | None, least_sure: int | None) -> Rule:
    if rule.score is not None and rule.k:
        raise click.UsageError("give -k or --score, not both")
    if least_sure and (rule != Rule() or only is not None):
        raise click.UsageError("--least-sure does not go with -k, --threshold, --score or --only")
    if only is None:
        return rule
    if rule.threshold is None or rule != Rule(threshold=rule.threshold):
        raise click.UsageError("--only needs --threshold, and does not go with -k or --score")
    return Rule(threshold=rule.threshold, score=only)


def _expanded(name: str) -> list[str]:
    """The files that a pattern or an S3 folder stands for. The reader takes all other names."""
    is_pattern = bool(set(name) & set("*?["))
    if name.startswith("s3://"):
        is_pattern |= name.endswith("/")
    elif "://" in name or Path(name).exists():
        is_pattern = False
    if not is_pattern:
        return [name]
    from textnn.files.stores import find

    return find(name)[1]
