import click

from textnn.cli import flags
from textnn.cli.inputs import TrainingInput, check_outputs, training_input
from textnn.files.outputs import atomic
from textnn.files.reading import Reader
from textnn.files.writing import table_format, write_rows
from textnn.options import TrainOptions
from textnn.progress import Progress, counted


@flags.command
@flags.output("suspects.tsv", "Where the table of doubtful rows goes.")
@training_input
@flags.declared("options", TrainOptions, only=("seed", "device", "task"))
@flags.quiet
def audit(source: TrainingInput, output: str, options: TrainOptions, progress: Progress) -> None:
    """List the rows most likely mislabelled, worst first.

    Also reports duplicates with conflicting labels, tiny classes, and classes that cannot be
    told apart. The input is never edited.

    \b
    Example:
      textnn audit labels.tsv -o suspects.xlsx
    """
    check_outputs([output, source.reading.rejects], [*source.files, source.vectors_path])
    format = table_format(output) or "tsv"
    from textnn.training import audit as auditing

    with Reader(source.reading, progress.say) as reader:
        examples = source.examples(reader, options.task, progress)
    found = auditing.audit(examples, options, source.vectors(examples, progress), progress)
    with atomic(output) as stream:
        write_rows(stream, format, *found.table())
    click.echo("\n".join(found.findings()), err=output == "-")
    progress.say(f"Wrote {counted(len(found.suspects()), 'doubtful row')} to {output}")
